"""Answers the words that need no model."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from adapters.interface import Place
from adapters.markdown import literal
from bot.core import personal_settings
from bot.core.meaning import KEEP_REASON
from bot.core.refusals import Forbidden
from bot.delivery.view.overview import overview
from bot.operations import agents, memory, settings, tokens
from bot.operations.tasks import acting
from bot.surfaces.chat import triggers
from bot.surfaces.chat.incoming import ChatCaller, Incoming
from storage import tasks
from storage.chat import Message
from storage.tasks import Task

HELP = """\
Send me a message, or mention me in a room. Its thread becomes a task, and any reply there steers it.

- **In a task's thread:** `approve`, `reject` with a reason, `edit NAME=VALUE`, `withdraw`, `happened`, \
`did not happen`, `stop`, `continue`, `branch`, `remember` with a line
- **On a card with several calls:** `approve all`, `approve 1-3`, `drop 4`, `edit 2 NAME=VALUE`
- **Here:** `help`, `tasks`, `login`, `memory`, `schedules`, `settings`
- **Here, for admins:** `pause`, `resume`"""
PAUSED = "Paused. I keep every message, and do nothing until you say “resume”."
RESUMED = "Resumed. I am picking up what came in meanwhile."
LINK = "Open <{}> to sign in to the console. It works once, for ten minutes."
BRANCHED = "Branched into a new thread in this room. This one stays as it is."
SHARED = "Shared. It now applies in every room."
NOTHING_KEPT = "I keep nothing yet. Say `remember` and a line."
HOW_TO_FORGET = (
    "Say `forget` and a line's code to delete it, or `share` and the code to use one of yours everywhere."
)


class Asking:
    """One message that holds a word. `rest` is whatever follows the word."""

    def __init__(self, incoming: Incoming, message: Message, task: Task | None, rest: str) -> None:
        self.incoming, self.message, self.task, self.rest = incoming, message, task, rest
        self.place = Place(message.room, message.thread if message.direct else message.root)
        self.access = ChatCaller(incoming, message.author, self.place)
        self.answer = self.access.answer


async def _help(asking: Asking) -> None:
    await asking.answer(f"{literal(asking.incoming.agent.description)}\n\n{HELP}".strip())


async def _tasks(asking: Asking) -> None:
    await asking.answer(await overview(asking.incoming.workspace, asking.message.author))


async def _pause(asking: Asking, paused: bool) -> None:
    caller = asking.access.answering(PAUSED if paused else RESUMED)
    try:
        await agents.pause_agent(caller, asking.incoming.handle, paused)
    except Forbidden as refusal:
        raise Forbidden(f"{refusal} To end one task, reply “stop” in its thread.") from None


async def _remember(asking: Asking) -> None:
    incoming, room, task = asking.incoming, asking.message.room, asking.task.id if asking.task else None
    agent, platform = incoming.handle, incoming.platform
    await memory.remember(asking.access, agent, asking.rest, platform=platform, room=room, task=task)


async def _memory(asking: Asking) -> None:
    lines = [
        f"- `{kept.id}` {literal(kept.line)} ({literal(kept.author_name)}, {memory.where(kept.room)})"
        for kept in await memory.list_memory(asking.access, asking.incoming.handle)
    ]
    await asking.answer("\n".join([*lines, "", HOW_TO_FORGET]) if lines else NOTHING_KEPT)


async def _settings(asking: Asking) -> None:
    for name in personal_settings.NAMES:
        if asking.rest.lower().startswith(name):
            await settings.change_settings(asking.access, {name: asking.rest[len(name) :].lstrip(" :=")})
            return
    async with asking.incoming.workspace.store.reading() as tx:
        values = await personal_settings.of(tx, asking.access.identity)
    shown = {name: literal(values.get(name, "not set")) for name in personal_settings.NAMES}
    lines = [f"- **{name.capitalize()}:** {value}" for name, value in shown.items()]
    how = "To change one, say `settings time zone Europe/Berlin`. The value `none` clears it."
    await asking.answer("\n".join([*lines, "", how]))


async def _branch(asking: Asking) -> None:
    """Branches into the same room, so that the branch has the same readers."""
    incoming, task, author = asking.incoming, asking.task, asking.message.author
    if not task:
        return await asking.answer("There is no task of mine here. Reply “branch” in the task's own thread.")
    link = await incoming.account.directory.link(task.room, task.thread or "")
    original, id = f"[{literal(task.title)}](<{link}>)", tasks.new_id()
    source = f"A branch of {original}, for {literal(author.name)}. Reply here to go on."
    new = Task(id, task.agent, "branch", author, task.platform, task.room, None, task.title, task.direct)
    await acting.branch(asking.access.answering(BRANCHED), task, replace(new, source=source))


WORDS: dict[str, Callable[[Asking], Awaitable[object]]] = {
    "help": _help,
    "tasks": _tasks,
    "login": lambda asking: tokens.create_link(asking.access.answering(LINK)),
    "schedules": lambda asking: triggers.schedules(asking.access, asking.rest),
    "pause": lambda asking: _pause(asking, True),
    "resume": lambda asking: _pause(asking, False),
    "remember": _remember,
    KEEP_REASON: lambda asking: memory.remember_reason(asking.access, asking.task),
    "memory": _memory,
    "forget": lambda asking: memory.forget(asking.access.answering("Forgotten."), asking.rest.lower()),
    "share": lambda asking: memory.share_memory(asking.access.answering(SHARED), asking.rest.lower()),
    "settings": _settings,
    "branch": _branch,
}
