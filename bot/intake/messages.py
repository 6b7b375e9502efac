"""A message starts a task, or is said to one."""

from dataclasses import replace

from adapters.interface import Place
from adapters.markdown import literal
from bot import starting
from bot.intake import controls, words
from bot.intake.desk import Desk
from bot.intake.rules import (
    KEEP_REASON,
    Say,
    Situation,
    Start,
    TurnAway,
    Typed,
    Word,
    bare,
    meaning,
    said,
    thread_word,
    typed_control,
)
from bot.refusals import Forbidden, Invalid
from bot.teams import family
from bot.triggers import chat as triggers
from bot.view.words import clipped, one_line
from storage import outbox, tasks
from storage.chat import Message, State
from storage.database import Transaction
from storage.journal import Journal
from storage.outbox import Entry
from storage.tasks import Task

LONGEST_CONTEXT = 2000
MEMBERS_ONLY = "I take requests only from members of this workspace. Ask one of them to mention me."
NOT_HERE = "I work only for certain people or rooms. Ask an admin to add you."


async def take(desk: Desk, message: Message, *, edited: bool = False) -> None:
    here = Place(message.room, message.root)
    task = answered = copied = held_up = None
    if message.thread or message.reply_to or edited:
        async with desk.workspace.store.reading() as tx:
            answered = await outbox.of_message(tx, desk.name, message.room, message.reply_to or message.root)
            task = await tasks.in_thread(tx, desk.platform, message.room, message.root)
            if not task and answered and answered.task:
                copied = await tasks.get(tx, answered.task)
                home = await tasks.home_of(tx, copied)
                task = home if (home.room, home.account) == (message.room, desk.name) else None
            if task and task.state == "working":
                held_up = await family.held_up(await Journal.open(tx, task))
    if answered and copied and not task:
        return None if edited else await _under_a_copy(desk, message, copied, answered)

    state = held_up or (task.state if task else None)
    at = _situation(desk, message, task, state, answers_me=bool(answered and message.reply_to))
    means = meaning(message, at)
    mine = task if task and task.agent == desk.handle else None
    message = desk.workspace.store.secrets.hide_in(message)  # Before anything cuts it.
    match means:
        case Typed() | Word() if edited:
            pass
        case Typed():
            await controls.typed(desk, message, mine, means)
        case Word(word, rest):
            await words.WORDS[word](words.Asking(desk, message, mine, rest))
        case Start():
            await _start(desk, message, means.here)
        case Say() if task:
            async with desk.settling() as tx:
                await _say(desk, tx, task.id, message, context=means.context)
        case None if not (task or edited):
            await triggers.overheard(desk, message)
        case TurnAway():
            async with desk.settling() as tx:
                text = NOT_HERE if message.author.standing == "member" else MEMBERS_ONLY
                await desk.tell(tx, here, text, once=f"guest {message.author.id} {message.room}")
                if mine:
                    await _say(desk, tx, mine.id, message, context=True)


def _situation(
    desk: Desk, message: Message, task: Task | None, state: State | None, *, answers_me: bool
) -> Situation:
    return Situation(
        desk.handle,
        desk.account.me.id,
        desk.workspace.agent_ids(desk.platform),
        thread="free" if not task else "mine" if task.agent == desk.handle else "taken",
        state=state,
        needs_mention=desk.agent.thread_replies == "mention",
        answers_me=answers_me,
        permitted=desk.workspace.permits(desk.agent, message.author, desk.platform, message.room),
    )


def _check_length(desk: Desk, message: Message) -> None:
    if len(message.text) > (most := desk.workspace.config.limits.message_characters):
        raise Invalid(f"That is over my limit of {most:,} characters. Attach it as a file.")


async def _say(
    desk: Desk, tx: Transaction, task: str, message: Message, *, context: bool, account: str = ""
) -> None:
    journal = await Journal.open(tx, await tasks.get(tx, task))
    step = replace(said(message), account=account)
    if context:
        journal.add(replace(step, role="context", text=clipped(message.text, LONGEST_CONTEXT)))
        await journal.keep()
    else:
        _check_length(desk, message)
        journal.add(replace(step, role=await family.role_of_a_reply(journal)))
        await journal.wake()


def title_of(message: Message, handle: str) -> str:
    names = ", ".join(file.name for file in message.attachments)
    return one_line(bare(message.text, handle) or names, 100) or "Untitled"


async def _start(desk: Desk, message: Message, here: bool) -> None:
    _check_length(desk, message)
    title = title_of(message, desk.handle)
    origin: tasks.Origin = "console" if desk.platform == "console" else "dm" if message.direct else "mention"
    task = Task(
        tasks.new_id(),
        desk.handle,
        origin,
        message.author,
        desk.platform,
        message.room,
        message.root,
        title,
        message.direct,
    )
    link = "" if here else await desk.account.directory.link(message.room, message.id)
    async with desk.settling() as tx:
        # Another agent may have taken the thread a moment ago.
        if not (created := await starting.create(tx, desk.workspace, task) if here else None):
            origin_link = f"[this message](<{link}>)" if link else "their message"
            source = f"For {literal(message.author.name)}, from {origin_link}: {literal(title)}"
            created = await starting.create(tx, desk.workspace, replace(task, thread=None, source=source))
        journal = await Journal.open(tx, created or task)
        journal.add(replace(said(message), look_back=bool(message.thread or not message.direct)))
        await journal.wake()


async def _under_a_copy(desk: Desk, message: Message, task: Task, copy: Entry) -> None:
    """A reply to a card that was shown outside its thread acts on that card, and on nothing else."""
    if message.author.standing != "member":
        return
    async with desk.workspace.store.reading() as tx:
        card = (await Journal.open(tx, await tasks.get(tx, task.id))).record.cards.get(copy.step)
    written = bare(message.text, desk.handle)
    if typed := typed_control(written, card.state if card else None):
        return await controls.typed(desk, message, task, typed, copy)
    if thread_word(message, written) == Word(KEEP_REASON):
        return await words.WORDS[KEEP_REASON](words.Asking(desk, message, task, ""))
    for_me = message.direct or desk.account.me.id in message.mentions
    if message.mentions and not for_me:
        return
    async with desk.settling() as tx:
        waiting = (await Journal.open(tx, await tasks.get(tx, task.id))).record.card
        if waiting and waiting.step.seq == copy.step and waiting.state == "question":
            if not desk.workspace.permits(desk.agent, message.author, task.platform, task.room):
                raise Forbidden(NOT_HERE)
            await _say(desk, tx, task.id, message, context=False, account=desk.name)
        elif for_me:
            text = "This is only a copy. To talk to the task, reply in its own thread, or start a new one."
            await desk.tell(tx, Place(message.room, message.root), text)
