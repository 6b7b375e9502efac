"""Lists, names and regroups sagas. Each goes by its own id or that of any task in it.

A task starts as a saga of its own, and its subtasks, branches and handoffs join it.
"""

from dataclasses import dataclass

from bot.core.refusals import Forbidden, Invalid, Missing, Refusal
from bot.core.workspace import Workspace
from bot.operations.caller import Caller, Done
from bot.operations.operation import Limit, Number, operation
from bot.operations.tasks.summary import Summary, TaskId, summary_of
from storage import listings, notes, sagas, tasks
from storage import steps as s
from storage.journal import Journal
from storage.tasks import Task

LONGEST_NAME = 100


@dataclass(frozen=True, slots=True)
class Contents:
    """Holds the tasks of a saga that one person can open, and counts the others."""

    id: str
    name: str
    tasks: list[Task]
    hidden: int


@dataclass(frozen=True, slots=True)
class Saga:
    """The totals are those of the tasks that you can open. `hidden` counts the others."""

    id: str
    name: str
    tasks: list[Summary]
    hidden: int
    cost: int | None
    tokens: int
    worked: int
    approvals: int


@operation("GET", "/api/sagas")
async def list_sagas(caller: Caller, limit: Limit = 20, offset: Number = 0) -> list[Saga]:
    """List the sagas that have a name or more than one task, latest first."""
    return [await totals(caller.workspace, each) for each in await latest(caller, limit, offset)]


@operation("GET", "/api/sagas/{saga}")
async def read_saga(caller: Caller, saga: str) -> Saga:
    """Read a saga's tasks and totals."""
    return await totals(caller.workspace, await find(caller, saga))


@operation("PUT", "/api/sagas/{saga}/name")
async def rename_saga(caller: Caller, saga: str, name: str) -> Done:
    """Give a saga a name."""
    found = await find(caller, saga)
    if not 0 < len(name := " ".join(name.split())) <= LONGEST_NAME:
        raise Invalid(f"Give a name of at most {LONGEST_NAME} characters.")
    async with caller.transaction() as tx:
        await notes.write(tx, "sagas", {found.id: tx.store.secrets.hide(name)})
        await caller.audit(tx, "rename saga", found.id)
        return await caller.done(tx, f"Saga {found.id} is renamed.")


@operation("POST", "/api/sagas/{saga}/merge")
async def merge_sagas(caller: Caller, saga: str, into: str) -> Done:
    """Move all of a saga's tasks into another."""
    old, new = await find(caller, saga), await find(caller, into)
    if old.id == new.id:
        raise Invalid("Those are the same saga.")
    if old.hidden:
        raise Forbidden("That saga has tasks that you cannot open. Attach yours one by one.")
    async with caller.transaction() as tx:
        await sagas.move(tx, old.tasks, new.id)
        await notes.remove(tx, "sagas", old.id)
        await caller.audit(tx, "merge sagas", old.id, into=new.id)
        return await caller.done(tx, f"Merged into saga {new.id}.")


@operation("POST", "/api/sagas/{saga}/tasks")
async def attach_task(caller: Caller, saga: str, task: TaskId, *, from_any_saga: bool = True) -> Done:
    """Move a task and its subtasks into a saga."""
    moved = await caller.task(task)
    old, new = await find(caller, moved.saga), await find(caller, saga)
    has_others = old.hidden or any(other.home != moved.home for other in old.tasks)
    async with caller.transaction() as tx:
        if not from_any_saga and old.id != new.id and (has_others or old.id in await notes.read(tx, "sagas")):
            raise Refusal(f"That task is in the saga “{old.name}”. Choose to move it, or merge the two.")
        await sagas.move(tx, await tasks.family(tx, await tasks.home_of(tx, moved)), new.id)
        await caller.audit(tx, "attach to saga", moved.id, saga=new.id)
        return await caller.done(tx, f"Attached to saga {new.id}.")


async def latest(caller: Caller, limit: int, offset: int = 0) -> list[Contents]:
    """Lists a page of the sagas in which the caller can open a task."""
    audience = await caller.audience()
    async with caller.workspace.store.reading() as tx:
        ids = await sagas.latest(tx, audience, limit, offset)
    return [found for id in ids if (found := await _contents(caller, id))]


async def find(caller: Caller, id: str) -> Contents:
    """Finds a saga by its own id or that of any task in it, or the start of either."""
    async with caller.workspace.store.reading() as tx:
        found = await tasks.starting_with(tx, id)
    for candidate in (id, *(task.saga for task in found if len(found) == 1)):
        if saga := await _contents(caller, candidate):
            return saga
    raise Missing(f"You can see no saga {id}.")


async def totals(workspace: Workspace, saga: Contents) -> Saga:
    tokens = worked = approvals = 0
    listed = []
    for task in saga.tasks:
        async with workspace.store.reading() as tx:
            listed.append(await summary_of(tx, workspace, task))
            record = (await Journal.of(tx, task.id)).record
        tokens, worked = tokens + record.tokens, worked + record.worked
        decisions = (step for step in record.steps[record.own_from :] if isinstance(step, s.Decided))
        approvals += sum(step.verdict in ("approve", "allow") and step.final for step in decisions)
    cost = listings.total_cost(saga.tasks)
    return Saga(saga.id, saga.name, listed, saga.hidden, cost, tokens, worked, approvals)


async def _contents(caller: Caller, id: str) -> Contents | None:
    async with caller.workspace.store.reading() as tx:
        members = await tasks.as_shown(tx, await sagas.tasks_in(tx, id))
        name = (await notes.read(tx, "sagas")).get(id)
    visible = [task for task in members if await caller.can_open(task)]
    return Contents(id, name or visible[0].title, visible, len(members) - len(visible)) if visible else None
