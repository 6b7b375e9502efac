"""Keeping, sharing and forgetting lines. Each is a person's own choice, and is audited."""

from dataclasses import replace

from adapters.errors import PlatformError
from bot.core.access import Access
from bot.core.refusals import Forbidden, Invalid, Missing
from bot.core.workspace import Workspace
from storage import audit, memory, tasks
from storage.chat import Person
from storage.database import Transaction
from storage.journal import Journal
from storage.memory import Memory
from storage.tasks import Task

LONGEST_LINE = 500
MOST_LINES = 200
"""For one agent in one room. Every line is in every prompt there."""


async def scope(workspace: Workspace, account: str, room: str) -> str | None:
    """The room to which a line said there is kept, or None for a public one."""
    try:
        directory = workspace.connections.get(account)
        return None if room and directory and await directory.is_public(room) else room
    except PlatformError:
        return room


async def scope_of(workspace: Workspace, task: Task) -> str | None:
    """A child that began before its root had a room knows none itself."""
    async with workspace.store.reading() as tx:
        home = await tasks.get(tx, task.home)
    return await scope(workspace, home.account, home.room)


async def latest_reason(workspace: Workspace, task: Task, person: Person) -> str:
    """Why this person last rejected a proposal of the task or its subtasks, if they said."""
    roles, given = workspace.roles, []
    async with workspace.store.reading() as tx:
        for each in await tasks.family(tx, await tasks.get(tx, task.home)):
            for card in (await Journal.open(tx, each)).record.cards.values():
                given += [it for it in card.decisions if it.verdict == "reject" and it.reason]
    theirs = [it for it in given if roles.identity(it.by) == roles.identity(person)]
    return max(theirs, key=lambda it: it.at).reason if theirs else ""


def drafted(seed: str, account: str, room: str | None, task: str | None, author: Person, line: str) -> Memory:
    if not 0 < len(line := " ".join(line.split())) <= LONGEST_LINE:
        raise Invalid(f"I keep lines of 1 to {LONGEST_LINE} characters. Nothing was kept.")
    platform, _, agent = account.partition("/")
    return Memory(id_for(seed), agent, line, author.account, author.name, task, platform, room, 0)


def id_for(seed: str) -> str:
    return tasks.new_id(seed)[:8]


async def keep(tx: Transaction, line: Memory, route: str) -> str:
    """Returns what to tell its author."""
    if line.room == "":  # It would apply to everyone's tasks that have no room yet.
        raise Invalid("This task has no room yet, so nothing was kept. DM me “remember” and the line.")
    if len(await memory.applying_in(tx, line.agent, line.platform, line.room or "")) >= MOST_LINES:
        raise Invalid(f"I already keep {MOST_LINES} lines. DM me “memory”, and forget some first.")
    await memory.put(tx, replace(line, line=tx.store.secrets.hide(line.line), created_at=tx.now))
    await audit.log(tx, "remember", line.author, route, line.task, agent=line.agent, id=line.id)
    return f"Kept for {where(line.room)}. DM me “memory” to see or change it."


def where(room: str | None) -> str:
    return "every room" if room is None else "its own room only"


async def visible(access: Access, agent: str | None = None) -> list[Memory]:
    async with access.workspace.store.reading() as tx:
        lines = [line for line in await memory.select(tx) if agent in (None, line.agent)]
    return [line for line in lines if await _can_see(access, line)]


async def find(access: Access, id: str) -> Memory:
    async with access.workspace.store.reading() as tx:
        lines = await memory.select(tx, "id = :id", id=id)
    if not (lines and await _can_see(access, lines[0])):
        raise Missing(f"You can see no line {id}.")
    return lines[0]


async def forget(tx: Transaction, line: Memory, by: Person, route: str) -> None:
    await memory.remove(tx, line.id)
    await audit.log(tx, "forget", by.account, route, line.task, agent=line.agent, id=line.id)


async def share(tx: Transaction, access: Access, line: Memory, route: str) -> None:
    if not is_author(access, line):
        raise Forbidden(f"Only {line.author_name} can share that line.")
    if await memory.select(tx, "id = :id", id=line.id):
        await memory.put(tx, replace(line, room=None))
        await audit.log(tx, "share", access.person.account, route, line.task, agent=line.agent, id=line.id)


def is_author(access: Access, line: Memory) -> bool:
    platform, _, id = line.author.partition(":")
    roles = access.workspace.roles
    return roles.identity(Person(platform, id, "")) == roles.identity(access.person)


async def _can_see(access: Access, line: Memory) -> bool:
    account = tasks.account_name(line.platform, line.agent)
    return line.room is None or is_author(access, line) or await access.is_in(account, line.room)
