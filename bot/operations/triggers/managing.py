"""Lists, makes and changes schedules, watches and rules. Requests with the same `key` take effect once."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from adapters.errors import PlatformError
from bot.core.access import Access, still_a_member
from bot.core.config import times, trigger_checks
from bot.core.config.triggers import Definition, Schedule, Watch
from bot.core.refusals import Forbidden, Invalid, Missing, Refusal
from bot.core.workspace import Workspace
from bot.delivery.view.names import RoomNames
from bot.operations.caller import Caller, Done
from bot.operations.operation import operation
from bot.operations.tasks.summary import Summary as TaskSummary
from bot.operations.tasks.summary import summary_of
from bot.operations.triggers import definitions, firing, signing
from storage import tasks, triggers
from storage.chat import Json, Person, State
from storage.database import Transaction
from storage.tasks import account_name
from storage.triggers import Kind, Trigger

Action = Literal["pause", "resume", "run", "delete"]
MOST_PER_OWNER = 100


@dataclass(frozen=True, slots=True)
class Summary:
    """Its strings are plain text, and its times are milliseconds."""

    id: str
    kind: Kind
    agent: str
    owner: Person
    title: str
    prompt: str
    when: str
    """What sets it off, in words."""
    room: str
    """Such as "slack:#ops", or empty for the owner's DM."""
    time_zone: str
    next_times: tuple[int, ...]
    """Up to three. None for a watch or a rule, or while it is paused."""
    paused: str
    """Why it is paused, if it is."""
    configured: bool
    """It comes from the config file, and can be deleted only there."""
    address: str
    """Where a watch's webhooks are to be sent."""
    last_task: str | None
    last_state: State | None
    last_at: int | None
    failure: str
    """The latest, which may be older than the last task."""
    failed_at: int | None
    can_change: bool
    problem: str = ""
    """Why the config, as it is now, lets it start no task."""
    room_name: str = ""
    """`room` as people call it."""

    @property
    def next_in_words(self) -> list[str]:
        return [times.written(at, self.time_zone) for at in self.next_times]


@operation("GET", "/api/triggers")
async def list_triggers(caller: Caller, kind: Kind | None = None) -> list[Summary]:
    """List your schedules, watches and rules, and those that post in a room of yours."""
    async with caller.workspace.store.reading() as tx:
        found = [trigger for trigger in await triggers.select(tx) if kind in (None, trigger.kind)]
    return [await summary(caller, trigger) for trigger in found if await _can_see(caller, trigger)]


@operation("POST", "/api/triggers")
async def create_trigger(
    caller: Caller,
    kind: Kind,
    settings: Annotated[Json, Field(description="The keys of its table in the config file.")],
    *,
    key: str = "",
) -> Summary:
    """Make a schedule, a watch or a rule."""
    trigger = await draft(caller, kind, settings, key)
    async with caller.transaction() as tx:
        if not await triggers.get(tx, trigger.id):
            await keep(tx, caller, trigger)
    return await summary(caller, trigger)


@operation("GET", "/api/triggers/{trigger}")
async def read_trigger(caller: Caller, trigger: str) -> Summary:
    """Read one, with its next times and its last run."""
    return await summary(caller, await _find(caller, trigger))


@operation("GET", "/api/triggers/{trigger}/secret")
async def read_trigger_secret(caller: Caller, trigger: str) -> str:
    """Read what senders sign with, for a webhook watch that is not from the config file."""
    found = await _find(caller, trigger)
    if found.configured or found.settings.get("on") != "webhook":
        raise Invalid(f"{trigger} has no secret outside the config file.")
    if not _can_change(caller, found):
        raise Forbidden(f"Only {found.owner.name} or an admin can see its secret.")
    async with caller.workspace.store.reading() as tx:
        return await signing.secret_of(tx, caller.workspace, trigger)


@operation("PUT", "/api/triggers/{trigger}/paused")
async def pause_trigger(caller: Caller, trigger: str, paused: bool) -> Done:
    """Pause one, or resume it."""
    action: Action = "pause" if paused else "resume"
    async with _changing(caller, trigger, action) as (tx, found):
        if paused:
            await triggers.put(tx, replace(found, paused=f"{caller.person.name} paused it."))
        elif found.paused:  # Runs of a cron schedule that fell into the pause are not made up.
            due_at = definitions.next_run(found, tx.now) or found.due_at
            await triggers.put(tx, replace(found, paused="", due_at=due_at))
        return await _changed(tx, caller, found, action, f"{trigger} is {action}d.")


