"""Lets a model offer to make or change a schedule, watch or rule. A person confirms each call."""

import re
from typing import Any, Literal

from adapters import PLATFORMS
from bot.core.config.presets import On, PresetName
from bot.engine.agents.context import BotContext
from bot.operations.caller import Caller
from bot.operations.tools.personal import confirmed
from bot.operations.triggers import firing, managing, signing
from bot.operations.triggers.describing import DONE, described
from bot.operations.triggers.managing import Action, Summary
from skills.tool import ToolError, tool
from storage import tasks, triggers
from storage.parts import Preview
from storage.triggers import Kind, Trigger

_A_DATE = re.compile(r"\d{4}-\d\d-\d\d")

WHEN = "A schedule's `when` is cron, or YYYY-MM-DD HH:MM."


def _requester(context: BotContext) -> Caller:
    return Caller(context.workspace, context.task.requester, "tool")


def _confirmer(context: BotContext) -> Caller:
    return Caller(context.workspace, context.confirmer, "tool")


def _here(context: BotContext) -> str:
    return "" if context.task.direct else f"{context.task.platform}:{context.task.room}"


def _entry(context: BotContext, room: str) -> str:
    if room in ("here", "dm"):
        return _here(context) if room == "here" else ""
    named = room.startswith(tuple(f"{platform}:" for platform in PLATFORMS))
    return room if named else f"{context.task.platform}:{room}"


async def _draft(context: BotContext, room: str, **values: Any) -> Trigger:
    """Drafts a trigger from the arguments of `schedule` or `watch`."""
    kind: Kind = "schedule" if "when" in values else "rule" if values["on"] == "message" else "watch"
    if kind == "schedule":
        when = values.pop("when").strip()
        values["at" if _A_DATE.match(when) else "cron"] = when
        values["reads"] = [_entry(context, each) for each in values["reads"] or ()]
    elif kind == "rule":
        del values["on"]
    given = {key: value for key, value in values.items() if value}
    given |= {"agent": context.task.agent, "room": _entry(context, room)}
    return await managing.draft(_requester(context), kind, given, context.key)


def _card(context: BotContext, each: Summary) -> Preview:
    where = "this room" if each.room and each.room == _here(context) else each.room or "their DM"
    facts = [("When", each.when), ("For", f"{each.owner.name}, in {where}")]
    facts += [("Next", "; ".join(each.next_in_words))] if each.next_times else []
    return Preview(each.title, tuple(facts))


async def _preview(context: BotContext, **arguments: Any) -> Preview:
    return _card(context, await managing.summary(_requester(context), await _draft(context, **arguments)))


async def _was_made(context: BotContext, **arguments: Any) -> bool:
    async with context.store.reading() as tx:
        return bool(await triggers.get(tx, tasks.short_id(context.key)))


async def _make(context: BotContext, **arguments: Any) -> str:
    workspace, trigger = context.workspace, await _draft(context, **arguments)
    made, signed = await managing.summary(_requester(context), trigger), arguments.get("on") == "webhook"
    async with context.store.transaction() as tx:
        await managing.keep(tx, _confirmer(context), trigger)
        if signed:
            secret = await signing.secret_of(tx, workspace, trigger.id)
            text = f"Send webhooks for `{trigger.id}` to `{made.address}`, signed with `{secret}`."
            await firing.tell_owner(tx, workspace, trigger, "secret", text)
    return f"Made.{' Its secret went to the requester by DM.' * signed}\n{described(made)}"


@confirmed("Make a schedule", preview=_preview, check=_was_made, hint=WHEN)
async def schedule(
    context: BotContext,
    prompt: str,
    when: str,
    room: str = "here",
    time_zone: str = "",
    preset: PresetName | None = None,
    reads: list[str] | None = None,
    reminder: bool = False,
) -> str:
    """Have yourself asked `prompt` later, once or every day or week. `when` is a five-field cron line, or
    "YYYY-MM-DD HH:MM" for one run, by default in the requester's time zone. `room` is "here", "dm" or a
    room's name. A `preset` brings its own prompt and time, so both may be empty. `reads` names other rooms
    for the runs to read. Set `reminder` if every run must say something; otherwise one with nothing to
    report posts nothing."""
    timing = {"when": when, "time_zone": time_zone}
    return await _make(
        context, prompt=prompt, room=room, preset=preset, reads=reads, reminder=reminder, **timing
    )


@confirmed("Make a watch", preview=_preview, check=_was_made)
async def watch(
    context: BotContext,
    on: Literal[On, "message"],
    prompt: str = "",
    room: str = "here",
    forge: str = "",
    repos: list[str] | None = None,
    branches: list[str] | None = None,
    contains: list[str] | None = None,
    files: list[str] | None = None,
    bots: bool = False,
) -> str:
    """Start a task on each event. On a forge, with a ready-made prompt: failed `ci`, a `push` (drafts docs),
    an issue `assigned` to you, a `mention` of you. `webhook`: any signed JSON, whose values `prompt` can
    name as {a.b}. `message`: a channel rule for messages in `room` that hold one of `contains` or carry
    `files` such as "*.pdf". `room` is "here", "dm" or a room's name."""
    filters = {"repos": repos, "branches": branches, "contains": contains, "files": files, "bots": bots}
    return await _make(context, on=on, prompt=prompt, room=room, forge=forge, **filters)


async def _showable(context: BotContext) -> list[Summary]:
    """Lists the requester's triggers, or in a room only those that post there."""
    task, ids = context.task, context.workspace.identities.ids
    found = await managing.list_triggers(_requester(context))
    return [each for each in found if task.direct or ids.get(f"room {each.room}") == task.room]


@tool("read", "Look at the schedules", listed=False)
async def schedules(context: BotContext) -> str:
    """List schedules, watches and channel rules, with their ids. Outside a DM, only this room's."""
    return "\n\n".join(map(described, await _showable(context))) or "[There are none here.]"


async def _change_preview(context: BotContext, id: str, action: Action) -> Preview:
    if not (found := next((each for each in await _showable(context) if each.id == id), None)):
        raise ToolError("That is not one of those that the schedules tool lists.")
    await managing.changeable(_requester(context), id, action)
    return Preview(found.title, _card(context, found).facts[:2])


async def _was_changed(context: BotContext, id: str, action: Action) -> bool:
    async with context.store.reading() as tx:
        if not (trigger := await triggers.get(tx, id)):
            return action == "delete"
        if action == "run":
            started = firing.task_id(context.workspace, trigger, context.key)
            return bool(await tasks.starting_with(tx, started))
    return action == ("pause" if trigger.paused else "resume")


@confirmed("Change {id}: {action}", preview=_change_preview, check=_was_changed)
async def set_schedule(context: BotContext, id: str, action: Action) -> str:
    """Pause, resume, run now or delete a schedule, watch or channel rule. To edit one, make it anew."""
    await managing.change(_confirmer(context), id, action, context.key)
    return DONE[action]


TOOLS = (schedule, watch, schedules, set_schedule)
