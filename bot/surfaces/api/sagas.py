"""Groups of related tasks. Each goes by its own id or that of any task in it."""

from dataclasses import dataclass

from bot.operations import sagas
from bot.operations.caller import Caller, Done
from bot.operations.operation import Limit, operation
from bot.operations.tasks.summary import Summary, TaskId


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

    @classmethod
    def of(cls, it: sagas.Saga) -> "Saga":
        tasks = [Summary.of(task) for task in it.tasks]
        return cls(it.id, it.name, tasks, it.hidden, it.cost, it.tokens, it.worked, it.approvals)


@operation("GET", "/api/sagas")
async def list_sagas(caller: Caller, limit: Limit = 20) -> list[Saga]:
    """List the sagas that have a name or more than one task, latest first."""
    return [Saga.of(saga) for saga in await sagas.listed(caller, limit)]


@operation("GET", "/api/sagas/{saga}")
async def read_saga(caller: Caller, saga: str) -> Saga:
    """Read a saga's tasks and totals."""
    return Saga.of(await sagas.get(caller, saga))


@operation("PUT", "/api/sagas/{saga}/name")
async def rename_saga(caller: Caller, saga: str, name: str) -> Done:
    """Give a saga a name."""
    await sagas.rename(caller, found := await sagas.get(caller, saga), name, caller.route)
    return Done(f"Saga {found.id} is renamed.")


@operation("POST", "/api/sagas/{saga}/merge")
async def merge_sagas(caller: Caller, saga: str, into: str) -> Done:
    """Move all of a saga's tasks into another."""
    await sagas.merge(
        caller, await sagas.get(caller, saga), kept := await sagas.get(caller, into), caller.route
    )
    return Done(f"Merged into saga {kept.id}.")


@operation("POST", "/api/sagas/{saga}/tasks")
async def attach_task(caller: Caller, saga: str, task: TaskId) -> Done:
    """Move a task and its subtasks into a saga."""
    await sagas.attach(caller, await caller.task(task), found := await sagas.get(caller, saga), caller.route)
    return Done(f"Attached to saga {found.id}.")
