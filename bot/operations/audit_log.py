"""Reads the audit log for an admin."""

from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field

from bot.core.refusals import Refusal
from bot.operations.caller import Caller
from bot.operations.operation import Limit, Number, operation
from storage import audit
from storage.chat import Json

Actor = Annotated[str, Field(description="An account such as `slack:U123`. Those linked to it count too.")]


@dataclass(frozen=True, slots=True)
class Event:
    """The detail is null where it belongs to a task that you cannot open."""

    at: int
    action: str
    actor: str
    route: str
    task: str | None
    detail: Json | None


@operation("GET", "/api/audit")
async def read_audit(
    caller: Caller,
    limit: Limit = 50,
    before: Number | None = None,
    action: str = "",
    actor: Actor = "",
    task: str = "",
) -> list[Event]:
    """Read the audit log, newest first, from `before` a time. For admins."""
    caller.must_be_admin("read the audit log")
    roles = caller.workspace.roles
    linked = roles.accounts(roles.owner_of(actor)) if ":" in actor else {}
    actors = [actor, *map(":".join, linked.items())] if actor else []
    async with caller.workspace.store.reading() as tx:
        rows = await audit.entries(tx, limit, before, action=action, actors=actors, task=task)
    closed = set()
    for id in {row["task"] for row in rows if row["task"]}:
        try:
            await caller.task(id)
        except Refusal:
            closed.add(id)
    return [replace(Event(**row), detail=None) if row["task"] in closed else Event(**row) for row in rows]
