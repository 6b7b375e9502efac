"""What one person can open and answer right now. Room membership is asked for, never stored."""

import logging

from adapters.errors import PlatformError
from bot.workspace import Workspace
from storage import tasks
from storage.chat import Person
from storage.journal import Journal
from storage.steps import Asked
from storage.tasks import Task

log = logging.getLogger(__name__)


class Access:
    """Lives for one request, and asks about each room once."""

    def __init__(self, workspace: Workspace, person: Person) -> None:
        self._workspace, self.person = workspace, person
        self._members: dict[tuple[str, str], set[str]] = {}

    async def can_open(self, task: Task) -> bool:
        roles = self._workspace.roles
        if roles.can_open(self.person, task, set()):
            return True
        if (key := (task.platform, task.room)) not in self._members:
            self._members[key] = await self._members_of(task)
        return roles.can_open(self.person, task, self._members[key])

    async def waiting(self) -> list[Task]:
        async with self._workspace.store.reading() as tx:
            waiting = await tasks.waiting(tx)
        return [task for task in waiting if await self._can_answer(task)]

    async def _can_answer(self, task: Task) -> bool:
        roles, person = self._workspace.roles, self.person
        if task.state != "question":
            in_room = roles.is_admin(person) and await self.can_open(task)
            return roles.may(
                person, "approve" if task.state == "approval" else "happened", task, in_room=in_room
            )
        if person.standing != "member" or roles.is_requester(person, task):
            return person.standing == "member"
        async with self._workspace.store.reading() as tx:
            card = (await Journal.open(tx, task)).record.card
        return bool(card and isinstance(card.step, Asked) and card.step.team) and await self.can_open(task)

    async def _members_of(self, task: Task) -> set[str]:
        try:
            if directory := self._workspace.connected(task.account):
                return await directory.members(task.room)
        except PlatformError as error:
            log.warning("Could not tell who is in %s: %s", task.room, error)
        return set()