@operation("POST", "/api/triggers/{trigger}/runs")
async def run_trigger(caller: Caller, trigger: str, *, key: str = "") -> TaskSummary:
    """Run a schedule now."""
    workspace, key = caller.workspace, key or tasks.new_id()
    async with _changing(caller, trigger, "run") as (tx, found):
        if not await tasks.starting_with(tx, task := firing.task_id(workspace, found, key)):
            await triggers.put(tx, await firing.on_demand(tx, workspace, found, key))
            await _changed(tx, caller, found, "run", f"Started task {task}.")
        return await summary_of(tx, workspace, await tasks.get(tx, task))


@operation("DELETE", "/api/triggers/{trigger}")
async def delete_trigger(caller: Caller, trigger: str) -> Done:
    """Delete one."""
    async with _changing(caller, trigger, "delete") as (tx, found):
        await triggers.remove(tx, trigger)
        await signing.forget(tx, trigger)
        return await _changed(tx, caller, found, "delete", f"{trigger} is deleted.")


async def change(caller: Caller, id: str, action: Action, key: str) -> Done | TaskSummary:
    """Calls the operation that a word or a button names."""
    if action == "run":
        return await run_trigger(caller, id, key=key)
    if action == "delete":
        return await delete_trigger(caller, id)
    return await pause_trigger(caller, id, action == "pause")


async def draft(access: Access, kind: Kind, values: Mapping[str, object], seed: str = "") -> Trigger:
    """Checks a new trigger without storing it. A value that is empty or None is unset."""
    workspace, table = access.workspace, _validated(kind, values)
    await _require_member(access)
    if table.owner not in ("", access.identity) and not access.is_admin:
        raise Forbidden("Only an admin can make one for someone else.")
    if isinstance(table, Watch) and table.secret:
        raise Invalid("secret: leave it out, and one is made for you")
    for key, fix in trigger_checks.problems(workspace.config, table):
        raise Invalid(f"{key}: {fix}")
    owner = Access(workspace, definitions.named(table.owner)) if table.owner else access
    for _, entry in table.rooms:
        await _look_up(owner, table.agent, entry)
    async with workspace.store.reading() as tx:
        trigger = await definitions.drafted(tx, workspace, tasks.short_id(seed), kind, table, owner.person)
    if kind == "schedule" and not trigger.due_at:
        raise Invalid(f"at: that time has passed in {trigger.settings['time_zone']}; give a later one")
    firing.placed(workspace, trigger)
    return trigger


async def keep(tx: Transaction, caller: Caller, trigger: Trigger) -> None:
    """Store a draft. Single runs that are over make way once their owner has too many."""
    others = await triggers.select(tx, configured=0, owner=trigger.owner.account)
    if len(others) >= MOST_PER_OWNER:
        if not (over := [other for other in others if other.kind == "schedule" and not other.due_at]):
            raise Invalid(f"One person can have {MOST_PER_OWNER} schedules, watches and rules. Delete one.")
        await triggers.remove(tx, over[0].id)
    await triggers.put(tx, trigger)
    if trigger.settings.get("on") == "webhook":
        await signing.make(tx, caller.workspace, trigger.id)
    detail = {"id": trigger.id, "title": definitions.title(trigger)} | trigger.settings
    await caller.audit(tx, f"create {trigger.kind}", **detail)


@asynccontextmanager
async def _changing(caller: Caller, id: str, action: Action) -> AsyncIterator[tuple[Transaction, Trigger]]:
    """Checks that the caller can make a change, and opens their transaction with the trigger locked."""
    found = await changeable(caller, id, action)
    try:
        if action in ("run", "resume") and (why := await firing.obstacle(caller.workspace, found)):
            raise Refusal(why)
    except PlatformError as error:
        raise Refusal(f"Its room could not be checked. {error}") from None
    async with caller.transaction() as tx:
        if not (trigger := await triggers.take(tx, id)):
            raise Missing(f"{id} has just been deleted.")
        yield tx, trigger


