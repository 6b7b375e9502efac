"""Buttons, reactions and typed words, on their way to the one decision function."""

from adapters.events import Click
from adapters.interface import Place
from adapters.markdown import literal
from bot.access import Access
from bot.intake.desk import Desk
from bot.intake.rules import Typed
from bot.view.painter import card_key
from gate.decisions import Request, decide
from storage import outbox, tasks
from storage.chat import Message, Person
from storage.journal import Journal
from storage.outbox import Entry
from storage.tasks import Task


async def clicked(desk: Desk, click: Click) -> None:
    if click.person.standing == "bot":
        return
    async with desk.workspace.store.reading() as tx:
        entry = await outbox.get(tx, desk.name, click.key) if click.key else None
        task = await tasks.in_thread(tx, desk.platform, click.room, click.thread) if not click.key else None
        if entry and entry.task and entry.room == click.room:
            task = await tasks.get(tx, entry.task)
        record = (await Journal.open(tx, task)).record if task else None
    card = entry.step if entry and record and entry.step in record.cards else None
    # A ✅ on an answer is applause, and not a decision that missed its card.
    if click.route == "reaction" and card is None and click.control != "stop":
        return
    if task:
        in_room = await _in_room(desk, click.person, task)
        request = Request(click.person, click.control, click.route, card, click.reason, in_room)
        await _decide(desk, task, request, Place(click.room, click.thread))


async def typed(
    desk: Desk, message: Message, task: Task | None, word: Typed, copy: Entry | None = None
) -> None:
    here = Place(message.room, message.root)
    if not task or word.control == "continue":
        text = f"There is no task of mine here. Reply “{word.control}” in the task's own thread."
        async with desk.settling() as tx:
            return await desk.tell(tx, here, "I am still on it. Reply “stop” to end it." if task else text)

    card = None
    if word.control != "stop":
        async with desk.workspace.store.reading() as tx:
            cards = (await Journal.open(tx, await tasks.get(tx, task.id))).record.cards
            entry = copy or await outbox.get(tx, desk.name, card_key(task.id, max(cards, default=0)))
        if entry and entry.step in cards:
            card = entry.step
            posted = 0 if cards[card].closed_by else await desk.sender.posted_at(entry)
            if posted is None or posted > message.at:
                async with desk.settling() as tx:
                    text = (
                        f"That came before the card that waits now. Read it, then say “{word.control}” again."
                    )
                    return await desk.tell(tx, here, text, message.author)
    person = await desk.account.directory.person(message.author.id) or message.author
    request = Request(person, word.control, "word", card, word.reason, await _in_room(desk, person, task))
    await _decide(desk, task, request, here)


async def _in_room(desk: Desk, person: Person, task: Task) -> bool:
    return desk.workspace.roles.is_admin(person) and await Access(desk.workspace, person).can_open(task)


async def _decide(desk: Desk, task: Task, request: Request, where: Place) -> None:
    async with desk.settling() as tx:
        journal = await Journal.open(tx, await tasks.get(tx, task.id))
        if refusal := await decide(journal, request, desk.workspace.roles):
            await desk.tell(tx, where, literal(refusal), request.person)
