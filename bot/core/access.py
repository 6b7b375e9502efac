"""Says what one person can open and answer right now. Room membership is asked for, never stored."""

import asyncio
import logging
from itertools import compress

from adapters.errors import PlatformError, Unavailable
from bot.core import groups
from bot.core.config.schema import PLATFORMS
from bot.core.refusals import Forbidden, Missing, TryLater
from bot.core.workspace import Workspace
from gate.roles import OPERATOR
from storage import listings, tasks
from storage.chat import Control, Person
from storage.journal import Journal
from storage.steps import Asked
from storage.tasks import Task, account_name

log = logging.getLogger(__name__)

ROOMS_AT_ONCE = 8


class Access:
    """Says what one person can open and answer. It lives for one request, and asks about each room once."""

    def __init__(self, workspace: Workspace, person: Person) -> None:
        self.workspace, self.person = workspace, person
        self.identity = workspace.roles.identity(person)
        self.accounts = workspace.roles.accounts(self.identity)
        self.is_admin = workspace.roles.is_admin(person)
        self._rooms: dict[tuple[str, str], bool] = {}

    async def task(self, id: str) -> Task:
        """Finds the task with this id, or with an id that starts so, if this person can open it."""
        async with self.workspace.store.reading() as tx:
            found = await tasks.starting_with(tx, id)
        if not found:
            raise Missing(f"There is no task {id}.")
        if len(found) > 1:
            raise Missing(f"Several tasks start with {id}. Give more of the id.")
        if not await self.can_open(found[0]):
            raise Forbidden(
                "This task exists, but only its requester and the members of its room can open it."
            )
        return found[0]

    async def can_open(self, task: Task) -> bool:
        if self.workspace.roles.is_requester(self.person, task):
            return True
        if task.parent:
            async with self.workspace.store.reading() as tx:
                task = await tasks.home_of(tx, task)
        return await self.is_in(task.account, task.room)

    async def is_in(self, account: str, room: str) -> bool:
        if self.person.account == OPERATOR.account:
            return True
        platform = account.partition("/")[0]
        if (platform, room) not in self._rooms:
            id = self.accounts.get(platform)
            self._rooms[platform, room] = bool(id and room) and id in await self._members(account, room)
        return self._rooms[platform, room]

    async def audience(self) -> listings.Audience | None:
        """Says what this person can open, so that a query can filter before it pages. None is everything."""
        if self.person.account == OPERATOR.account:
            return None
        rooms = {platform: list(await self.rooms_on(platform)) for platform in self.accounts}
        return listings.Audience(list(map(":".join, self.accounts.items())), rooms)

    async def rooms_on(self, platform: str) -> dict[str, str]:
        """Maps each shared room that holds a task and this person to an agent that has worked there."""
        async with self.workspace.store.reading() as tx:
            used = await listings.shared_rooms(tx, platform)
        turn = asyncio.Semaphore(ROOMS_AT_ONCE)

        async def is_in(room: str) -> bool:
            async with turn:
                return await self.is_in(tasks.account_name(platform, used[room]), room)

        return dict(compress(used.items(), await asyncio.gather(*map(is_in, used))))

    async def waiting(self) -> list[Task]:
        """Lists the tasks whose card this person can answer, oldest first."""
        async with self.workspace.store.reading() as tx:
            waiting = await tasks.waiting(tx)
        return [task for task in waiting if self.person.standing == "member" and await self._can_answer(task)]

    async def _can_answer(self, task: Task) -> bool:
        roles, person = self.workspace.roles, self.person
        if task.agent not in roles.approvers:
            return False
        agent, mine = self.workspace.config.agents[task.agent], roles.is_requester(person, task)
        has_rules = agent.approvers or agent.approvals or task.parent
        in_room = (self.is_admin or task.state == "question") and await self.can_open(task)
        if not (mine or in_room or has_rules):
            return False
        if task.state != "question" and not (has_rules or agent.two_approvals):
            return True
        async with self.workspace.store.reading() as tx:
            card = (await Journal.of(tx, task.id)).record.card
        if card is None or any(roles.identity(decision.by) == self.identity for decision in card.approvals):
            return False
        if isinstance(card.step, Asked):
            return mine or (in_room and (card.step.team or person.account == OPERATOR.account))
        roles = await groups.roles_for(self.workspace, task, [card], fresh=False)
        control: Control = "approve" if card.state == "approval" else "happened"
        return roles.may(person, control, task, card, in_room=in_room)

    async def _members(self, account: str, room: str) -> set[str]:
        try:
            if directory := self.workspace.connections.get(account):
                return await directory.members(room)
        except PlatformError as error:
            log.warning("Could not tell who is in %s: %s", room, error)
        return set()


async def still_a_member(workspace: Workspace, person: Person) -> bool:
    """Says whether this person still belongs here. One platform's word that they do is enough.

    Raises `TryLater` if none says so and one could not be asked.
    """
    await groups.admit(workspace)  # Every request from outside chat, and every trigger, passes through here.
    config, identity = workspace.config, workspace.roles.identity(person)
    accounts = workspace.roles.accounts(identity)
    if identity in config.people:
        accounts = {on: entry for on in PLATFORMS if (entry := config.references(on).get(identity))}
    to_ask = [
        (account_name(platform, handle), accounts[platform])
        for handle, agent in config.agents.items()
        for platform in agent.platforms
        if platform in accounts
    ]
    unanswered = ""
    for account, id in to_ask:
        try:
            if not (directory := workspace.connections.get(account)):
                raise Unavailable(f"{account} is not connected")
            if (found := await directory.person(id)) and found.standing == "member":
                return True
        except PlatformError:
            unanswered = account.partition("/")[0].capitalize()
    if unanswered and not workspace.connections.signs_in:
        return True  # A command signs in nowhere, and the operator who runs it answers for the person.
    if unanswered:
        raise TryLater(f"I cannot ask {unanswered} whether {person.name} is a member. Try again shortly.")
    return not to_ask and (identity == OPERATOR.id or identity in config.people)
