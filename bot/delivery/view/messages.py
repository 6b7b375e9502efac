"""Gives what people said in a task's thread, as it reads now. Pure."""

from dataclasses import replace

from storage.record import Record
from storage.steps import Said


def as_edited(record: Record, since: int) -> list[Said]:
    """Gives each message from step `since` on once: in its first place, and with its latest words."""
    messages: dict[str | int, Said] = {}
    for step in (step for step in record.steps if isinstance(step, Said)):
        if (first := messages.setdefault(step.message or step.seq, step)) is not step:
            role = step.role if first.role == "context" else first.role  # An edit can add a mention.
            messages[step.message] = replace(first, text=step.text, edited=step.edited, role=role)
    return [message for message in messages.values() if message.seq >= since]
