"""Names a task to an operation, and sums one up in an answer."""

from dataclasses import dataclass, fields
from typing import Annotated

from pydantic import Field

from storage.chat import State
from storage.tasks import Origin, Task

TaskId = Annotated[str, Field(description="A task's id, or the start of it.")]


@dataclass(frozen=True, slots=True)
class Summary:
    """Times are milliseconds since 1970. The cost is in millionths of a dollar, or null if not known."""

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

    @classmethod
    def of(cls, task: Task) -> "Summary":
        same = {field.name: getattr(task, field.name) for field in fields(cls) if field.name != "requester"}
        return cls(requester=task.requester.name, **same)
