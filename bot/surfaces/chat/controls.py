"""Finds the task and the card that a button, a reaction or a typed word means, and decides on it."""

from dataclasses import replace

from adapters.events import Click
from adapters.interface import Place
from adapters.markdown import literal
from bot.core.meaning import bare, said
from bot.core.refusals import Refusal
from bot.core.typed import Typed, looks_like_a_decision
from bot.delivery.view.cards import what_to_type
from bot.operations.caller import Done
from bot.operations.tasks import deciding
from bot.surfaces.chat.incoming import ChatCaller, Incoming
from gate.decisions import VERDICTS
from storage import outbox, tasks
from storage.chat import Message
from storage.database import Transaction
from storage.journal import Journal
from storage.outbox import OutboxEntry
from storage.tasks import Task


class _Deciding(ChatCaller):
    """Someone who decides in a shared thread, where the answer must say whom it is for."""

    async def must_be_a_member(self) -> None:
        """Leaves that to the gate, since the platform has just said what their standing is."""

    async def done(self, tx: Transaction, message: str) -> Done:
        await self.incoming.tell(tx, self.place, literal(message), self.person)
        return Done(message)


async def clicked(incoming: Incoming, click: Click) -> None:
    if click.person.standing == "bot":
        return
    async with incoming.workspace.store.reading() as tx:
        entry = await outbox.get(tx, incoming.name, click.key) if click.key else None
        task = None if click.key else await tasks.in_thread(tx, incoming.platform, click.room, click.thread)
        if entry and entry.task and entry.room == click.room:
            task = await tasks.get(tx, entry.task)
        record = (await Journal.open(tx, task)).record if task else None
    card = entry.step if entry and record and entry.step in record.cards else None
    # A ✅ on an answer is applause, and not a decision that missed its card.
    if click.route == "reaction" and card is None and click.control != "stop":
        return
    if task:
        caller = _Deciding(incoming, click.person, Place(click.room, click.thread), click.route)
        choice = deciding.Choice.of_a_form(click.calls, click.texts)
        await deciding.control(
            caller,
            task,
            click.control,
            card=card,
            reason=click.reason,
            remember=click.remember,
            choice=choice,
        )
    elif click.route != "reaction":
        raise Refusal("I find no task for that button, so nothing changed. DM me “tasks” to see yours.")


async def typed(
    incoming: Incoming, message: Message, task: Task | None, word: Typed, copy: OutboxEntry | None = None
) -> None:
    here, entry = Place(message.room, message.root), copy
    if not task:
        raise Refusal(f"There is no task of mine here. Reply “{word.control}” in the task's own thread.")
    if word.control == "continue":
        raise Refusal("I am still on it. Reply “stop” to end it.")
    try:
        if word.control == "revoke":
            task, entry = await _with_allowances(incoming, task), None
        elif word.control != "stop" and not copy:
            task, entry = await _card_meant(incoming, task)
    finally:
        await _pass_files_on(incoming, message, task)
    if entry and task.state in VERDICTS:
        posted = await incoming.sender.posted_at(entry)
        if posted is None or posted > message.at:
            raise Refusal(
                f"That came before the card that waits now. Read it, then say “{word.control}” again."
            )
    known = await incoming.account.directory.person(message.author.id)
    person = known or replace(message.author, standing="guest")
    caller, card = _Deciding(incoming, person, here), entry.step if entry else None
    typed_in = (message.room, message.id) if word.reason else ("", "")
    choice = deciding.Choice.of_a_form(word.calls, word.texts)
    await deciding.control(
        caller, task, word.control, card=card, reason=word.reason, typed_in=typed_in, choice=choice
    )


async def say_what_to_type(incoming: Incoming, tx: Transaction, message: Message, among: list[Task]) -> bool:
    """Answer a reply that looks like a decision and is none, if a card waits in one of these tasks."""
    if message.author.standing == "member" and looks_like_a_decision(bare(message.text, incoming.handle)):
        for task in (task for task in among if task.state in VERDICTS):
            if card := (await Journal.open(tx, task)).record.card:
                text = literal(f"That decided nothing. {what_to_type(card)}.")
                await incoming.tell(tx, Place(message.room, message.root), text, message.author)
                return True
    return False


async def _with_allowances(incoming: Incoming, task: Task) -> Task:
    """The first of a task's family in which a tool may still run unasked, or else the task itself."""
    async with incoming.workspace.store.reading() as tx:
        for each in await tasks.family(tx, await tasks.get(tx, task.home)):
            record = (await Journal.open(tx, each)).record
            if record.allowed and (record.run or not each.parent):
                return each
    return task


async def _pass_files_on(incoming: Incoming, message: Message, task: Task) -> None:
    """Gives the task a message's files ahead of the decision, so that it has them whatever is decided."""
    if not message.attachments:
        return
    async with incoming.workspace.store.transaction() as tx:
        journal = await Journal.of(tx, task.id)
        if not any(step.message == message.id for step in journal.record.unread):
            journal.add(replace(said(message), role="context", account=incoming.name))
            await journal.save_without_waking()


async def _card_meant(incoming: Incoming, home: Task) -> tuple[Task, OutboxEntry | None]:
    """Finds the card that waits in this thread, or else the task's latest."""
    async with incoming.workspace.store.reading() as tx:
        family = await tasks.family(tx, await tasks.get(tx, home.id))
        waiting = [task for task in family if task.state in VERDICTS]
        if len(waiting) > 1:
            raise Refusal(f"{len(waiting)} cards wait here. Which one? Use the button or reaction on it.")
        task = (waiting or family)[0]
        record = (await Journal.open(tx, task)).record
        task, cards = replace(task, state=record.state), record.cards  # A card may have come just now.
        key = incoming.workspace.paths.post(task, cards[max(cards)].step) if cards else None
        return task, await outbox.get(tx, incoming.name, key) if key else None
