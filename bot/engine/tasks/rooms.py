"""A task's room as its tools see it, and who else may see what is in it."""

import logging

from adapters.errors import PlatformError
from adapters.interface import Place
from bot.core.access import Access
from bot.core.readable_rooms import readable_rooms
from bot.core.workspace import Workspace
from skills.tool import ToolError
from storage import followed_pulls
from storage.chat import Message, Person
from storage.parts import Copy
from storage.tasks import Task, account_name

log = logging.getLogger(__name__)


class TaskRoom:
    def __init__(self, workspace: Workspace, task: Task) -> None:
        self._workspace, self._task = workspace, task
        self._could_open: dict[tuple[str, str, str], bool] = {}

    async def history(self, where: str, before: str | None, limit: int, thread: str = "") -> list[Message]:
        task = self._task
        account, place = task.account, Place(task.room, task.thread if where == "thread" else None)
        if where not in ("thread", "room"):
            account, place = await self._named(where)
        elif task.direct and (where == "room" or thread not in ("", task.thread)):
            raise ToolError("The rest of this DM belongs to other tasks. Only this thread can be read.")
        elif not task.thread and where == "thread" and not thread:
            return []
        place = Place(place.room, thread or place.thread)
        try:
            return await (await self._workspace.connections.wait_for(account)).history(place, before, limit)
        except PlatformError as error:
            raise ToolError(str(error)) from None

    async def _named(self, entry: str) -> tuple[str, Place]:
        rooms = await readable_rooms(self._workspace, self._task)
        if entry not in rooms:
            raise ToolError(f"This task can read only: {', '.join(['thread', 'room', *rooms])}.")
        return account_name(entry.partition(":")[0], self._task.agent), Place(rooms[entry])

    async def people(self, name: str) -> list[Person]:
        directory = await self._workspace.connections.wait_for(self._task.account)
        try:
            return [each for each in await directory.named(self._task.room, name) if each.standing != "bot"]
        except PlatformError as error:
            raise ToolError(str(error)) from None

    async def link(self) -> str:
        task = self._task
        if not task.thread:
            return self._workspace.paths.page(task)
        return await (await self._workspace.connections.wait_for(task.account)).link(task.room, task.thread)

    async def could_open(self, task: Task) -> bool:
        here, key = self._task, (task.account, task.room, task.requester.account)
        if key not in self._could_open:
            self._could_open[key] = (
                await all_could_open(self._workspace, task, here.account, here.room)
                if here.room
                else await Access(self._workspace, here.requester).can_open(task)
            )
        return self._could_open[key]

    async def follow(self, pull: followed_pulls.Pull) -> None:
        async with self._workspace.store.transaction() as tx:
            await followed_pulls.add(tx, self._task.id, pull)

    async def copies(self, agent: str) -> tuple[Copy, ...]:
        """How a card may be shown in each of the agent's `notify` rooms."""
        task, workspace, copies = self._task, self._workspace, []
        for entry in workspace.config.agents[agent].notify:
            account = account_name(entry.partition(":")[0], agent)
            await workspace.connections.wait_for(account)
            if not (room := workspace.roles.rooms.get(entry)):
                log.warning("%s is in no room %s, so no copy of a card goes there", agent, entry)
            elif room != task.room:
                copies.append(Copy(account, room, await all_could_open(workspace, task, account, room)))
        return tuple(copies)


async def all_could_open(workspace: Workspace, task: Task, account: str, room: str) -> bool:
    """Whether everyone who can read `room` could open the task. In doubt, no."""
    platform = account.partition("/")[0]
    if (platform, room) == (task.platform, task.room):
        return True
    if not (here := workspace.connections.get(task.account)):
        return False
    there = await workspace.connections.wait_for(account)
    try:
        may_be_open = await there.is_public(room) is not False
        if may_be_open and not (platform == task.platform and task.room and await here.is_public(task.room)):
            return False
        audience, readers = await here.members(task.room) if task.room else set(), await there.members(room)
    except PlatformError as error:
        log.warning("Could not tell who reads %s: %s", room, error)
        return False
    people = (Person(platform, id, "") for id in readers - workspace.identities.agent_ids(platform))
    return all(workspace.roles.can_open(person, task, audience) for person in people)
