"""A run's one reply: its progress while it works, then how it ended. Pure."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from adapters.markdown import literal, split
from adapters.posts import File, Fold, Post
from bot.core.config.schema import Agent
from bot.core.plans import Plan, standings
from bot.core.silence import without_its_beginning, without_the_word
from bot.core.think_tags import answer_so_far
from bot.core.words import STATES, clipped, counted, duration, one_line
from bot.delivery.view import attachments
from storage import steps as s
from storage.parts import Thought
from storage.record import Record, Run, Use

LONGEST_ANSWER = 24_000
"""Past this, an answer is its first lines and a file."""
LONGEST_FOLD = 3_900
LINES_SHOWN = 8

_MARKS = {
    "failed": " (failed)",
    "skipped": " (not run)",
    "stopped": " (stopped)",
    "unknown": " (outcome unknown)",
}
_NODE_MARKS = {
    "waiting": "○",
    "working": "◐",
    "done": "●",
    "failed": "✕",
    "stopped": "■",
    "skipped": "–",
    "unfinished": "–",
}


def progress(
    record: Record, run: Run, now: int, draft: str = "", setback: str = "", output: str = ""
) -> Post:
    lines = list(_story(run))
    if len(lines) > LINES_SHOWN:
        lines = [f"_… after {counted(len(lines) - LINES_SHOWN, 'earlier line')}_", *lines[-LINES_SHOWN:]]
    lines += [_plan(use) for use in record.open_uses if use.children and use.call.tool == "plan"]
    written = without_its_beginning("".join(reply.text for reply in run.answer) + answer_so_far(draft))
    doing = [one_line(use.call.label, 200) for use in record.open_uses if use.started or use.children][:5]
    if len(written) > LONGEST_ANSWER:
        doing, written = [f"Writing a long answer: {len(written) // 1000},000 characters"], _opening(written)
    lines += filter(None, [written, output])
    if record.card:
        return Post("progress", text="\n\n".join(lines), status=STATES[record.card.state], buttons=("stop",))
    if record.stop or run.wrapping_up:
        doing = doing or ["Wrapping up"]
    # Whole seconds would make an edit of every one of them.
    elapsed = (now - (run.woken or run.start).at) // 5000 * 5000
    hint = "I will read your reply next" if record.needs_answer and run.uses else "Reply to steer it"
    state = "Stopping" if record.stop else "Working"
    return Post(
        "progress",
        text="\n\n".join(lines),
        doing=(setback,) if setback else tuple(doing) or ("Writing" if written else "Thinking",),
        status=" · ".join(filter(None, [state, duration(elapsed) if elapsed else "", _hint(record, hint)])),
        buttons=() if record.stop else ("stop",),
        state="working",
    )


def ending(record: Record, run: Run, end: s.RunEnded, agent: Agent) -> Post:
    said = without_the_word(run.said)
    attached = (use.result.attachment for use in run.uses if use.result)
    files = [File(Path(path).name, path=path) for path in attached if path]
    if len(said) > LONGEST_ANSWER:
        files.insert(0, File("answer.md", text=said))
        said = f"{_opening(said)}\n\n_The whole answer is in answer.md._"
    problems = attachments.problems(record, run, end)
    if end.ending == "finished":
        parts, hint = [said or "Done.", "" if said else _changes(run)], "Reply to follow up"
    else:
        parts = [f"**{literal(why_it_ended(run, end, agent))}**", said, _changes(run)]
        hint = "Reply “continue” to try again" if end.ending == "failed" else "Reply “continue” to resume"
    return Post(
        "answer",
        text="\n\n".join(filter(None, [*parts, *(f"_{literal(problem)}_" for problem in problems)])),
        folds=tuple(_folds(record, run, end, agent)),
        status=" · ".join(filter(None, [STATES[end.ending], _hint(record, hint)])),
        files=tuple(files),
        state=end.ending,
    )


def _hint(record: Record, about_replying: str) -> str:
    """The hint about replying, which is empty for a subtask since that takes no replies."""
    return "" if record.brief else about_replying


def _story(run: Run) -> Iterator[str]:
    """The agent's sentences, with the calls between two of them as one line."""
    placed: list[tuple[int, str | Use]] = [(note.seq, note.text) for note in run.notes if note.text]
    for _, group in groupby(run.uses, lambda use: use.reply.seq):
        uses = list(group)
        placed += [(uses[0].reply.seq, text)] if (text := without_the_word(uses[0].reply.text)) else []
        placed += [(use.reply.seq, use) for use in uses if use.result]
    beats = [beat for _, beat in sorted(placed, key=lambda pair: pair[0])]
    for are_calls, same in groupby(beats, lambda beat: isinstance(beat, Use)):
        if are_calls:
            yield f"_{literal(_folded([beat for beat in same if isinstance(beat, Use)]))}_"
        else:
            yield from (_opening(str(sentence), 600) for sentence in same)


