"""Messages that are edited or deleted."""

from dataclasses import replace

from adapters.events import Deleted, Edited, seen_late
from bot.intake import messages
from bot.intake.desk import Desk
from bot.intake.rules import said
from bot.view.words import clipped
from storage import held, search, tasks
from storage.journal import Journal
from storage.steps import Erased, Said, StopAsked


async def edited(desk: Desk, edit: Edited) -> None:
    """An edit asks an agent only if it adds its name, and no agent is asked twice about one message."""
    store = desk.workspace.store
    message = store.secrets.hide_in(edit.message)
    async with store.reading() as tx:
        heard = await tasks.that_heard(tx, desk.name, message.room, message.id)
        steps = [step for task in heard for step in (await Journal.open(tx, task)).record.steps]
    versions = [step for step in steps if isinstance(step, Said) and step.message == message.id]
    if desk.account.me.id in edit.added and all(version.role == "context" for version in versions):
        return await messages.take(desk, message, edited=True)
    text = clipped(message.text, desk.workspace.config.limits.message_characters)
    if versions and versions[-1].text not in (text, seen_late(message).text):
        async with desk.settling() as tx:
            for task in await tasks.that_heard(tx, desk.name, message.room, message.id):
                journal = await Journal.open(tx, task)
                journal.add(replace(said(message), text=text, role="context", attachments=(), edited=True))
                await journal.keep()


async def deleted(desk: Desk, deletion: Deleted) -> None:
    async with desk.settling() as tx:
        await held.forget_message(tx, deletion.room, deletion.id)
        heard = await tasks.that_heard(tx, desk.name, deletion.room, deletion.id)
        rooted = await tasks.in_thread(tx, desk.platform, deletion.room, deletion.id)
        if rooted and rooted.agent == desk.handle and rooted not in heard:
            heard.append(rooted)
        for task in heard:
            journal = await Journal.open(tx, task)
            record = journal.record
            journal.add(Erased(deletion.id))
            if isinstance(first := record.steps[0], Said) and first.message == deletion.id:
                await search.forget(tx, task.id)
                await tasks.untitle(tx, task.id)
            if task == rooted and record.stoppable:
                journal.add(StopAsked(None, "deleted"))
                await journal.wake()
            else:
                await journal.keep()
