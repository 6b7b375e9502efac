"""Asks the platforms who is in a group. Whoever cannot be looked up is in none."""

import asyncio
import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace

from adapters.errors import PlatformError
from adapters.interface import Directory
from bot.core.workspace import Workspace
from gate.roles import Roles
from storage.cards import CardHistory
from storage.chat import Person
from storage.journal import Journal
from storage.tasks import Task, account_name

log = logging.getLogger(__name__)

MOST_TOLD = 20
"""The members of larger groups get no DM. They find the card in its thread, and among what waits on them."""


async def roles_for(workspace: Workspace, task: Task, cards: Iterable[CardHistory], *, fresh: bool) -> Roles:
    """The roles, with everyone in the groups that have a say on these cards. A decision needs them fresh."""
    roles = workspace.roles
    names = {name for card in cards for name in roles.approvers_of(task, card)}
    return replace(roles, groups={**roles.groups, **await _looked_up(workspace, names, fresh=fresh)})


async def roles_in(workspace: Workspace, task: Task, number: int | None, *, fresh: bool) -> Roles:
    """The roles for one of a task's cards, or without a number for those on which a tool was allowed."""
    if not workspace.config.groups:
        return workspace.roles
    async with workspace.store.reading() as tx:
        record = (await Journal.of(tx, task.id)).record
        cards = [record.cards[number]] if number in record.cards else [*record.allowed.values()]
    return await roles_for(workspace, task, cards, fresh=fresh)


async def admit(workspace: Workspace) -> None:
    """Find out who is in the groups that a `members` list names. Call it before work is let in."""
    if names := workspace.config.live_member_groups:
        workspace.identities.admit(await _looked_up(workspace, names, fresh=False))


async def to_tell(workspace: Workspace, task: Task, card: CardHistory) -> tuple[Person, ...]:
    """Those who decide on a card only because a platform has them in a group."""
    roles, told = await roles_for(workspace, task, [card], fresh=False), []
    identities = set(roles.people_for(task, card)) - set(workspace.roles.people_for(task, card))
    for identity in sorted(identities) if len(identities) <= MOST_TOLD else ():
        platform, id = workspace.identities.reach(task.agent, identity, task.platform)
        directory = workspace.connections.get(account_name(platform, task.agent))
        try:
            person = directory and await directory.person(id)
        except PlatformError as error:
            log.warning("Could not look up %s, who gets no copy of a card: %s", identity, error)
            continue
        if person and person.standing == "member" and not roles.is_requester(person, task):
            told.append(person)
    return tuple(told)


async def _looked_up(workspace: Workspace, names: Iterable[str], *, fresh: bool) -> dict[str, frozenset[str]]:
    live = [name for name in names if (group := workspace.config.groups.get(name)) and group.is_live]
    return dict(
        zip(live, await asyncio.gather(*(_members(workspace, it, fresh) for it in live)), strict=True)
    )


async def _members(workspace: Workspace, name: str, fresh: bool) -> frozenset[str]:
    """The identities in one group."""
    group, accounts = workspace.config.groups[name], set[tuple[str, str]]()
    if group.room:
        platform = group.room.partition(":")[0]
        accounts |= {(platform, id) for id in await _in_room(workspace, platform, group.room)}
    for platform, reference in (("slack", group.slack), ("mattermost", group.mattermost)):
        if reference:
            accounts |= {(platform, id) for id in await _in_group(workspace, platform, reference, fresh)}
    return frozenset({*group.people, *(workspace.roles.identity(Person(*it, "")) for it in accounts)})


async def _in_room(workspace: Workspace, platform: str, entry: str) -> set[str]:
    room = workspace.roles.rooms.get(entry)
    for directory in _directories(workspace, platform):
        try:
            if room and (members := await directory.members(room)):
                return members
        except PlatformError as error:
            log.warning("Could not tell who is in %s: %s", entry, error)
    return set()


async def _in_group(workspace: Workspace, platform: str, reference: str, fresh: bool) -> set[str]:
    """Slack answers only some 20 of these a minute, so all but decisions make do with a recent answer."""
    recent = workspace.identities.recent_groups
    if not fresh and (known := recent.get((platform, reference))) is not None:
        return known
    members = set[str]()
    for directory in _directories(workspace, platform):
        try:
            members = await directory.group(reference)
            break
        except PlatformError as error:
            log.warning("Could not tell who is in the %s group %s: %s", platform, reference, error)
    recent[platform, reference] = members
    return members


def _directories(workspace: Workspace, platform: str) -> Iterator[Directory]:
    """Those of the agents that are signed in there. Any one of them may be able to tell."""
    return filter(
        None, (workspace.connections.get(account_name(platform, it)) for it in workspace.config.agents)
    )