def _folded(uses: Sequence[Use]) -> str:
    more = f" · and {len(uses) - 3} more" if len(uses) > 4 else ""
    return " · ".join(_described(use, 80) for use in uses[: 3 if more else 4]) + more


def _described(use: Use, most: int = 150) -> str:
    return one_line(use.call.label, most) + _mark(use)


def _mark(use: Use) -> str:
    outcome = use.result.outcome if use.result else ""
    return " (cut short)" if outcome == "skipped" and _began(use) else _MARKS.get(outcome, "")


def _began(use: Use) -> bool:
    return bool(use.started or use.children)


def _opening(markdown: str, most: int = 1500) -> str:
    if len(markdown) <= most:
        return markdown
    return split(markdown[: most * 2], lambda piece: len(piece) <= most)[0] + "\n\n…"


def why_it_ended(run: Run, end: s.RunEnded, agent: Agent) -> str:
    if run.stopped_by:
        by = run.stopped_by.by
        if not by and run.stopped_by.route == "parent":
            return "Stopped, because another part of the plan failed."
        return f"Stopped by {by.name}." if by else "Stopped, because the thread's first message was deleted."
    match run.wrapping_up and run.wrapping_up.because:
        case "calls":
            return f"I stopped at my limit of {counted(agent.max_steps, 'tool call')}."
        case "time":
            return f"I stopped at my time limit of {duration(int(agent.timeout_seconds * 1000))}."
        case "turns":
            return "I used all the turns that I was given."
        case "repeats":
            return "I stopped because the same call kept failing."
        case "run budget":
            return "This run has spent its budget."
        case "monthly budget":
            return "This month's budget is spent. An admin can raise limits.monthly_cost."
    return end.problem


def changes(run: Run) -> list[str]:
    """What the run and its children changed, or may have."""
    lines = []
    for use in run.uses:
        lines += [line for child in use.children if child.returned for line in child.returned.changes]
        if use.may_have_changed:
            lines.append(_described(use))
    return lines


def _changes(run: Run) -> str:
    """List the run's changes in Markdown. They come from the record, and so hold whatever the model says."""
    lines = [f"- {literal(line)}" for line in changes(run)]
    left = [use for use in run.uses if not _began(use) and use.result and use.result.outcome == "skipped"]
    done = ["These changes stay:", *lines] if lines else ["Nothing was changed."]
    return "\n".join(done) + (f"\n\nLeft undone: {literal(_folded(left))}" if left else "")


def _plan(use: Use) -> str:
    lines = []
    for id, it in standings(Plan.of(use), use).items():
        after = f"after {', '.join(it.node.needs)}" if it.node.needs else ""
        reviews = f"reviews {it.node.reviews}" if it.node.reviews else ""
        notes = after, reviews, f"round {it.rounds}" if it.rounds > 1 else ""
        words = " · ".join(filter(None, [it.node.agent, it.shown, *notes]))
        lines.append(f"- {_NODE_MARKS[it.shown]} **{literal(id)}** {literal(one_line(words, 120))}")
    return "\n".join(lines)


def _folds(record: Record, run: Run, end: s.RunEnded, agent: Agent) -> Iterator[Fold]:
    def line(use: Use) -> str:
        technical = f"{use.call.tool} {json.dumps(use.call.arguments, ensure_ascii=False)}"
        return literal(one_line(technical, 300) + _mark(use) if agent.developer_mode else _described(use))

    if run.uses:
        lines = (f"{number}. {line(use)}" for number, use in enumerate(run.uses, 1))
        yield Fold(counted(len(run.uses), "step"), clipped("\n".join(lines), LONGEST_FOLD))
    replies = (step for step in record.steps[run.start.seq : end.seq] if isinstance(step, s.Replied))
    blocks = (block for reply in replies for block in reply.blocks)
    thoughts = [block.text.strip() for block in blocks if isinstance(block, Thought) and block.text.strip()]
    if thoughts:
        yield Fold("Reasoning", clipped("\n\n".join(thoughts), LONGEST_FOLD))
