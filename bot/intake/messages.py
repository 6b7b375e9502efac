"""A message starts a task, or is said to one."""

from dataclasses import replace

from adapters.interface import Place
from adapters.markdown import literal
from adapters.posts import Post
from bot.intake import controls, words
from bot.intake.desk import Desk
from bot.intake.rules import Say, Situation, Start, TurnAway, Typed, Word, bare, meaning, typed_control
from bot.view.wanted import Wanted
from bot.view.words import clipped, one_line
from storage import outbox, tasks
from storage.chat import Message
from storage.database import Transaction
from storage.journal import Journal
from storage.outbox import Entry
from storage.steps import Said
from storage.tasks import Task

LONGEST_CONTEXT = 2000


async def take(desk: Desk, message: Message, *, edited: bool = False) -> None:
    here = Place(message.room, message.root)
    task = answered = None
    if message.thread or message.reply_to or edited:
        async with desk.workspace.store.reading() as tx:
            answered = await outbox.of_message(tx, desk.name, message.room, message.reply_to or message.root)
            task = await tasks.in_thread(tx, desk.platform, message.room, message.root)
            if not task and answered and answered.task:
                task = await tasks.get(tx, answered.task)
    if task and answered and (task.room, task.thread) != (message.room, answered.thread or message.root):
        return await _under_a_copy(desk, message, task, answered)

    means = meaning(message, _situation(desk, task, answers_me=bool(answered and message.reply_to)))
    most = desk.workspace.config.limits.message_characters
    match means:
        case Typed() | Word() if edited:
            pass
        case Typed():
            await controls.typed(desk, message, task if task and task.agent == desk.handle else None, means)
        case Word(word):
            await words.answer(desk, message, word)
        case Start() | Say() if len(message.text) > most and means != Say(context=True):
            async with desk.settling() as tx:
                await desk.tell(
                    tx, here, f"That is over my limit of {most:,} characters. Attach it as a file."
                )
        case Start():
            await _start(desk, message, means.here)
        case Say() if task:
            async with desk.settling() as tx:
                await _say(tx, task.id, message, context=means.context)
        case TurnAway():
            async with desk.settling() as tx:
                text = "I take requests only from members of this workspace. Ask one of them to mention me."
                await desk.tell(tx, here, text, once=f"guest {message.author.id} {message.room}")
                if task and task.agent == desk.handle:
                    await _say(tx, task.id, message, context=True)


def _situation(desk: Desk, task: Task | None, *, answers_me: bool) -> Situation:
    return Situation(
        desk.handle,
        desk.account.me.id,
        desk.workspace.agent_ids(desk.platform),
        thread="free" if not task else "mine" if task.agent == desk.handle else "taken",
        state=task.state if task else None,
        needs_mention=desk.agent.thread_replies == "mention",
        answers_me=answers_me,
    )


def said(message: Message) -> Said:
    return Said(
        message.room, message.id, message.author, message.text, "request", message.thread, message.attachments
    )


async def _say(tx: Transaction, task: str, message: Message, *, context: bool, account: str = "") -> None:
    journal = await Journal.open(tx, await tasks.get(tx, task))
    step = replace(said(message), account=account)
    if context:
        journal.add(replace(step, role="context", text=clipped(message.text, LONGEST_CONTEXT)))
        await journal.keep()
    else:
        journal.add(replace(step, role=journal.record.role_of_a_reply))
        await journal.wake()


async def _start(desk: Desk, message: Message, here: bool) -> None:
    title = one_line(bare(message.text, desk.handle), 100) or next(
        (a.name for a in message.attachments), "Untitled"
    )
    origin: tasks.Origin = "dm" if message.direct else "mention"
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
    most = desk.workspace.config.limits.tasks_per_minute
    async with desk.settling() as tx:
        if await tasks.started_in_the_last_minute(tx, message.author) >= most:
            text = f"You have started {most} tasks in a minute, which is the limit. Send this again shortly."
            return await desk.tell(tx, Place(message.room, message.root), text)
        # Another agent may have taken the thread a moment ago.
        if not (here and await tasks.create(tx, task)):
            await tasks.create(tx, task := replace(task, thread=None))
            source = f"[this message](<{link}>)" if link else "their message"
            root = Post("notice", text=f"For {literal(message.author.name)}, from {source}: {literal(title)}")
            wanted = Wanted(root, starts_thread=True).encoded()
            await outbox.want(tx, Entry(f"{task.id}.root", desk.name, wanted, task.room, task=task.id))
        journal = await Journal.open(tx, task)
        journal.add(replace(said(message), look_back=bool(message.thread or not message.direct)))
        await journal.wake()


async def _under_a_copy(desk: Desk, message: Message, task: Task, copy: Entry) -> None:
    """A reply to a card that was shown outside its thread acts on that card, and on nothing else."""
    if message.author.standing != "member":
        return
    async with desk.workspace.store.reading() as tx:
        card = (await Journal.open(tx, await tasks.get(tx, task.id))).record.cards.get(copy.step)
    if typed := typed_control(bare(message.text, desk.handle), card.state if card else None):
        return await controls.typed(desk, message, task, typed, copy)
    async with desk.settling() as tx:
        waiting = (await Journal.open(tx, await tasks.get(tx, task.id))).record.card
        if waiting and waiting.step.seq == copy.step and waiting.state == "question":
            await _say(tx, task.id, message, context=False, account=desk.name)
        elif message.direct or desk.account.me.id in message.mentions:
            text = "This is only a copy. To talk to the task, reply in its own thread, or start a new one."
            await desk.tell(tx, Place(message.room, message.root), text)
