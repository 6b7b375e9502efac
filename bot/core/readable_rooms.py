"""The other rooms that a task may read."""

from contextlib import suppress

from adapters.errors import PlatformError
from bot.core.workspace import Workspace
from storage import notes
from storage.chat import Person
from storage.tasks import Task, account_name


async def named_rooms(workspace: Workspace, task: Task) -> dict[str, str]:
    """Maps each entry under `reads`, of the task's agent or its schedule, to an id if it has one."""
    agent = workspace.config.agents.get(task.agent)
    of_agent = {entry: workspace.roles.rooms.get(entry, "") for entry in (agent.reads if agent else ())}
    async with workspace.store.reading() as tx:
        return of_agent | await notes.read(tx, f"reads {task.home}")


async def readable_rooms(workspace: Workspace, task: Task) -> dict[str, str]:
    """The id, by entry, of each named room that all who see the task can surely read."""
    readable = {}
    for entry, room in (await named_rooms(workspace, task)).items():
        with suppress(PlatformError):
            if room and await _all_can_read(workspace, task, entry.partition(":")[0], room):
                readable[entry] = room
    return readable


async def _all_can_read(workspace: Workspace, task: Task, platform: str, room: str) -> bool:
    here = workspace.connections.get(task.account)
    there = workspace.connections.get(account_name(platform, task.agent))
    if not (here and there):
        return False
    audience, public = [task.requester], await there.is_public(room)
    if not task.direct:
        if await here.is_public(task.room) is not False and not (public and platform == task.platform):
            return False
        ids = await here.members(task.room) - workspace.identities.agent_ids(task.platform)
        audience += [Person(task.platform, id, "") for id in ids]
    members, roles = await there.members(room), workspace.roles
    for id in {roles.accounts(roles.identity(person)).get(platform, "") for person in audience} - members:
        could_join = await there.person(id) if id and public else None
        if not could_join or could_join.standing != "member":
            return False
    return True
