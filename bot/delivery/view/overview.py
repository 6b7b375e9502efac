"""What waits on one person, and their recent tasks."""

from contextlib import suppress

from adapters.errors import PlatformError
from adapters.markdown import literal
from adapters.posts import STATE_EMOJI, Post
from bot.core import personal_settings
from bot.core.access import Access
from bot.core.config import times
from bot.core.words import STATES, awaited, one_line
from bot.core.workspace import Workspace
from bot.delivery.view.states import HALTS, halts_of
from storage import tasks, waits
from storage.chat import Person
from storage.tasks import Task

MOST_WAITING = 20
MOST_RECENT = 10


async def overview(workspace: Workspace, person: Person) -> Post:
    access = Access(workspace, person)
    waiting = await access.waiting()
    async with workspace.store.reading() as tx:
        recent = await tasks.as_shown(tx, await tasks.requested_by(tx, access.accounts, MOST_RECENT))
        asleep = await waits.of_person(tx, access.accounts)
        zone = await personal_settings.time_zone_of(tx, access.identity)
    parts = [f"**Waiting on you: {len(waiting)}**" if waiting else "**Nothing waits on you.**"]
    parts.append("\n".join([await _line(workspace, task) for task in waiting[:MOST_WAITING]]))
    if asleep:
        lines = [await _line(workspace, task) + _until(task, zone) for task in asleep[:MOST_WAITING]]
        parts += [f"**Coming back later: {len(asleep)}**", "\n".join(lines)]
    if others := [task for task in recent if task.id not in {each.home for each in (*waiting, *asleep)}]:
        parts += ["**Your recent tasks**", "\n".join([await _line(workspace, task) for task in others])]
    elif not (waiting or asleep):
        parts.append("Send me a message, or mention me in a room, to start a task.")
    return Post("notice", text="\n\n".join(filter(None, parts)))


def _until(task: Task, zone: str) -> str:
    return f" {literal(awaited(task.waits_for, times.with_zone(task.waits_until or 0, zone)))}"


async def _line(workspace: Workspace, task: Task) -> str:
    title = literal(one_line(task.title, 70))
    async with workspace.store.reading() as tx:
        home = await tasks.home_of(tx, task)
        halt = (await halts_of(tx, workspace.config))(task.agent) if task.state == "working" else None
    if home.thread and (directory := workspace.connections.get(home.account)):
        with suppress(PlatformError):
            title = f"[{title}](<{await directory.link(home.room, home.thread)}>)"
    return f"- {STATE_EMOJI[task.state]} {title} · {HALTS[halt] if halt else STATES[task.state]}"
