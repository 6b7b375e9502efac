"""Messages that are edited or deleted."""

from dataclasses import replace

from adapters.events import Deleted, Edited, seen_late
from bot.core.meaning import said
from bot.core.words import clipped
from bot.surfaces.chat import erasing, messages
from bot.surfaces.chat.incoming import Incoming
from storage import held, tasks
from storage.chat import Message
from storage.database import Transaction
from storage.journal import Journal
from storage.steps import Said, StopAsked
from storage.tasks import Task


async def edited(incoming: Incoming, edit: Edited) -> None:
    """An edit asks an agent only if it adds its name, and no agent is asked twice about one message."""
    store = incoming.workspace.store
    message = store.secrets.hide_in(edit.message)
    async with store.reading() as tx:
        heard = await _mine(tx, incoming, message)
        steps = [step for task in heard for step in (await Journal.open(tx, task)).record.steps]
    versions = [step for step in steps if isinstance(step, Said) and step.message == message.id]
    if incoming.account.me.id in edit.added and all(version.role == "context" for version in versions):
        return await messages.take(incoming, message, edited=True)
    text = clipped(message.text, incoming.workspace.config.limits.message_characters)
    if versions and versions[-1].text not in (text, seen_late(message).text):
        async with incoming.settling() as tx:
            for task in await _mine(tx, incoming, message):
                journal = await Journal.open(tx, task)
                journal.add(replace(said(message), text=text, role="context", attachments=(), edited=True))
                await journal.save_without_waking()
                if erasing.began_with(journal.record, message.id) and message.id not in journal.record.erased:
                    await erasing.retitle(tx, journal.task, messages.title_of(message, task.agent))


async def _mine(tx: Transaction, incoming: Incoming, message: Message) -> list[Task]:
    """This agent's tasks that hold the message. A branch may be on another platform."""
    return [it for it in await tasks.that_heard(tx, message.room, message.id) if it.agent == incoming.handle]


async def deleted(incoming: Incoming, deletion: Deleted) -> None:
    async with incoming.settling() as tx:
        await held.forget_message(tx, deletion.room, deletion.id)
        heard = await tasks.that_heard(tx, deletion.room, deletion.id)
        rooted = await tasks.in_thread(tx, incoming.platform, deletion.room, deletion.id)
        for task in heard if not rooted or rooted in heard else [*heard, rooted]:
            await erasing.erase(tx, incoming.workspace, task, deletion.id)
        if rooted and rooted.agent == incoming.handle:
            journal = await Journal.of(tx, rooted.id)
            if journal.record.stoppable:
                journal.add(StopAsked(None, "deleted"))
                await journal.wake()
