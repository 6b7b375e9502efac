"""Keeps, lists, shares and forgets an agent's lines. Each change is a person's choice, and is audited."""

from dataclasses import replace

from adapters.errors import PlatformError
from bot.core.access import Access
from bot.core.refusals import Forbidden, Invalid, Missing
from bot.core.workspace import Workspace
from bot.operations import agents
from bot.operations.caller import Caller, Done
from bot.operations.operation import operation
from storage import audit, memory, tasks
from storage.chat import Person
from storage.database import Transaction
from storage.journal import Journal
from storage.memory import Memory
from storage.steps import Decided
from storage.tasks import Task

LONGEST_LINE = 500
MOST_LINES = 200
"""For one agent in one room. Every line is in every prompt there."""


@operation("GET", "/api/memory")
async def list_memory(caller: Caller, agent: str = "") -> list[Memory]:
    """List the remembered lines that you can see."""
    async with caller.workspace.store.reading() as tx:
        lines = [line for line in await memory.select(tx) if agent in ("", line.agent)]
    return [line for line in lines if await _can_see(caller, line)]


@operation("POST", "/api/memory")
async def remember(
    caller: Caller,
    agent: str,
    line: str,
    *,
    platform: str = "console",
    room: str | None = None,
    task: str | None = None,
    key: str = "",
) -> Done:
    """Have an agent keep a line, for every room."""
    workspace, settings = caller.workspace, agents.settings_of(caller.workspace.config, agent)
    if not workspace.roles.permits(settings, caller.person, platform, room or ""):
        raise Forbidden(f"{agent} works only for certain people or rooms. Ask an admin.")
    account = tasks.account_name(platform, agent)
    kept = drafted(key, account, room and await scope(workspace, account, room), task, caller.person, line)
    async with caller.transaction() as tx:
        told = await keep(tx, kept, caller.route)
        return await caller.done(tx, told if room else f"Kept as line {kept.id}, for every room.")


async def remember_reason(caller: Caller, task: Task | None) -> Done:
    """Keeps the reason of the caller's latest rejection in a task, for that task's room."""
    if not (task and (reason := await latest_reason(caller.workspace, task, caller.person))):
        raise Invalid("You have given no reason for a rejection here. Say “remember” and the line to keep.")
    line = drafted("", task.account, await scope_of(caller.workspace, task), task.id, caller.person, reason)
    async with caller.transaction() as tx:
        return await caller.done(tx, await keep(tx, line, caller.route))


@operation("POST", "/api/memory/{line}/share")
async def share_memory(caller: Caller, line: str) -> Done:
    """Make a line of yours that was kept in a private room apply in every room."""
    if not is_author(caller, found := await find(caller, line)):
        raise Forbidden(f"Only {found.author_name} can share that line.")
    async with caller.transaction() as tx:
        if not await memory.share(tx, found.id):
            raise Missing(f"Line {found.id} has just been forgotten.")
        await caller.audit(tx, "share", found.task, agent=found.agent, id=found.id)
        return await caller.done(tx, f"Line {found.id} now applies in every room.")


@operation("DELETE", "/api/memory/{line}")
async def forget(caller: Caller, line: str) -> Done:
    """Delete a remembered line."""
    found = await find(caller, line)
    async with caller.transaction() as tx:
        await remove(tx, caller, found)
        return await caller.done(tx, f"Line {found.id} is forgotten.")


async def scope(workspace: Workspace, account: str, room: str) -> str | None:
    """Finds the room to which a line said there is kept, or None for a public one."""
    try:
        directory = workspace.connections.get(account)
        return None if room and directory and await directory.is_public(room) else room
    except PlatformError:
        return room


async def scope_of(workspace: Workspace, task: Task) -> str | None:
    """Finds the scope of a task's thread. A subtask may know no room itself."""
    async with workspace.store.reading() as tx:
        home = await tasks.get(tx, task.home)
    return await scope(workspace, home.account, home.room)


async def latest_reason(workspace: Workspace, task: Task, person: Person) -> str:
    """Finds why this person last rejected a proposal of the task or its subtasks, if they said."""
    roles, given = workspace.roles, []
    async with workspace.store.reading() as tx:
        for each in await tasks.family(tx, await tasks.get(tx, task.home)):
            for card in (await Journal.open(tx, each)).record.cards.values():
                if isinstance(it := card.closed_by, Decided) and it.verdict == "reject" and it.reason:
                    given.append(it)
    theirs = [it for it in given if roles.identity(it.by) == roles.identity(person)]
    return max(theirs, key=lambda it: it.at).reason if theirs else ""


def drafted(seed: str, account: str, room: str | None, task: str | None, author: Person, line: str) -> Memory:
    if not 0 < len(line := " ".join(line.split())) <= LONGEST_LINE:
        raise Invalid(f"I keep lines of 1 to {LONGEST_LINE} characters. Nothing was kept.")
    platform, _, agent = account.partition("/")
    return Memory(tasks.short_id(seed), agent, line, author.account, author.name, task, platform, room, 0)


async def keep(tx: Transaction, line: Memory, route: str) -> str:
    """Stores a line, and returns what to tell its author."""
    if line.room == "":  # It would apply to everyone's tasks that have no room yet.
        raise Invalid("This task has no room yet, so nothing was kept. DM me “remember” and the line.")
    if len(await memory.applying_in(tx, line.agent, line.platform, line.room or "")) >= MOST_LINES:
        raise Invalid(
            f"I already keep {MOST_LINES} lines. Nothing was kept. DM me “memory”, and forget some first."
        )
    await memory.put(tx, replace(line, line=tx.store.secrets.hide(line.line), created_at=tx.now))
    await audit.log(tx, "remember", line.author, route, line.task, agent=line.agent, id=line.id)
    return f"Kept for {where(line.room)}. DM me “memory” to see or change it."


def where(room: str | None) -> str:
    return "every room" if room is None else "its own room only"


async def remove(tx: Transaction, caller: Caller, line: Memory) -> None:
    await memory.remove(tx, line.id)
    await caller.audit(tx, "forget", line.task, agent=line.agent, id=line.id)


async def find(access: Access, id: str) -> Memory:
    async with access.workspace.store.reading() as tx:
        line = await memory.get(tx, id)
    if not (line and await _can_see(access, line)):
        raise Missing(f"You can see no line {id}.")
    return line


def is_author(access: Access, line: Memory) -> bool:
    return access.workspace.roles.owner_of(line.author) == access.identity


async def _can_see(access: Access, line: Memory) -> bool:
    """Says who sees a line: its agent's members, or admins if that agent has left the config."""
    agent = access.workspace.config.agents.get(line.agent)
    account = tasks.account_name(line.platform, line.agent)
    if not (access.workspace.roles.is_member(agent, access.person) if agent else access.is_admin):
        return False
    return line.room is None or is_author(access, line) or await access.is_in(account, line.room)
