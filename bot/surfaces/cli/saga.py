"""`threadwork saga`."""

from typing import Annotated

from cyclopts import App, Parameter

from bot.core.words import counted, dollars, duration
from bot.operations import sagas
from bot.surfaces.cli.client import HERE, Where, ask, do
from bot.surfaces.cli.printing import AsJson, dump, say, table
from bot.surfaces.cli.task import Id, summaries

app = App(name="saga")

Limit = Annotated[int, Parameter(help="How many, up to 500.", show_default=True)]
SagaId = Annotated[str, Parameter(help="A saga's id, or that of any task in it.")]


@app.command(name="list")
async def list_(*, limit: Limit = 50, json: AsJson = False, where: Where = HERE) -> None:
    """List the sagas that have a name or more than one task."""
    table(
        await ask(where, sagas.list_sagas, limit),
        json,
        "No sagas.",
        id=lambda saga: saga.id[:8],
        tasks=lambda saga: len(saga.tasks),
        cost=lambda saga: dollars(saga.cost),
        name=lambda saga: saga.name,
    )


@app.command
async def view(id: SagaId, /, *, json: AsJson = False, where: Where = HERE) -> None:
    """Show a saga's totals and tasks."""
    saga = await ask(where, sagas.read_saga, id)
    if json:
        return dump(saga)
    totals = [counted(saga.tokens, "token"), duration(saga.worked), counted(saga.approvals, "approval")]
    totals += [f"{counted(saga.hidden, 'task')} that you cannot open"] if saga.hidden else []
    say(f"{saga.name}\nCost {' · '.join([dollars(saga.cost), *totals])}\n")
    summaries(saga.tasks, False)


@app.command
async def rename(
    id: SagaId, /, *name: Annotated[str, Parameter(help="Its new name.")], where: Where = HERE
) -> None:
    """Give a saga a name."""
    await do(where, sagas.rename_saga, id, " ".join(name))


@app.command
async def merge(id: SagaId, into: SagaId, /, *, where: Where = HERE) -> None:
    """Move all of a saga's tasks into another."""
    await do(where, sagas.merge_sagas, id, into)


@app.command
async def attach(task: Id, saga: SagaId, /, *, where: Where = HERE) -> None:
    """Move a task and its subtasks into a saga."""
    await do(where, sagas.attach_task, saga, task)
