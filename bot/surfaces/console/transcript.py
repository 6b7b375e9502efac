"""A task's thread and its trace, drawn from its record. Pure."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from adapters.posts import Post
from bot.core.words import counted, one_line
from bot.delivery.view.thread import Scene, shown
from bot.surfaces.console.graph import Graph, laid_out
from storage import steps as s
from storage.chat import Json, Person
from storage.console.rooms import agent
from storage.parts import Thought, Usage
from storage.record import Record, Run

DELETED = "This message was deleted."


@dataclass(frozen=True, slots=True)
class ThreadItem:
    """One message of the thread, the graph of a plan, or the point at which a branch begins."""

    task: str
    step: int
    at: int
    author: Person
    place: int
    """The step at which it stands in the thread, which is the last that a branch from here would keep."""
    said: s.Said | None = None
    post: Post | None = None
    card: int | None = None
    graph: Graph | None = None

    @property
    def waits(self) -> bool:
        return bool(self.card is not None and self.post and self.post.state)

    @property
    def id(self) -> str:
        kind = self.post.kind if self.post else "plan" if self.graph else ""
        return f"turn-{self.task}-{self.step}-{kind}"


@dataclass(frozen=True, slots=True)
class Line:
    """One step of the trace."""

    step: s.Step
    label: str
    summary: str = ""
    details: tuple[tuple[str, str | Json], ...] = ()
    usage: Usage | None = None
    took: int = 0
    troubled: bool = False


def turns(scene: Scene, runs: list[Run], held: Mapping[str, str]) -> list[ThreadItem]:
    """The turns of these runs, which are the latest, and all that was said since the run before them."""
    record, task = scene.record, scene.task
    skipped = record.runs[: len(record.runs) - len(runs)]
    since = skipped[-1].start.seq if skipped else 0
    found = [
        ThreadItem(task.id, step.seq, step.at, step.author, step.seq, said=_readable(record, step))
        for step in record.messages(since)
    ]
    for use in (use for run in runs for use in run.uses if use.children and use.call.tool == "plan"):
        first, graph = use.children[0].spawned, laid_out(use, task.agent, held)
        found.append(ThreadItem(task.id, first.seq, first.at, agent(task.agent), first.seq, graph=graph))
    forks = (step for step in record.steps[max(since, record.own_from) :] if isinstance(step, s.Branched))
    found += [ThreadItem(task.id, fork.seq, fork.at, task.requester, fork.seq) for fork in forks]
    return [*found, *(turn for run in runs for turn in posts(scene, run))]


def cards(scene: Scene) -> list[ThreadItem]:
    """Every card of a task, whether it waits or is settled."""
    runs = (run for run in scene.record.runs if any(use.cards for use in run.uses))
    return [turn for run in runs for turn in posts(scene, run) if turn.card is not None]


def among(record: Record, turn: ThreadItem) -> ThreadItem:
    """A subtask's turn, placed by its time in the thread of the task with this record."""
    return replace(turn, place=bisect_right(record.steps, turn.at, key=lambda step: step.at) - 1)


def posts(scene: Scene, run: Run) -> Iterator[ThreadItem]:
    task, record = scene.task, scene.record
    for item in shown(scene, run):
        post = item.wanted.post
        superseded = post and post.kind == "progress" and record.card
        if post and item.wanted.keep != "no longer" and not superseded:
            card = item.card.step.seq if item.card else None
            last = run.end.seq if run.end and post.kind == "answer" else item.step
            at = record.steps[last].at
            yield ThreadItem(task.id, item.step, at, agent(task.agent), last, post=post, card=card)


def _readable(record: Record, said: s.Said) -> s.Said:
    return replace(said, text=DELETED, attachments=()) if said.message in record.erased else said


def line(record: Record, step: s.Step) -> Line:
    match step:
        case s.Said():
            text = _readable(record, step).text
            return Line(step, step.author.name, one_line(text, 120), ((step.role.capitalize(), text),))
        case s.Replied():
            details: list[tuple[str, str | Json]] = [
                ("Reasoning", block.text) for block in step.blocks if isinstance(block, Thought)
            ]
            details += [("Text", step.text), *((call.tool, call.arguments) for call in step.calls)]
            summary = one_line(step.text or ", ".join(call.tool for call in step.calls), 120)
            return Line(step, step.model or "Model", summary, tuple(details), step.usage, step.took)
        case s.Started():
            grant = f", under {step.granted_by}'s standing permission" if step.granted_by else ""
            grant = ", allowed for this task" if step.allowed_on else grant
            return Line(step, "Started", f"{record.uses[step.call].call.label} ({step.effect}{grant})")
        case s.Finished():
            call, troubled = record.uses[step.call].call, step.outcome in ("failed", "unknown")
            both = ("Arguments", call.arguments), ("Result", step.text)
            summary = one_line(f"{step.outcome.capitalize()}: {step.text}", 120).removesuffix(":")
            return Line(step, call.tool, summary, both, took=step.took, troubled=troubled)
        case s.Proposed():
            cards = record.uses[step.call].cards
            call = next(it.call for card in cards for it in card.proposals if it.step is step)
            proposed = ("Arguments", call.arguments), ("Diff", step.preview.diff)
            return Line(step, "Proposal", call.label, proposed)
        case s.Decided():
            summary = f"{step.verdict.capitalize()} · {step.by.name} · {step.route}"
            dropped = ", ".join(record.uses[call].call.label for call in step.dropped)
            edit = step.edit.arguments if step.edit else ""
            decided = ("Reason", step.reason), ("Dropped", dropped), ("Arguments", edit)
            return Line(step, "Decision", summary, decided)
        case s.Compacted():
            summary = step.summary if step is record.compacted else ""  # An older one may hold deleted words.
            return Line(step, "Compacted", "", (("Summary", summary),), step.usage, step.took)
        case s.Interrupted():
            return Line(step, "Interrupted", step.error, (), step.usage, step.took, bool(step.error))
        case s.Noted():
            return Line(step, "Note", one_line(step.text, 120), (("Text", step.text),), step.usage, step.took)
        case s.RunEnded():
            return Line(step, "Run ended", f"{step.ending} {step.problem}", troubled=step.ending == "failed")
    text = _gist(step)
    return Line(step, step.kind.capitalize(), one_line(text, 120), (("Text", text),) * (len(text) > 120))


def _gist(step: s.Step) -> str:
    match step:
        case s.Gathered():
            return ", ".join([counted(len(step.earlier), "earlier message"), *(f.path for f in step.files)])
        case s.StopAsked(by=Person(name=text)) | s.Asked(question=text) | s.Unconfirmed(why=text):
            return text
        case s.Prompted(text=text) | s.Returned(text=text) | s.Spawned(node=text) | s.Branched(source=text):
            return text
        case s.EditFailed():
            return step.why
        case s.WrappingUp():
            return step.because
    return ""
