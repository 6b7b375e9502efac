"""Reads what a decision depends on, in the transaction that makes it."""

from bot.agents.kit import Kit
from bot.run.moves import Rules, Seen
from bot.teams import family
from bot.view.thread import UNATTENDED
from bot.workspace import Workspace
from storage import notes, spend, tasks
from storage.journal import Journal
from storage.tasks import Task


async def rules_now(workspace: Workspace, journal: Journal, home: Task, kit: Kit, seen: Seen) -> Rules:
    tx, task, config, caller = journal.tx, journal.task, workspace.config, kit.caller
    cap = config.limits.monthly_cost
    on_own_key = not caller or (caller.own_key and (not caller.fallback or caller.fallback.own_key))
    spent = await spend.on_the_shared_key_this_month(tx) if cap and not on_own_key else 0
    people = {*kit.speakers, task.requester}
    return Rules(
        task.id,
        kit.settings,
        kit.toolbox.tools,
        kit.policy,
        now=tx.now,
        paused=task.agent in await notes.read(tx, "paused"),
        held_up=bool(journal.record.wanted and await family.held_up(journal)),
        over_monthly_cap=bool(cap and spent >= cap * 1_000_000),
        over_run_cap=await _over_run_cap(workspace, journal, home),
        unattended=task.origin in UNATTENDED,
        context_tokens=caller.settings.context_tokens if caller else 0,
        colleagues=[
            handle
            for handle, agent in config.agents.items()
            if all(workspace.permits(agent, person, home.platform, home.room) for person in people)
        ],
        seen=seen,
    )


async def _over_run_cap(workspace: Workspace, journal: Journal, home: Task) -> bool:
    tx, task, agents = journal.tx, journal.task, workspace.config.agents
    run, cap = journal.record.run, agents[task.agent].max_cost
    if run and cap and run.used.cost >= cap * 1_000_000:
        return True
    if not (cap := agents[home.agent].max_cost if home.agent in agents else None):
        return False
    unsaved = (run.used.cost if run else 0) - (task.cost or 0) if task.parent else 0
    if not (first := (await Journal.open(tx, home)).record.run if task.parent else run):
        return False
    return (
        first.used.cost + unsaved + await tasks.spent_by_children(tx, home.id, first.start.at)
        >= cap * 1_000_000
    )
