"""Stored keys and the audit log, for admins."""

from dataclasses import dataclass, replace

from bot import keys
from bot.api.operation import Caller, Done, Limit, Number, operation
from bot.refusals import Refusal
from gate import audit
from storage.chat import Json


@dataclass(frozen=True, slots=True)
class Key:
    model: str
    ending: str


@dataclass(frozen=True, slots=True)
class Event:
    """The detail is null where it belongs to a task that you cannot open."""

    at: int
    action: str
    actor: str
    route: str
    task: str | None
    detail: Json | None


@operation("GET", "/api/keys")
async def list_keys(caller: Caller) -> list[Key]:
    """List the stored keys by their last four characters. For admins."""
    caller.must_be_admin("see keys")
    async with caller.workspace.store.reading() as tx:
        return [Key(*pair) for pair in (await keys.listed(tx)).items()]


@operation("PUT", "/api/keys/{model}")
async def set_key(caller: Caller, model: str, key: str) -> Done:
    """Store the workspace's own key for a name under `[models]`. For admins."""
    caller.must_be_admin("set keys")
    async with caller.workspace.store.transaction() as tx:
        await keys.put(tx, caller.workspace.loaded, model, key, caller.person, caller.route)
    return Done(f"Stored the key for {model}.")


@operation("DELETE", "/api/keys/{model}")
async def remove_key(caller: Caller, model: str) -> Done:
    """Remove a stored key, so that the one in the config is used again. For admins."""
    caller.must_be_admin("remove keys")
    async with caller.workspace.store.transaction() as tx:
        await keys.remove(tx, model, caller.person, caller.route)
    return Done(f"Removed the key for {model}.")


@operation("GET", "/api/audit")
async def read_audit(caller: Caller, limit: Limit = 50, before: Number | None = None) -> list[Event]:
    """Read the audit log, newest first, from `before` a time. For admins."""
    caller.must_be_admin("read the audit log")
    async with caller.workspace.store.reading() as tx:
        rows = await audit.entries(tx, limit, before)
    closed = set()
    for task in {row["task"] for row in rows if row["task"]}:
        try:
            await caller.task(task)
        except Refusal:
            closed.add(task)
    return [replace(Event(**row), detail=None) if row["task"] in closed else Event(**row) for row in rows]
