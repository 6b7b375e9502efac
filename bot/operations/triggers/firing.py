"""A trigger starts a task. What it did, or why it could not, is committed with the trigger's row."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import replace

from adapters.errors import Refused, Unavailable
from adapters.markdown import literal
from adapters.posts import Post
from bot.core.access import still_a_member
from bot.core.config import times, trigger_checks
from bot.core.config.triggers import Reacting, Schedule, Watch
from bot.core.refusals import Forbidden, Invalid, Refusal
from bot.core.silence import SILENCE
from bot.core.words import STATES, counted, one_line
from bot.core.workspace import Workspace
from bot.delivery.view.wanted import Wanted
from bot.engine.tasks import starting
from bot.operations.triggers import incidents, overflow
from bot.operations.triggers.definitions import next_run, table_of, title
from gate.roles import OPERATOR
from skills.folder import save
from storage import audit, held, notes, outbox, tasks, triggers, waits
from storage.database import Transaction
from storage.held import Event
from storage.journal import Journal
from storage.outbox import OutboxEntry
from storage.record import UNDER_WAY
from storage.steps import Said
from storage.tasks import Origin, Task, account_name
from storage.triggers import Trigger

SIGN_IN_SECONDS = 60
LATE = 5 * 60_000
RETRY = 60_000
ORIGINS: dict[str, Origin] = {"schedule": "schedule", "watch": "watch", "rule": "channel rule"}


async def signed_in(workspace: Workspace, trigger: Trigger) -> None:
    """Until its agent is, nobody can tell who the owner is or where to reach them."""
    handle = table_of(trigger).agent
    for platform in agent.platforms if (agent := workspace.config.agents.get(handle)) else ():
        try:
            async with asyncio.timeout(SIGN_IN_SECONDS):
                await workspace.connections.wait_for(account_name(platform, handle))
        except TimeoutError:
            raise Unavailable(f"{trigger.id} waits for {handle} to sign in on {platform}") from None


async def obstacle(workspace: Workspace, trigger: Trigger) -> str:
    """Why its owner can have no more tasks from it, if that is so. It asks the platforms."""
    table = table_of(trigger)
    if not await still_a_member(workspace, trigger.owner):
        return f"{trigger.owner.name} is no longer a member."
    platform = table.room.partition(":")[0]
    if table.room and f"room {table.room}" not in workspace.identities.ids:  # Another process looked it up.
        await workspace.identities.learn({})
    if not table.room or trigger.configured or trigger.owner.account == OPERATOR.account:
        return ""
    account, agent = account_name(platform, table.agent), workspace.config.agents.get(table.agent)
    if not (agent and (workspace.connections.signs_in or workspace.connections.get(account))):
        return ""  # A missing agent starts no task. In a command, the operator answers for the owner.
    unknown = f"I cannot tell whether {trigger.owner.name} is still in its room. Add me to it again."
    if platform not in ("console", *agent.platforms):
        return unknown
    if not (directory := workspace.connections.get(account)):
        raise Unavailable(f"{table.agent} is not signed in on {platform.capitalize()}.")
    try:
        members = await directory.members(workspace.roles.rooms[table.room])
    except Refused:
        return unknown
    id = workspace.roles.accounts(workspace.roles.identity(trigger.owner)).get(platform)
    return "" if id in members else f"{trigger.owner.name} is no longer in its room."


async def if_due(tx: Transaction, workspace: Workspace, id: str, obstacle: str) -> None:
    """Of all who call this for one due time, one acts."""
    trigger = await triggers.take(tx, id, paused="")
    if trigger and trigger.due_at is not None and trigger.due_at <= tx.now:
        act = _on_time if trigger.kind == "schedule" else _after_a_burst
        then = _suspended(tx, workspace, trigger, obstacle) if obstacle else act(tx, workspace, trigger)
        await triggers.put(tx, await then)


async def offer(tx: Transaction, workspace: Workspace, id: str, event: Event, obstacle: str) -> None:
    """Give a watch or rule an event that it wants."""
    if trigger := await triggers.take(tx, id, paused=""):
        if not await incidents.pass_on(tx, workspace, id, event, wakes=not obstacle):
            trigger = await (
                _holding(tx, trigger, event) if obstacle else _on_event(tx, workspace, trigger, event)
            )
        await triggers.put(tx, await _suspended(tx, workspace, trigger, obstacle) if obstacle else trigger)


async def resolve(tx: Transaction, workspace: Workspace, id: str, event: Event, obstacle: str) -> None:
    """End an incident that a watch knows of, although it is paused or this event would start no task."""
    if not (trigger := await triggers.take(tx, id)):
        return
    known = await incidents.pass_on(tx, workspace, id, event, wakes=not (obstacle or trigger.paused))
    if not known and any(earlier.incident == event.incident for earlier in await held.oldest(tx, id)):
        await held.add(tx, id, event)


async def on_demand(tx: Transaction, workspace: Workspace, trigger: Trigger, seed: str) -> Trigger:
    """A watch or rule takes whatever events it holds."""
    if trigger.kind != "schedule":
        return await _release(tx, workspace, trigger, seed, await held.oldest(tx, trigger.id), "Run by hand.")
    if last := await _unfinished(tx, trigger):
        state = STATES[last.state].lower()
        raise Refusal(f"Its last run, task {last.id}, has not ended ({state}). Finish or stop that first.")
    return await _start(tx, workspace, trigger, seed, (), "Run by hand.")


def task_id(workspace: Workspace, trigger: Trigger, seed: str) -> str:
    return tasks.new_id(f"{workspace.config.workspace} {trigger.id} {seed}")


def placed(workspace: Workspace, trigger: Trigger, source: str = "", name: str = "", id: str = "") -> Task:
    """Refuses if the config does not let the owner have this task."""
    table = table_of(trigger)
    for key, fix in trigger_checks.problems(workspace.config, table):
        raise Invalid(f"{key}: {fix}")
    assigned = isinstance(table, Watch) and table.on == "assigned"
    origin = "assigned issue" if assigned else ORIGINS[trigger.kind]
    room = table.room
    if (
        isinstance(table, Watch) and room and f"room {room}" not in workspace.identities.ids
    ):  # An event comes only once.
        room, source = "", f"{source} · I am in no room {literal(room)}, so it is here."
    task = starting.placed(workspace, table.agent, trigger.owner, origin, source, name, room=room, id=id)
    forge = workspace.config.forges.get(table.forge) if isinstance(table, Watch) else None
    if forge and not workspace.roles.permits(forge, task.requester, task.platform, task.room):
        raise Forbidden("That forge is only for certain people or rooms. Ask an admin.")
    return task


async def with_outcome(tx: Transaction, trigger: Trigger) -> Trigger:
    """With whatever has gone wrong in its last task as its latest failure."""
    if not trigger.last_task:
        return trigger
    task, root = await tasks.get(tx, trigger.last_task), await triggers.root_of(tx, trigger.last_task)
    if root and not task.thread and Wanted.decoded(root["wanted"]).keep == "always":
        problem = "could not be posted anywhere. Open it in the console"
    elif root and json.loads(root["sent"]).get("diverted"):
        problem = "could not be posted in its room, and went to the owner's DM"
    elif task.state in ("failed", "out_of_budget"):
        problem = "failed" if task.state == "failed" else "was out of budget"
    else:
        return trigger
    if (trigger.failed_at or 0) > task.updated_at and task.state not in UNDER_WAY:
        return trigger
    return replace(trigger, failure=f"Task {task.id} {problem}.", failed_at=task.updated_at)


async def tell_owner(
    tx: Transaction, workspace: Workspace, trigger: Trigger, key: str, text: str, about: Task | None = None
) -> None:
    """In the thread of `about`, or by DM. A later text with the same key replaces the earlier."""
    agent, owner = table_of(trigger).agent, trigger.owner
    key = f"t{task_id(workspace, trigger, key)}"
    wanted = Wanted(Post("notice", text=tx.store.secrets.hide(text))).encoded()
    if about and about.thread:
        await outbox.want(tx, OutboxEntry(key, about.account, wanted, about.room, thread=about.thread))
    elif agent in workspace.config.agents:
        platform, id = workspace.identities.reach(agent, workspace.roles.identity(owner), owner.platform)
        await outbox.want(tx, OutboxEntry(key, account_name(platform, agent), wanted, person=id))


async def _on_time(tx: Transaction, workspace: Workspace, trigger: Trigger) -> Trigger:
    """However many runs were missed, this is the only one made up for."""
    table, due_at = table_of(trigger), trigger.due_at or tx.now
    assert isinstance(table, Schedule)
    trigger, due = replace(trigger, due_at=next_run(trigger, tx.now)), times.written(due_at, table.time_zone)
    if last := await _unfinished(tx, trigger):
        why = f"The run of {due} was skipped, as the last one has not ended ({STATES[last.state].lower()})."
        return await _failed(tx, workspace, trigger, why, about=last)
    note = f"Late: it was due on {due}." if tx.now - due_at > LATE else ""
    try:
        return await _start(tx, workspace, trigger, f"{due_at} {tx.now}", (), note)
    except Refusal as refusal:
        return await _failed(tx, workspace, trigger, f"It could not start a task. {refusal}")


async def _on_event(tx: Transaction, workspace: Workspace, trigger: Trigger, event: Event) -> Trigger:
    table = table_of(trigger)
    assert isinstance(table, Reacting)
    if tx.now >= trigger.burst_ends and not trigger.due_at:
        trigger = replace(trigger, burst_ends=tx.now + int(table.burst_seconds * 1000), burst_size=0)
    if trigger.due_at or trigger.burst_size >= table.burst:
        return await _holding(tx, trigger, event)
    trigger = replace(trigger, burst_size=trigger.burst_size + 1)
    last = trigger.burst_size == table.burst > 1
    note = "This is a burst, so any more that come now are merged." * last
    try:
        return await _start(tx, workspace, trigger, event.key, [event], note, here=True)
    except Refusal as refusal:
        return await _put_off(tx, workspace, await _holding(tx, trigger, event), refusal)


async def _after_a_burst(tx: Transaction, workspace: Workspace, trigger: Trigger) -> Trigger:
    if not (events := await held.oldest(tx, trigger.id)):
        return replace(trigger, due_at=None)
    try:
        return await _release(tx, workspace, trigger, f"from {events[0].key} {tx.now}", events)
    except Refusal as refusal:
        return await _put_off(tx, workspace, trigger, refusal)


async def _holding(tx: Transaction, trigger: Trigger, event: Event) -> Trigger:
    await held.add(tx, trigger.id, event)
    return replace(trigger, due_at=trigger.due_at or max(trigger.burst_ends, tx.now))


async def _release(
    tx: Transaction, workspace: Workspace, trigger: Trigger, seed: str, events: list[Event], note: str = ""
) -> Trigger:
    """Start one task for these held events. Any that were too much for it are due at once."""
    if events:
        fate = "are merged here" if len(events) > 1 else "had to wait"
        note += f" {counted(len(events), 'event')} came in a burst, and {fate}."
    trigger = await _start(tx, workspace, trigger, seed, events, note)
    await held.remove(tx, trigger.id, events)
    return replace(trigger, due_at=tx.now if await held.count(tx, trigger.id) else None)


async def _put_off(tx: Transaction, workspace: Workspace, trigger: Trigger, refusal: Refusal) -> Trigger:
    why = f"It could not start a task. {refusal} Its events are kept, and it tries again each minute."
    return await _failed(tx, workspace, replace(trigger, due_at=tx.now + RETRY), why)


async def _unfinished(tx: Transaction, trigger: Trigger) -> Task | None:
    last = await tasks.get(tx, trigger.last_task) if trigger.last_task else None
    return last if last and last.state in UNDER_WAY else None


async def _suspended(tx: Transaction, workspace: Workspace, trigger: Trigger, why: str) -> Trigger:
    await audit.log(tx, f"pause {trigger.kind}", "threadwork", "check", None, id=trigger.id, why=why)
    return replace(trigger, paused=why, failure=f"It paused itself. {why}", failed_at=tx.now)


async def _failed(
    tx: Transaction, workspace: Workspace, trigger: Trigger, why: str, about: Task | None = None
) -> Trigger:
    text = f"{trigger.kind.capitalize()} `{trigger.id}`: {literal(why)}"
    await tell_owner(tx, workspace, trigger, f"failure after {trigger.last_task}", text, about)
    return replace(trigger, failure=why, failed_at=tx.now)


async def _start(
    tx: Transaction,
    workspace: Workspace,
    trigger: Trigger,
    seed: str,
    events: Sequence[Event],
    note: str,
    *,
    here: bool = False,
) -> Trigger:
    """`here` homes the task under the event's own message, if it has one and that thread is free."""
    name = one_line(events[0].title, 200) if len(events) == 1 else title(trigger)
    shown = f"[{literal(name)}](<{events[0].link}>)" if len(events) == 1 and events[0].link else literal(name)
    source = f"From {trigger.kind} `{trigger.id}`: {shown}" + (f" · {note.strip()}" if note else "")
    task = replace(
        placed(workspace, trigger, source, name, task_id(workspace, trigger, seed)), trigger_id=trigger.id
    )
    message = events[0].message if here else None
    if message and not await tasks.in_thread(tx, task.platform, task.room, message.root):
        task = replace(task, thread=message.root)
    report = await _last_report(tx, trigger, task)
    parts = overflow.split(events, workspace.config.limits.message_characters)
    data = [*report, *((trigger.kind, event.data) for event in parts.shown if event.data)]
    request, added = _request(trigger, f"{note.strip()} {parts.notice}")
    started = await starting.start(
        tx, workspace, task, request, data=data, added=added, reminder=_reminds(trigger)
    )
    if not started:
        return trigger
    await incidents.assign(tx, trigger.id, events, task.id)
    if parts.file:  # Before the commit, so that the task cannot run without it.
        await asyncio.to_thread(save, workspace.paths.files(task) / overflow.PATH, parts.file.encode())
    if messages := [event.message for event in parts.shown if event.message]:
        journal = await Journal.open(tx, started)
        journal.add(*(Said(m.room, m.id, m.author, m.text, "context", None, m.attachments) for m in messages))
        await journal.wake()
    if isinstance(table := table_of(trigger), Schedule):
        await notes.write(tx, f"reads {task.id}", {e: workspace.roles.rooms.get(e, "") for e in table.reads})
    return replace(await with_outcome(tx, trigger), last_task=task.id)


