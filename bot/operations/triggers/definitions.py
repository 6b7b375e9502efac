"""Turns a table of settings into a stored trigger, back again, and into words."""

from dataclasses import replace

from bot.core import personal_settings as personal
from bot.core.config import times, trigger_checks
from bot.core.config.triggers import Definition, Rule, Schedule, Watch
from bot.core.words import one_line
from bot.core.workspace import Workspace
from storage import triggers
from storage.chat import Person
from storage.database import Transaction
from storage.triggers import Kind, Trigger

TABLES: dict[Kind, type[Definition]] = {"schedule": Schedule, "watch": Watch, "rule": Rule}
_EVENTS = {
    "ci": "When CI fails",
    "push": "On a push",
    "assigned": "When an issue is assigned to the agent",
    "mention": "When a collaborator mentions the agent",
    "webhook": "On a signed webhook",
}


def table_of(trigger: Trigger) -> Definition:
    return TABLES[trigger.kind].model_validate(trigger.settings)


def named(name: str) -> Person:
    """Gives the person behind a name under `[people]`."""
    return Person("console", name, name.capitalize())


async def drafted(
    tx: Transaction,
    workspace: Workspace,
    id: str,
    kind: Kind,
    table: Definition,
    owner: Person,
    *,
    configured: bool = False,
) -> Trigger:
    """Makes a trigger from a table, filling in what that leaves open, without storing it."""
    settings = table.model_dump(mode="json", exclude_defaults=True, exclude={"secret"})
    if isinstance(table, Schedule) and not table.time_zone:
        # The config file is read at each start, and its schedules must not move when their owner travels.
        own = await (personal.of if configured else personal.in_effect)(tx, workspace.roles.identity(owner))
        settings["time_zone"] = own.get("time zone", "UTC")
    if isinstance(table, Watch):
        settings["forge"] = trigger_checks.forge_of(workspace.config, table)
    trigger = Trigger(id, kind, owner, triggers.without_secrets(tx, settings), created_at=tx.now)
    return replace(trigger, due_at=next_run(trigger, tx.now))


async def load_configured(workspace: Workspace) -> None:
    """Bring the rows in line with the config file. A run that was missed stays due."""
    async with workspace.store.transaction() as tx:
        before = {trigger.id: trigger for trigger in await triggers.take_all(tx, configured=1)}
        for kind, name, table in trigger_checks.configured(workspace.config):
            new = await drafted(tx, workspace, name, kind, table, named(table.owner), configured=True)
            if (old := before.pop(name, None)) and old.kind == kind:
                due_at = old.due_at if kind != "schedule" or timing(old) == timing(new) else new.due_at
                new = replace(old, owner=new.owner, settings=new.settings, due_at=due_at)
            await triggers.put(tx, replace(new, configured=True))
        for name in before:
            await triggers.remove(tx, name)


def next_run(trigger: Trigger, after: int) -> int | None:
    if not isinstance(table := table_of(trigger), Schedule):
        return None
    return next(iter(times.following(table.when, table.time_zone, after, 1)), None)


def title(trigger: Trigger) -> str:
    table = table_of(trigger)
    return table.ready_made.title if table.ready_made else one_line(table.prompt, 80)


def timing(trigger: Trigger) -> str:
    """Says in words what sets a trigger off."""
    table = table_of(trigger)
    if isinstance(table, Schedule):
        return times.explained(table.when, table.time_zone)
    if isinstance(table, Watch):
        lead = _EVENTS[table.on]
        parts = {"in": table.repos or [table.forge], "on": table.branches}
        parts["with"] = [f"{path} = {value}" for path, value in table.only.items()]
    else:
        assert isinstance(table, Rule)
        lead = "On a message from a member" + " or a bot" * table.bots
        parts = {"that holds": table.contains, "with a file": table.files}
    return " ".join([lead, *(f"{word} {', '.join(items)}" for word, items in parts.items() if any(items))])
