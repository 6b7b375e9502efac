"""Schedules, watches and channel rules."""

from typing import Annotated

from pydantic import Field

from bot.operations.caller import Caller, Done
from bot.operations.operation import operation
from bot.operations.tasks import summary
from bot.operations.triggers import managing
from bot.operations.triggers.managing import Summary
from storage.chat import Json
from storage.triggers import Kind


@operation("GET", "/api/triggers")
async def list_triggers(caller: Caller, kind: Kind | None = None) -> list[Summary]:
    """List your schedules, watches and rules, and those that post in a room of yours."""
    return await managing.listed(caller, kind)


@operation("POST", "/api/triggers")
async def create_trigger(
    caller: Caller,
    kind: Kind,
    settings: Annotated[Json, Field(description="The keys of its table in the config file.")],
) -> Summary:
    """Make a schedule, a watch or a rule."""
    return await managing.create(caller, kind, settings, caller.route)


@operation("GET", "/api/triggers/{trigger}")
async def read_trigger(caller: Caller, trigger: str) -> Summary:
    """Read one, with its next times and its last run."""
    return await managing.get(caller, trigger)


@operation("GET", "/api/triggers/{trigger}/secret")
async def read_trigger_secret(caller: Caller, trigger: str) -> str:
    """Read what senders sign with, for a webhook watch that is not from the config file."""
    return await managing.secret(caller, trigger)


@operation("PUT", "/api/triggers/{trigger}/paused")
async def pause_trigger(caller: Caller, trigger: str, paused: bool) -> Done:
    """Pause one, or resume it."""
    await managing.change(caller, trigger, "pause" if paused else "resume", caller.route)
    return Done(f"{trigger} is {'paused' if paused else 'resumed'}.")


@operation("POST", "/api/triggers/{trigger}/runs")
async def run_trigger(caller: Caller, trigger: str) -> summary.Summary:
    """Run a schedule now."""
    return summary.Summary.of(await managing.run_now(caller, trigger, caller.route))


@operation("DELETE", "/api/triggers/{trigger}")
async def delete_trigger(caller: Caller, trigger: str) -> Done:
    """Delete one."""
    await managing.delete(caller, trigger, caller.route)
    return Done(f"{trigger} is deleted.")
