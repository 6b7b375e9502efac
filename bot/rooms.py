"""A task's room as its tools see it, and who else may see what is in it."""

import logging

from adapters.errors import PlatformError
from adapters.interface import Place
from bot.workspace import Workspace
from skills.tool import ToolError
from storage.chat import Message, Person
from storage.steps import Copy
from storage.tasks import Task, account_name

log = logging.getLogger(__name__)


class TaskRoom:
    def __init__(self, workspace: Workspace, task: Task) -> None:
        self._workspace, self._task = workspace, task

    async def history(self, *, thread: bool, before: str | None, limit: int) -> list[Message]:
        task = self._task
        if task.direct and not thread:
            raise ToolError("The rest of this DM belongs to other tasks. Only this thread can be read.")
        directory = await self._workspace.directory(task.account)
        try:
            return await directory.history(Place(task.room, task.thread if thread else None), before, limit)
        except PlatformError as error:
            raise ToolError(str(error)) from None

    async def people(self, name: str) -> list[Person]:
        directory = await self._workspace.directory(self._task.account)
        try:
            return [
                person for person in await directory.named(self._task.room, name) if person.standing != "bot"
            ]
        except PlatformError as error:
            raise ToolError(str(error)) from None

    async def link(self) -> str:
        directory = await self._workspace.directory(self._task.account)
        return await directory.link(self._task.room, self._task.thread or "")

    async def could_open(self, task: Task) -> bool:
        return await all_could_open(self._workspace, task, self._task.account, self._task.room)

    async def copies(self) -> tuple[Copy, ...]:
        """How a card may be shown in each of the agent's `notify` rooms."""
        task, workspace, copies = self._task, self._workspace, []
        for entry in workspace.config.agents[task.agent].notify:
            platform, _, reference = entry.partition(":")
            account = account_name(platform, task.agent)
            await workspace.directory(account)
            if (room := workspace.ids[f"{platform} {reference}"]) != task.room:
                copies.append(Copy(account, room, await all_could_open(workspace, task, account, room)))
        return tuple(copies)


async def all_could_open(workspace: Workspace, task: Task, account: str, room: str) -> bool:
    """Whether everyone who can read `room` could open the task. In doubt, no."""
    platform = account.partition("/")[0]
    if (platform, room) == (task.platform, task.room):
        return True
    here, there = await workspace.directory(task.account), await workspace.directory(account)
    try:
        if await there.is_public(room) and not (
            platform == task.platform and await here.is_public(task.room)
        ):
            return False
        audience, readers = await here.members(task.room), await there.members(room)
    except PlatformError as error:
        log.warning("Could not tell who reads %s: %s", room, error)
        return False
    people = (Person(platform, id, "") for id in readers - workspace.agent_ids(platform))
    return all(workspace.roles.can_open(person, task, audience) for person in people)
