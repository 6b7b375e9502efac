"""Serves the pages of schedules, watches and channel rules."""

from contextlib import suppress

from aiohttp import web

from bot.core import personal_settings
from bot.core.config import presets
from bot.core.refusals import Forbidden, Missing
from bot.delivery.view.names import RoomNames
from bot.operations.caller import Done
from bot.operations.triggers import definitions, managing
from bot.surfaces.console.visit import Visit, to
from storage import tasks
from storage.chat import Json
from storage.console import rooms
from storage.triggers import Kind

LISTS = ("reads", "repos", "branches", "contains", "files")
"""The keys whose values are typed with commas between them."""


async def show(visit: Visit, secret: tuple[str, str] | None = None) -> web.Response:
    listed = await managing.list_triggers(visit.access)
    async with visit.store.reading() as tx:
        runs = [task for it in listed for task in await tasks.starting_with(tx, it.last_task or "")]
        runs = await tasks.as_shown(tx, runs)
    last = {task.id: (task, await visit.access.can_open(task)) for task in runs}
    return await visit.page("automation", triggers=listed, last=last, secret=secret)


async def new(visit: Visit) -> web.Response:
    async with visit.store.reading() as tx:
        zone = (await personal_settings.of(tx, visit.access.identity)).get("time zone", "")
    elsewhere = sorted({name for agent in visit.workspace.config.agents.values() for name in agent.platforms})
    kind, mine = _kind(visit), await _rooms(visit)
    return await visit.page("trigger", kind=kind, presets=presets, zone=zone, rooms=mine, elsewhere=elsewhere)


async def create(visit: Visit) -> web.Response:
    kind = _kind(visit)
    values: Json = {key: visit.field(key) for key in definitions.TABLES[kind].model_fields}
    for key in values.keys() & LISTS:
        values[key] = [item.strip() for item in ",".join(visit.fields(key)).split(",") if item.strip()]
    values["room"] = visit.field("other_room") or values["room"]
    await managing.create_trigger(visit.access, kind, values, key=visit.key)
    return to("/automation")


async def change(visit: Visit) -> web.Response:
    """Makes the change that a button names, and opens the task that it starts if this person can."""
    action: managing.Action = visit.pressed("do", managing.Action)
    done = await managing.change(visit.access, visit.part("trigger"), action, visit.key)
    with suppress(Forbidden):
        if not isinstance(done, Done):
            return to(f"/tasks/{(await visit.access.task(done.id)).id}")
    return to("/automation")


async def reveal(visit: Visit) -> web.Response:
    id = visit.part("trigger")
    return await show(visit, (id, await managing.read_trigger_secret(visit.access, id)))


def _kind(visit: Visit) -> Kind:
    for kind in definitions.TABLES:
        if kind == visit.part("kind"):
            return kind
    raise Missing("Choose a schedule, a watch or a rule.")


async def _rooms(visit: Visit) -> dict[str, str]:
    """Names each room that this person can choose, by an entry such as "console:#team".

    On another platform, those are their rooms in which an agent has had a task.
    """
    async with visit.store.reading() as tx:
        mine = await rooms.shared_with(tx, visit.person.id)
    found = {f"console:#{name}": f"#{name}" for name in mine.values()}
    names = RoomNames(visit.workspace.connections, visit.workspace.roles)
    for platform in sorted(visit.access.accounts.keys() - {"console"}):
        for room, agent in (await visit.access.rooms_on(platform)).items():
            if name := await names.of(platform, agent, room):
                found[f"{platform}:{room}"] = name
    return found
