"""The audit log's entries for what the run loop does at the gate."""

from collections.abc import Iterator

from storage import audit
from storage import steps as s
from storage.chat import Json
from storage.journal import Journal
from storage.parts import Call
from storage.record import Record


async def log_step(journal: Journal) -> None:
    """Log the step that has just been added, if the gate has a part in it."""
    task, step = journal.task, journal.record.steps[-1]
    actor = step.by.account if isinstance(step, s.Decided) else f"agent:{task.agent}"
    for action, route, call, detail in _entries(journal.record, step):
        detail |= {"call": call.id, "tool": call.tool, "arguments": call.arguments}
        await audit.log(journal.tx, action, actor, route, task.id, **detail)


def _entries(record: Record, step: s.Step) -> Iterator[tuple[str, str, Call, Json]]:
    match step:
        case s.Proposed():
            use = record.uses[step.call]
            detail = {"card": use.cards[-1].step.seq, "fingerprint": step.fingerprint}
            yield "propose", "edit" if step.edited else "model", use.call, detail
        case s.Started() if step.granted_by:
            yield "use grant", f"granted by {step.granted_by}", record.uses[step.call].call, {}
        case s.Started() if step.allowed_on:
            yield "use allowance", "model", record.uses[step.call].call, {"card": step.allowed_on}
        case s.Expired() | s.Escalated():
            action = "expire" if isinstance(step, s.Expired) else "escalate"
            yield from (
                (action, "config", it.call, {"card": step.card}) for it in record.cards[step.card].kept
            )
        case s.Decided():  # It came with an edit, and had to wait for the edit's preview.
            for each in record.cards[step.card].kept:
                detail = {"name": step.by.name, "card": step.card, "fingerprint": each.step.fingerprint}
                yield step.verdict, step.route, each.call, detail
