"""Words that the bot answers itself, with no model."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from adapters.interface import Place
from adapters.markdown import literal
from adapters.posts import Post
from bot.core import personal_settings
from bot.core.access import Access
from bot.core.refusals import Forbidden, Invalid
from bot.delivery.view.overview import overview
from bot.engine.tasks import branching
from bot.operations import memory, pausing
from bot.surfaces.chat import triggers
from bot.surfaces.chat.incoming import Incoming
from bot.surfaces.chat.rules import KEEP_REASON
from storage import credentials, tasks
from storage.chat import Message
from storage.tasks import Task

HELP = """\
Send me a message, or mention me in a room. Its thread becomes a task, and any reply there steers it.

- **In a task's thread:** `approve`, `reject` with a reason, `withdraw`, `happened`, `did not happen`, \
`stop`, `continue`, `branch`, `remember` with a line
- **Here:** `help`, `tasks`, `login`, `memory`, `schedules`, `settings`
- **Here, for admins:** `pause`, `resume`"""
PAUSED = "Paused. I keep every message, and do nothing until you say “resume”."
RESUMED = "Resumed. I am picking up what came in meanwhile."


class Asking:
    """One message that holds a word. `rest` is whatever follows the word."""

    def __init__(self, incoming: Incoming, message: Message, task: Task | None, rest: str) -> None:
        self.incoming, self.message, self.task, self.rest = incoming, message, task, rest
        self.access = Access(incoming.workspace, message.author)
        self.place = Place(message.room, message.thread if message.direct else message.root)

    async def answer(self, text: str | Post) -> None:
        async with self.incoming.settling() as tx:
            await self.incoming.tell(tx, self.place, text)


async def _help(asking: Asking) -> None:
    await asking.answer(f"{literal(asking.incoming.agent.description)}\n\n{HELP}".strip())


async def _tasks(asking: Asking) -> None:
    await asking.answer(await overview(asking.incoming.workspace, asking.message.author))


async def _login(asking: Asking) -> None:
    async with asking.incoming.settling() as tx:
        link = await credentials.sign_in_link(
            tx, asking.incoming.workspace.config.server.address, asking.message.author
        )
        text = f"Open <{link}> to sign in to the console. It works once, for ten minutes."
        await asking.incoming.tell(tx, asking.place, text)


async def _schedules(asking: Asking) -> None:
    await asking.answer(
        await triggers.schedules(asking.access, asking.incoming.handle, asking.rest, asking.incoming.key)
    )


async def _pause(asking: Asking, word: str = "pause") -> None:
    incoming, person = asking.incoming, asking.message.author
    if not asking.access.is_admin:
        raise Forbidden(f"Only an admin can {word} me. To end one task, reply “stop” in its thread.")
    paused = word == "pause"
    async with incoming.settling() as tx:
        await pausing.set_paused(tx, incoming.handle, paused, person, "word")
        await incoming.tell(tx, asking.place, PAUSED if paused else RESUMED)


async def _remember(asking: Asking) -> None:
    incoming, message = asking.incoming, asking.message
    room = await memory.scope(incoming.workspace, incoming.name, message.room)
    line = memory.drafted(
        "", incoming.name, room, asking.task.id if asking.task else None, message.author, asking.rest
    )
    async with incoming.settling() as tx:
        await incoming.tell(tx, asking.place, await memory.keep(tx, line, "word"))


async def _remember_reason(asking: Asking) -> None:
    """For the task's room, wherever it is typed."""
    incoming, task, author = asking.incoming, asking.task, asking.message.author
    if not (task and (reason := await memory.latest_reason(incoming.workspace, task, author))):
        raise Invalid("You have given no reason for a rejection here. Say “remember” and the line to keep.")
    room = await memory.scope_of(incoming.workspace, task)
    async with incoming.settling() as tx:
        line = memory.drafted("", task.account, room, task.id, author, reason)
        await incoming.tell(tx, asking.place, await memory.keep(tx, line, "word"))


async def _memory(asking: Asking) -> None:
    lines = [
        f"- `{kept.id}` {literal(kept.line)} ({literal(kept.author_name)}, {memory.where(kept.room)})"
        for kept in await memory.visible(asking.access, asking.incoming.handle)
    ]
    how = (
        "Say `forget` and a line's code to delete it, or `share` and the code to use one of yours everywhere."
    )
    await asking.answer(
        "\n".join([*lines, "", how]) if lines else "I keep nothing yet. Say `remember` and a line."
    )


async def _forget(asking: Asking) -> None:
    line = await memory.find(asking.access, asking.rest.lower())
    async with asking.incoming.settling() as tx:
        await memory.forget(tx, line, asking.message.author, "word")
        await asking.incoming.tell(tx, asking.place, "Forgotten.")


async def _share(asking: Asking) -> None:
    line = await memory.find(asking.access, asking.rest.lower())
    async with asking.incoming.settling() as tx:
        await memory.share(tx, asking.access, line, "word")
        await asking.incoming.tell(tx, asking.place, "Shared. It now applies in every room.")


async def _settings(asking: Asking) -> None:
    async with asking.incoming.settling() as tx:
        for name in personal_settings.NAMES:
            if asking.rest.lower().startswith(name):
                await personal_settings.change(
                    tx, asking.access.identity, name, asking.rest[len(name) :].lstrip(" :=")
                )
        values = await personal_settings.of(tx, asking.access.identity)
        lines = [
            f"- **{name.capitalize()}:** {literal(values.get(name, 'not set'))}"
            for name in personal_settings.NAMES
        ]
        how = "To change one, say `settings time zone Europe/Berlin`. The value `none` clears it."
        await asking.incoming.tell(tx, asking.place, "\n".join([*lines, "", how]))


async def _branch(asking: Asking) -> None:
    """In the same room, so that it has the same readers."""
    incoming, task, author = asking.incoming, asking.task, asking.message.author
    if not task:
        return await asking.answer("There is no task of mine here. Reply “branch” in the task's own thread.")
    link = await incoming.account.directory.link(task.room, task.thread or "")
    source = (
        f"A branch of [{literal(task.title)}](<{link}>), for {literal(author.name)}. Reply here to go on."
    )
    new = Task(
        tasks.new_id(), task.agent, "branch", author, task.platform, task.room, None, task.title, task.direct
    )
    await branching.copy_files(incoming.workspace, task, new)
    async with incoming.settling() as tx:
        await branching.branch(tx, incoming.workspace, task, replace(new, source=source), None)
        await incoming.tell(
            tx, asking.place, "Branched into a new thread in this room. This one stays as it is."
        )


WORDS: dict[str, Callable[[Asking], Awaitable[None]]] = {
    "help": _help,
    "tasks": _tasks,
    "login": _login,
    "schedules": _schedules,
    "pause": _pause,
    "resume": lambda asking: _pause(asking, "resume"),
    "remember": _remember,
    KEEP_REASON: _remember_reason,
    "memory": _memory,
    "forget": _forget,
    "share": _share,
    "settings": _settings,
    "branch": _branch,
}
