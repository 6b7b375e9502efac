"""Names a task to an operation, and sums one up in an answer."""

from dataclasses import dataclass, fields
from typing import Annotated

from pydantic import Field

from bot.core.workspace import Workspace
from bot.delivery.view.states import Halt, halts_of
from storage.chat import State
from storage.database import Transaction
from storage.tasks import Origin, Task

TaskId = Annotated[str, Field(description="A task's id, or the start of it.")]


@dataclass(frozen=True, slots=True)
class Summary:
    """Times are milliseconds since 1970. The cost is in millionths of a dollar, or null if not known.

    `halted` says why a task that is working does nothing: its agent is paused, or gone from the config.
    """

    id: str
    agent: str
    state: State
    title: str
    origin: Origin
    requester: str
    parent: str | None
    saga: str
    cost: int | None
    created_at: int
    updated_at: int
    halted: Halt | None = None
    waits_for: str | None = None
    waits_until: int | None = None


async def summary_of(tx: Transaction, workspace: Workspace, task: Task) -> Summary:
    copied = {field.name for field in fields(Summary)} - {"requester", "halted"}
    halt = (await halts_of(tx, workspace.config))(task.agent) if task.state == "working" else None
    same = {name: getattr(task, name) for name in copied}
    return Summary(requester=task.requester.name, halted=halt, **same)