async def _changed(tx: Transaction, caller: Caller, trigger: Trigger, action: Action, message: str) -> Done:
    await caller.audit(tx, f"{action} {trigger.kind}", id=trigger.id, title=definitions.title(trigger))
    return await caller.done(tx, message)


async def changeable(access: Access, id: str, action: Action) -> Trigger:
    trigger = await _find(access, id)
    await _require_member(access)
    if not _can_change(access, trigger):
        raise Forbidden(f"Only {trigger.owner.name} or an admin can {action} it.")
    if action == "delete" and trigger.configured:
        raise Refusal(f"{id} comes from the config file. Take it out there, or pause it.")
    return trigger


async def summary(access: Access, trigger: Trigger) -> Summary:
    workspace, table = access.workspace, definitions.table_of(trigger)
    async with workspace.store.reading() as tx:
        trigger = await firing.with_outcome(tx, trigger)
        last = await tasks.get(tx, trigger.last_task) if trigger.last_task else None
    coming: list[int] = []
    problem = next((f"{key}: {fix}" for key, fix in trigger_checks.problems(workspace.config, table)), "")
    if isinstance(table, Schedule) and trigger.due_at and not (trigger.paused or problem):
        later = times.following(table.when, table.time_zone, max(trigger.due_at, tx.now), 2)
        coming = [trigger.due_at, *later]
    return Summary(
        id=trigger.id,
        kind=trigger.kind,
        agent=table.agent,
        owner=trigger.owner,
        title=definitions.title(trigger),
        prompt=table.prompt,
        when=definitions.timing(trigger),
        room=table.room,
        time_zone=table.time_zone if isinstance(table, Schedule) else "UTC",
        next_times=tuple(coming),
        paused=trigger.paused,
        configured=trigger.configured,
        address=_address(access.workspace, trigger.id, table) if isinstance(table, Watch) else "",
        last_task=trigger.last_task,
        last_state=last.state if last else None,
        last_at=last.created_at if last else None,
        failure=trigger.failure,
        failed_at=trigger.failed_at,
        can_change=_can_change(access, trigger),
        problem=problem,
        room_name=await RoomNames(workspace.connections, workspace.roles).of_entry(table.agent, table.room),
    )


def _validated(kind: Kind, values: Mapping[str, object]) -> Definition:
    given = {key: value for key, value in values.items() if value not in ("", None)}
    try:
        return definitions.TABLES[kind].model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        key, text = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
        raise Invalid(f"{key}: {text}" if key else text) from None


async def _look_up(owner: Access, agent: str, entry: str) -> None:
    """Learn the id of a room, which its owner must be in."""
    workspace, (platform, _, reference) = owner.workspace, entry.partition(":")
    account, room = account_name(platform, agent), workspace.roles.rooms.get(entry)
    directory = workspace.connections.get(account)
    if not (room or directory):
        raise Invalid(f"{entry} cannot be looked up from here. Make this one in chat or in the console.")
    try:
        room = room or (await directory.room(reference) if directory else None)
    except PlatformError as error:
        raise Refusal(f"{entry} could not be looked up. {error}") from None
    if not room or (directory and not await owner.is_in(account, room)):
        raise Invalid(f"There is no room {entry} with both {owner.person.name} and {agent} in it.")
    await workspace.identities.learn({f"room {entry}": room})


async def _find(access: Access, id: str) -> Trigger:
    async with access.workspace.store.reading() as tx:
        trigger = await triggers.get(tx, id)
    if not (trigger and await _can_see(access, trigger)):
        raise Missing(f"You have no schedule, watch or rule {id}.")
    return trigger


async def _require_member(access: Access) -> None:
    person = access.person
    if person.standing != "member" or not await still_a_member(access.workspace, person):
        raise Forbidden("Only members can do that.")


def _can_change(access: Access, trigger: Trigger) -> bool:
    return access.is_admin or access.identity == access.workspace.roles.identity(trigger.owner)


async def _can_see(access: Access, trigger: Trigger) -> bool:
    table = definitions.table_of(trigger)
    account = account_name(table.room.partition(":")[0], table.agent)
    room = access.workspace.roles.rooms.get(table.room, "")
    return _can_change(access, trigger) or await access.is_in(account, room)


def _address(workspace: Workspace, id: str, watch: Watch) -> str:
    return f"{workspace.config.server.address}/hooks/{f'forges/{watch.forge}' if watch.forge else id}"
