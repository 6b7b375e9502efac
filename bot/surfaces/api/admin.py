"""Stored keys and the audit log, for admins."""

from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field

from bot.core import keys
from bot.core.refusals import Refusal
from bot.operations.caller import Caller, Done
from bot.operations.operation import Limit, Number, operation
from storage import audit
from storage.chat import Json, Person

Actor = Annotated[str, Field(description="An account such as `slack:U123`. Those linked to it count too.")]


@dataclass(frozen=True, slots=True)
class Key:
    """One that was stored under another master key is not in use."""

    model: str
    ending: str
    in_use: bool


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
        stored, endings = await keys.stored(tx), await keys.listed(tx)
    loaded = caller.workspace.loaded
    return [Key(model, endings[model], bool(keys.unsealed(loaded, it))) for model, it in stored.items()]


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
    roles, (platform, _, id) = caller.workspace.roles, actor.partition(":")
    linked = roles.accounts(roles.identity(Person(platform, id, ""))) if id else {}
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
