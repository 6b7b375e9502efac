"""A message starts a task, or is said to one."""

from dataclasses import replace

from adapters.interface import Place
from adapters.markdown import literal
from bot.core import meaning, personal_settings
from bot.core.refusals import Forbidden, Invalid
from bot.core.typed import Typed, typed_control
from bot.core.words import clipped, one_line
from bot.engine.tasks import starting
from bot.operations.tasks import acting
from bot.surfaces.chat import controls, loose_files, triggers, words
from bot.surfaces.chat.incoming import Incoming
from gate.decisions import VERDICTS
from storage import outbox, tasks
from storage.chat import Message
from storage.database import Transaction
from storage.journal import Journal
from storage.outbox import OutboxEntry
from storage.tasks import Task

LONGEST_CONTEXT = 2000
MEMBERS_ONLY = "I take requests only from members of this workspace. Ask one of them to mention me."
NOT_HERE = "I work only for certain people or rooms. Ask an admin to add you."


async def take(incoming: Incoming, message: Message, *, edited: bool = False) -> None:
    here = Place(message.room, message.root)
    task = answered = copied = held_up = None
    if message.thread or message.reply_to or edited:
        async with incoming.workspace.store.reading() as tx:
            replied_to = message.reply_to or message.root
            answered = await outbox.of_message(tx, incoming.name, message.room, replied_to)
            task = await tasks.in_thread(tx, incoming.platform, message.room, message.root)
            if not task and answered and answered.task:
                copied = await tasks.get(tx, answered.task)
                home = await tasks.home_of(tx, copied)
                task = home if (home.room, home.account) == (message.room, incoming.name) else None
            if task and task.state == "working":
                held_up = await (await Journal.open(tx, task)).held_up()
    if answered and copied and not task:
        return None if edited else await _under_a_copy(incoming, message, copied, answered)

    state = held_up or (task.state if task else None)
    mine = task if task and task.agent == incoming.handle else None
    at = incoming.situation(message, "mine" if mine else "taken" if task else "free")
    means = meaning.meaning(message, replace(at, state=state, answers_me=bool(answered and message.reply_to)))
    message = incoming.workspace.store.secrets.hide_in(message)  # Before anything cuts it.
    match means:
        case Typed() | meaning.Word() if edited:
            pass
        case Typed():
            await controls.typed(incoming, message, mine, means)
        case meaning.Word(word, rest):
            await words.WORDS[word](words.Asking(incoming, message, mine, rest))
        case meaning.Start():
            await _start(incoming, message, means.here)
        case meaning.Say() if task:
            async with incoming.settling() as tx:
                await _say(incoming, tx, task.id, message, context=means.context)
                if state in VERDICTS and not (edited or (means.context and message.mentions)):
                    family = await tasks.family(tx, await tasks.get(tx, task.id))
                    await controls.say_what_to_type(incoming, tx, message, family)
        case None if not (task or edited):
            await triggers.overheard(incoming, message)
        case meaning.TurnAway():
            async with incoming.settling() as tx:
                text = NOT_HERE if message.author.standing == "member" else MEMBERS_ONLY
                await incoming.tell(tx, here, text, once=f"guest {message.author.id} {message.room}")
                if mine:
                    await _say(incoming, tx, mine.id, message, context=True)


def _check_length(incoming: Incoming, message: Message) -> None:
    if len(message.text) > (most := incoming.workspace.config.limits.message_characters):
        raise Invalid(f"That is over my limit of {most:,} characters. Attach it as a file.")


async def _say(
    incoming: Incoming, tx: Transaction, task: str, message: Message, *, context: bool, account: str = ""
) -> None:
    step = replace(meaning.said(message), account=account)
    if context:
        journal = await Journal.of(tx, task)
        journal.add(replace(step, role="context", text=clipped(message.text, LONGEST_CONTEXT)))
        await journal.save_without_waking()
    else:
        _check_length(incoming, message)
        await acting.say(tx, task, step)


def title_of(message: Message, handle: str) -> str:
    names = ", ".join(file.name for file in message.attachments)
    return one_line(meaning.bare(message.text, handle) or names, 100) or "Untitled"


async def _start(incoming: Incoming, message: Message, here: bool) -> None:
    _check_length(incoming, message)
    if loose_files.may_join(message) and (earlier := await loose_files.task_to_join(incoming, message)):
        return await _join(incoming, earlier, message)
    title, platform, room = title_of(message, incoming.handle), incoming.platform, message.room
    origin: tasks.Origin = "console" if platform == "console" else "dm" if message.direct else "mention"
    id, author = tasks.new_id(), message.author
    task = Task(id, incoming.handle, origin, author, platform, room, message.root, title, message.direct)
    link = "" if here else await incoming.account.directory.link(message.room, message.id)
    zone = await incoming.account.directory.time_zone(message.author.id)
    async with incoming.settling() as tx:
        await personal_settings.note_time_zone(tx, incoming.workspace.roles.identity(message.author), zone)
        # Another agent may have taken the thread a moment ago.
        if not (created := await starting.create(tx, incoming.workspace, task) if here else None):
            origin_link = f"[this message](<{link}>)" if link else "their message"
            source = f"For {literal(message.author.name)}, from {origin_link}: {literal(title)}"
            created = await starting.create(tx, incoming.workspace, replace(task, thread=None, source=source))
        journal = await Journal.open(tx, created or task)
        journal.add(replace(meaning.said(message), look_back=bool(message.thread or not message.direct)))
        if loose_files.may_join(message) and loose_files.is_loose(message):
            await journal.save(wake_at=tx.now + loose_files.PATIENCE)
        else:
            await journal.wake()


async def _join(incoming: Incoming, task: str, message: Message) -> None:
    async with incoming.settling() as tx:
        journal = await Journal.open(tx, await tasks.get(tx, task))
        still_waiting = not journal.record.runs and (journal.task.wake_at or 0) > tx.now
        if still_waiting and loose_files.is_loose(message):
            journal.add(meaning.said(message))
            await journal.save(wake_at=tx.now + loose_files.PATIENCE)
        else:
            await _say(incoming, tx, task, message, context=False)


async def _under_a_copy(incoming: Incoming, message: Message, task: Task, copy: OutboxEntry) -> None:
    """A reply to a card that was shown outside its thread acts on that card, and on nothing else."""
    if message.author.standing != "member":
        return
    async with incoming.workspace.store.reading() as tx:
        card = (await Journal.of(tx, task.id)).record.cards.get(copy.step)
    written = meaning.bare(message.text, incoming.handle)
    if typed := typed_control(written, card.state if card else None):
        return await controls.typed(incoming, message, task, typed, copy)
    if meaning.thread_word(message, written) == meaning.Word(meaning.KEEP_REASON):
        await words.WORDS[meaning.KEEP_REASON](words.Asking(incoming, message, task, ""))
        return
    for_me = message.direct or incoming.account.me.id in message.mentions
    if message.mentions and not for_me:
        return
    async with incoming.settling() as tx:
        waiting = (await Journal.of(tx, task.id)).record.card
        if waiting and waiting.step.seq == copy.step and waiting.state == "question":
            if not incoming.workspace.roles.permits(incoming.agent, message.author, task.platform, task.room):
                raise Forbidden(NOT_HERE)
            await _say(incoming, tx, task.id, message, context=False, account=incoming.name)
        elif await controls.say_what_to_type(incoming, tx, message, [await tasks.get(tx, task.id)]):
            return
        elif for_me:
            text = "This is only a copy. To talk to the task, reply in its own thread, or start a new one."
            await incoming.tell(tx, Place(message.room, message.root), text)
