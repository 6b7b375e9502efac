"""Sagas group related tasks. A task starts as its own, and its children, branches and handoffs join it."""

from dataclasses import dataclass

from bot.core.access import Access
from bot.core.refusals import Forbidden, Invalid, Missing, Refusal
from storage import audit, listings, notes, tasks
from storage import steps as s
from storage.database import Transaction
from storage.journal import Journal
from storage.tasks import Task

LONGEST_NAME = 100


@dataclass(frozen=True, slots=True)
class Saga:
    """As one person sees it: the totals are those of the tasks that they can open."""

    id: str
    name: str
    tasks: list[Task]
    hidden: int
    cost: int | None
    tokens: int
    worked: int
    """Milliseconds in models and tools."""
    approvals: int


async def listed(access: Access, limit: int = 50) -> list[Saga]:
    """Those with more than one task, or a name, latest first."""
    async with access.workspace.store.reading() as tx:
        rows = await tx.run(
            """SELECT saga FROM tasks WHERE workspace = :workspace AND saga <> id
               GROUP BY saga ORDER BY max(created_at) DESC LIMIT :limit""",
            limit=limit,
        )
        ids = dict.fromkeys([*(row["saga"] for row in rows), *await notes.read(tx, "sagas")])
    return [saga for id in ids if (saga := await _seen(access, id))]


async def get(access: Access, id: str) -> Saga:
    """By its own id or that of any task in it, or the start of either."""
    async with access.workspace.store.reading() as tx:
        found = await tasks.starting_with(tx, id)
    for candidate in (id, *(task.saga for task in found if len(found) == 1)):
        if saga := await _seen(access, candidate):
            return saga
    raise Missing(f"You can see no saga {id}.")


async def rename(access: Access, saga: Saga, name: str, route: str) -> None:
    if not 0 < len(name := " ".join(name.split())) <= LONGEST_NAME:
        raise Invalid(f"Give a name of at most {LONGEST_NAME} characters.")
    async with access.workspace.store.transaction() as tx:
        await notes.write(tx, "sagas", {saga.id: tx.store.secrets.hide(name)})
        await audit.log(tx, "rename saga", access.person.account, route, saga.id)


async def merge(access: Access, saga: Saga, into: Saga, route: str) -> None:
    if saga.id == into.id:
        raise Invalid("Those are the same saga.")
    if saga.hidden:
        raise Forbidden("That saga has tasks that you cannot open. Attach yours one by one.")
    async with access.workspace.store.transaction() as tx:
        await _move(tx, saga.tasks, into.id)
        await notes.remove(tx, "sagas", saga.id)
        await audit.log(tx, "merge sagas", access.person.account, route, saga.id, into=into.id)


async def attach(access: Access, task: Task, saga: Saga, route: str, *, move: bool = True) -> None:
    """Without `move`, a task is not taken from a saga that has a name or other tasks."""
    old = await get(access, task.saga)
    has_others = old.hidden or any(other.home != task.home for other in old.tasks)
    async with access.workspace.store.transaction() as tx:
        if not move and old.id != saga.id and (has_others or old.id in await notes.read(tx, "sagas")):
            raise Refusal(f"That task is in the saga “{old.name}”. Choose to move it, or merge the two.")
        await _move(tx, await tasks.family(tx, await tasks.home_of(tx, task)), saga.id)
        await audit.log(tx, "attach to saga", access.person.account, route, task.id, saga=saga.id)


async def _move(tx: Transaction, moved: list[Task], saga: str) -> None:
    await tx.run_each(
        "UPDATE tasks SET saga = :saga WHERE id = :id", ({"id": t.id, "saga": saga} for t in moved)
    )


async def _seen(access: Access, id: str) -> Saga | None:
    store = access.workspace.store
    async with store.reading() as tx:
        members = await tasks.select(tx, "id = :id AND saga = :id", id=id)
        members += await tasks.select(tx, "saga = :id AND saga <> id ORDER BY created_at", id=id)
        members = await tasks.as_shown(tx, members)
        name = (await notes.read(tx, "sagas")).get(id)
    if not (visible := [task for task in members if await access.can_open(task)]):
        return None
    tokens = worked = approvals = 0
    for task in visible:
        async with store.reading() as tx:
            record = (await Journal.open(tx, await tasks.get(tx, task.id))).record
        tokens, worked = tokens + record.tokens, worked + record.worked
        approvals += sum(
            isinstance(step, s.Decided) and step.verdict == "approve" and step.final
            for step in record.steps[record.own_from :]
        )
    cost, hidden = listings.total_cost(visible), len(members) - len(visible)
    return Saga(id, name or visible[0].title, visible, hidden, cost, tokens, worked, approvals)
