"""`threadwork schedule`, `watch` and `rule`. Their options are the keys of the config's tables."""

from typing import Annotated

from cyclopts import App, Parameter

from bot.core.config.presets import On, PresetName
from bot.operations.triggers import managing
from bot.operations.triggers.managing import Summary
from bot.surfaces.cli.agent import Handle
from bot.surfaces.cli.client import HERE, Where, ask, do
from bot.surfaces.cli.printing import AsJson, dump, say, table, when
from storage.triggers import Kind

Id = Annotated[str, Parameter(help="Its id, from `list`.")]
Prompt = Annotated[str, Parameter(help="What the agent is asked each time.")]
Owner = Annotated[str, Parameter(name="--for", help="Whose it is: a name under `[people]`.")]
Room = Annotated[str, Parameter(help="Where its tasks appear, as `slack:#ops`. By default, the owner's DM.")]
Only = Annotated[dict[str, str] | None, Parameter(help="A value that a webhook's body must hold, as JSON.")]
Several = list[str] | None


async def view(id: Id, /, *, json: AsJson = False, where: Where = HERE) -> None:
    """Show one, with its next times and its last run."""
    _show(await ask(where, managing.read_trigger, id), json)


async def pause(id: Id, /, *, where: Where = HERE) -> None:
    """Have it start nothing until it is resumed."""
    await do(where, managing.pause_trigger, id, True)


async def resume(id: Id, /, *, where: Where = HERE) -> None:
    """Have it start tasks again."""
    await do(where, managing.pause_trigger, id, False)


async def delete(id: Id, /, *, where: Where = HERE) -> None:
    """Delete one."""
    await do(where, managing.delete_trigger, id)


def _commands(kind: Kind) -> App:
    async def list_(*, json: AsJson = False, where: Where = HERE) -> None:
        """List them."""
        table(
            await ask(where, managing.list_triggers, kind),
            json,
            f"There is no {kind} yet.",
            id=lambda it: it.id,
            agent=lambda it: it.agent,
            owner=lambda it: it.owner.name,
            when=lambda it: it.when + " (paused)" * bool(it.paused),
            what=lambda it: it.title,
        )

    app = App(name=kind)
    for command in (list_, view, pause, resume, delete):
        app.command(command)
    return app


schedule, watch, rule = _commands("schedule"), _commands("watch"), _commands("rule")


@schedule.command(name="create")
async def create_schedule(
    agent: Handle,
    prompt: Prompt = "",
    *,
    cron: Annotated[str, Parameter(help="Minute, hour, day, month and weekday, as `0 9 * * 1-5`.")] = "",
    at: Annotated[str, Parameter(help="For a single run, as `2030-03-01 09:00`.")] = "",
    time_zone: Annotated[str, Parameter(help="By default the owner's own, or else UTC.")] = "",
    preset: Annotated[PresetName | None, Parameter(help="A ready-made request.")] = None,
    reads: Annotated[Several, Parameter(help="A further room that its tasks may read.")] = None,
    reminder: Annotated[bool, Parameter(help="Every run must say something.")] = False,
    room: Room = "",
    owner: Owner = "",
    json: AsJson = False,
    where: Where = HERE,
) -> None:
    """Make a schedule, and show its next three times."""
    common = {"agent": agent, "prompt": prompt, "room": room, "owner": owner}
    own = {
        "cron": cron,
        "at": at,
        "time_zone": time_zone,
        "preset": preset,
        "reads": reads,
        "reminder": reminder,
    }
    _show(await ask(where, managing.create_trigger, "schedule", common | own), json)


@schedule.command
async def run(id: Id, /, *, where: Where = HERE) -> None:
    """Run a schedule now, and print its task's id."""
    say((await ask(where, managing.run_trigger, id)).id)


@watch.command(name="create")
async def create_watch(
    agent: Handle,
    prompt: Prompt = "",
    *,
    on: Annotated[On, Parameter(help="What sets it off.")],
    forge: Annotated[str, Parameter(help="A name under `[forges]`. By default, the agent's only one.")] = "",
    repo: Annotated[Several, Parameter(help="Only this repository. It may hold `*`.")] = None,
    branch: Annotated[Several, Parameter(help="Only this branch.")] = None,
    only: Only = None,
    signature_header: Annotated[str, Parameter(help="The header that holds a webhook's signature.")] = "",
    room: Room = "",
    owner: Owner = "",
    json: AsJson = False,
    where: Where = HERE,
) -> None:
    """Make a watch, and show the address for its webhooks."""
    common = {"agent": agent, "prompt": prompt, "room": room, "owner": owner}
    own = {"on": on, "forge": forge, "repos": repo, "branches": branch}
    generic = {"only": only, "signature_header": signature_header}
    _show(await ask(where, managing.create_trigger, "watch", {**common, **own, **generic}), json)


@watch.command
async def secret(id: Id, /, *, where: Where = HERE) -> None:
    """Print what senders sign a webhook with."""
    say(await ask(where, managing.read_trigger_secret, id))


@rule.command(name="create")
async def create_rule(
    agent: Handle,
    prompt: Prompt,
    *,
    room: Annotated[str, Parameter(help="The room to listen in, as `slack:#support`.")],
    contains: Annotated[Several, Parameter(help="Text that a message must hold. Any one will do.")] = None,
    file: Annotated[Several, Parameter(help="A file that a message must carry, as `*.pdf`.")] = None,
    bots: Annotated[bool, Parameter(help="Count messages from other bots and webhooks too.")] = False,
    owner: Owner = "",
    json: AsJson = False,
    where: Where = HERE,
) -> None:
    """Make a channel rule."""
    common = {"agent": agent, "prompt": prompt, "room": room, "owner": owner}
    own = {"contains": contains, "files": file, "bots": bots}
    _show(await ask(where, managing.create_trigger, "rule", {**common, **own}), json)


def _show(it: Summary, json: bool) -> None:
    if json:
        return dump(it)
    facts = {
        it.kind.capitalize(): it.id,
        "What": it.title,
        "When": it.when,
        "Next": "; ".join(it.next_in_words),
        "Agent": it.agent,
        "Owner": it.owner.name,
        "Room": it.room,
        "Address": it.address,
        "Paused": it.paused,
        "Last run": it.last_task and f"task {it.last_task[:8]}, {when(it.last_at)}, {it.last_state}",
        "Failure": it.failure and f"{when(it.failed_at)}, {it.failure}",
    }
    say("\n".join(f"{label:<10}{' '.join(value.split())}" for label, value in facts.items() if value))