async def _last_report(tx: Transaction, trigger: Trigger, task: Task) -> list[tuple[str, str]]:
    """Quote what a schedule or watch last reported, if that went to the same readers as this task will."""
    last = await waits.last_to_report(tx, trigger.id) if trigger.kind != "rule" else None
    if not last or (last.requester.account, last.direct) != (task.requester.account, task.direct):
        return []
    if not (task.direct or last.room == task.room) or not (
        report := (await Journal.open(tx, last)).last_report()
    ):
        return []
    when = times.with_zone(report[0].at, trigger.settings.get("time_zone", "UTC"))
    return [(f"this {trigger.kind}'s last report, of {when}", report[1])]


def _reminds(trigger: Trigger) -> bool:
    return isinstance(table := table_of(trigger), Schedule) and bool(table.at or table.reminder)


def _request(trigger: Trigger, note: str) -> tuple[str, str]:
    """What the owner asked for, and what the bot adds to that. Neither holds a payload's words."""
    table = table_of(trigger)
    about = [f"This is a run of a {trigger.kind} that already exists.", note.strip()]
    if not isinstance(table, Schedule):
        about.append("What set it off is in the context, as is the value of any {place} above.")
    elif table.reads:
        about.append(f"You may also use read_thread with where = {' or '.join(table.reads)}.")
    if _reminds(trigger):
        about.append("Its time has come, and your answer notifies the person who asked for it.")
    else:
        about.append(f"If there is nothing worth reporting, answer only {SILENCE}")
    asked = [table.ready_made.prompt if table.ready_made else "", table.prompt]
    return "\n\n".join(filter(None, asked)), " ".join(filter(None, about))
