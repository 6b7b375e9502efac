"""Later events of an incident go to the task that its first one started."""

import asyncio
from collections.abc import Sequence

from bot.core.workspace import Workspace
from bot.engine.tasks import outside_news
from bot.operations.triggers import overflow
from skills.folder import save
from storage import audit, incidents, tasks
from storage import steps as s
from storage.chat import Person
from storage.database import Transaction
from storage.held import Event
from storage.journal import Journal
from storage.record import MOST_WAKES, UNDER_WAY

FORGOTTEN_AFTER = 24 * 60 * 60 * 1000
"""Some senders never say that an incident is over. After this long a silence, its key starts a new one."""
RESOLVED = "The incident was resolved"


async def assign(tx: Transaction, trigger: str, events: Sequence[Event], task: str) -> None:
    """Make a new task the one for each incident that these events leave open."""
    for event in (event for event in events if event.incident):
        if event.resolves:
            await incidents.remove(tx, trigger, event.incident)
        else:
            await incidents.put(tx, trigger, event.incident, task)


async def pass_on(tx: Transaction, workspace: Workspace, trigger: str, event: Event, *, wakes: bool) -> bool:
    """Give an event to the task of its incident. False if there is none. The trigger's row must be locked."""
    if not (found := await incidents.find(tx, trigger, event.incident) if event.incident else None):
        return False
    journal = await Journal.of(tx, found[0])
    lapsed = tx.now - found[1] > FORGOTTEN_AFTER and journal.task.state not in UNDER_WAY
    if (lapsed and not event.resolves) or not outside_news.can_hear(journal):
        return False
    await assign(tx, trigger, [event], journal.task.id)
    if event.resolves:
        await _withdraw_cards(journal, Person("", "", f"watch {trigger}", "bot"))
    path = f"inbox/event-{len(journal.record.steps)}.jsonl"
    parts = overflow.split([event], workspace.config.limits.message_characters, path=path)
    if parts.file:
        await asyncio.to_thread(save, workspace.paths.files(journal.task) / path, parts.file.encode())
    outside_news.add_as_data(workspace, journal, "watch", [shown.data for shown in parts.shown])
    if wakes or (event.resolves and journal.task.state in UNDER_WAY):
        why = (
            f"{RESOLVED}, so propose nothing more for it."
            if event.resolves
            else "The incident has a new event."
        )
        await outside_news.wake(journal, f"{why} {parts.notice}".strip(), MOST_WAKES)
    else:
        await journal.save_without_waking()
    if event.resolves:
        await journal.wake()  # Its card is redrawn, whether or not the agent is asked.
    return True


async def _withdraw_cards(journal: Journal, by: Person) -> None:
    """Withdraw the task's card and stop its subtasks. Whether an effect happened is still for a person."""
    tx, task, card = journal.tx, journal.task, journal.record.card
    if card and card.state != "unconfirmed":
        journal.add(s.Decided(card.step.seq, "withdraw", by, "webhook", RESOLVED))
        await audit.log(tx, "withdraw", by.name, "webhook", task.id, card=card.step.seq, reason=RESOLVED)
    for part in (await tasks.family(tx, task))[1:]:
        child = await Journal.open(tx, part)
        if child.record.stoppable and child.record.state != "unconfirmed":
            child.add(s.StopAsked(by, "parent"))
            await audit.log(tx, "stop", by.name, "webhook", part.id, reason=RESOLVED)
            await child.wake()
