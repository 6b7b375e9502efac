"""Taking a deleted message out of a task's steps, with all that was copied from it. Pure.

What the agent itself wrote about the message stays, as its replies do in chat.
"""

import json
from collections.abc import Iterable, Sequence, Set
from dataclasses import replace

from storage import steps as s
from storage.parts import Call

READ_FROM_IT = "[This was read from a message that has since been deleted.]"


def without(steps: Sequence[s.Step], erased: s.Erased) -> list[s.Step]:
    """The steps as they are once the message is deleted. Any summary goes too, as it may repeat the words."""
    kept = [_without(step, steps, {erased.message}) for step in steps]
    gone, calls = (files_of(steps) - files_of(kept)) | set(erased.files), dict[str, Call]()
    for at, step in enumerate(kept):
        if isinstance(step, s.Compacted):
            kept[at] = replace(step, summary="")
        elif isinstance(step, s.Replied):
            calls |= {call.id: call for call in step.calls}
        elif isinstance(step, s.Finished) and any(_drew_on(path, calls[step.call], step) for path in gone):
            kept[at] = replace(step, text=READ_FROM_IT, links=(), media=())
            gone |= files_of([step])
    return kept


def arriving_late(step: s.Step, steps: Sequence[s.Step], deleted: Set[str]) -> s.Step:
    """A new step, without the messages that were deleted while it was being made."""
    meanwhile = steps[step.began :] if isinstance(step, s.Compacted) and step.began else ()
    if isinstance(step, s.Compacted) and any(isinstance(it, s.Erased) for it in meanwhile):
        step = replace(step, upto=0, summary="")
    return _without(step, steps, deleted)


def files_of(steps: Iterable[s.Step]) -> set[str]:
    """The paths of the files that hold a message, an attachment or a long result. Equal ones share a path."""
    paths: set[str] = set()
    for step in steps:
        if isinstance(step, s.Gathered):
            paths.update(path for file in step.files for path in file.paths)
        elif isinstance(step, s.Compacted):
            paths.update(file.path for file in step.files)
        elif isinstance(step, s.Finished) and (path := s.overflow_path(step.call)) in step.text:
            paths.add(path)
    return paths


def _drew_on(path: str, call: Call, result: s.Finished) -> bool:
    """Whether the result names the file, or the call does, by its name or a pattern in its folder."""
    folder, _, name = path.rpartition("/")
    arguments = json.dumps(call.arguments, ensure_ascii=False)
    return path in result.text or (folder in arguments and (name in arguments or "*" in arguments))


def _without(step: s.Step, steps: Sequence[s.Step], deleted: Set[str]) -> s.Step:
    def is_deleted(holder: s.Step) -> bool:
        return isinstance(holder, s.Said | s.Decided) and bool(holder.message) and holder.message in deleted

    match step:
        case s.Said() if is_deleted(step):
            return replace(step, text="", attachments=(), refers_to=())
        case s.Decided() if is_deleted(step):
            return replace(step, reason="")
        case s.Gathered():
            its_own = is_deleted(steps[step.said])
            files = (it for it in step.files if not (it.message in deleted if it.message else its_own))
            return replace(
                step,
                earlier=tuple(line for line in step.earlier if line.message not in deleted),
                files=tuple(files),
                problems=() if its_own else step.problems,
                heard=() if its_own else step.heard,
            )
        case s.Compacted():
            return replace(step, files=tuple(file for file in step.files if not is_deleted(steps[file.step])))
        case s.Finished() if quoted := {quote.line for quote in step.quotes if quote.message in deleted}:
            lines = (READ_FROM_IT if at in quoted else line for at, line in enumerate(step.text.split("\n")))
            return replace(step, text=READ_FROM_IT if files_of([step]) else "\n".join(lines))
    return step
