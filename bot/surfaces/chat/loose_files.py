"""Files with no caption in a DM, which belong with their sender's message from just before or after.

Matrix sends each file as a message of its own, and people do the same elsewhere.
"""

from bot.surfaces.chat.incoming import Incoming
from storage import tasks
from storage.chat import Message
from storage.journal import Journal
from storage.record import Record
from storage.steps import Said

TOGETHER = 60_000
"""Milliseconds between two messages that belong together, on the platform's clock."""
PATIENCE = 3_000
"""How long a task that has only such files waits for the next one, or for the question."""


def is_loose(message: Message | Said) -> bool:
    return bool(message.attachments and not message.text and not any(it.voice for it in message.attachments))


def may_join(message: Message) -> bool:
    """In the console, each new message is plainly a new conversation."""
    return (
        message.direct and not (message.thread or message.reply_to) and message.author.platform != "console"
    )


def joins(message: Message, record: Record) -> bool:
    """Whether a message at the top of a DM belongs to its sender's latest task there."""
    requests = [step for step in record.steps if isinstance(step, Said) and step.role != "context"]
    if not requests or record.erased or not 0 <= message.at - requests[-1].sent <= TOGETHER:
        return False
    return is_loose(message) or all(map(is_loose, requests))


async def task_to_join(incoming: Incoming, message: Message) -> str | None:
    async with incoming.workspace.store.reading(on_disk=False) as tx:
        task = await tasks.latest_of(tx, message.author)
        if not task or (task.origin, task.account, task.room) != ("dm", incoming.name, message.room):
            return None
        return task.id if joins(message, (await Journal.open(tx, task)).record) else None
