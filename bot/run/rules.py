"""Reads what a decision depends on, in the transaction that makes it."""

from collections.abc import Sequence

from bot.agents.kit import Kit
from bot.config.schema import Agent
from bot.run import caps
from bot.run.moves import Rules, Seen
from bot.teams import family
from bot.view.thread import UNATTENDED
from bot.workspace import Workspace
from gate.policy import Policy
from storage import notes
from storage.journal import Journal
from storage.tasks import Task


async def rules_now(
    workspace: Workspace, journal: Journal, lineage: Sequence[Task], kit: Kit, seen: Seen
) -> Rules:
    tx, task, config, caller = journal.tx, journal.task, workspace.config, kit.caller
    policy = _policy(task.agent, kit.settings)
    for above in lineage[1:]:
        policy = policy.under(_policy(above.agent, config.agents[above.agent]))
    standing = await caps.standing(config, journal, lineage, own_key=not caller or caller.own_key)
    return Rules(
        task.id,
        kit.settings,
        kit.toolbox.tools,
        policy,
        now=tx.now,
        paused=task.agent in await notes.read(tx, "paused"),
        held_up=bool(journal.record.wanted and await family.held_up(journal)),
        budget_spent=caps.used_up(standing),
        doubted=await family.doubts(journal),
        unattended=task.origin in UNATTENDED,
        context_tokens=caller.settings.context_tokens if caller else 0,
        colleagues=_colleagues(workspace, lineage, kit),
        seen=seen,
    )


def _policy(handle: str, agent: Agent) -> Policy:
    grants = {tool: grant.granted_by for tool, grant in agent.grants.items()}
    return Policy(handle, agent.ask, agent.two_approvals, grants, agent.delegates)


def _colleagues(workspace: Workspace, lineage: Sequence[Task], kit: Kit) -> list[str]:
    """The agents that everyone who instructs the task may use here. Under a cap, only those with a price."""
    config, home, people = workspace.config, lineage[-1], {*kit.speakers, lineage[0].requester}
    capped, rates = caps.over_the_run(config, lineage), workspace.equipment.roster.rates
    return [
        handle
        for handle, agent in config.agents.items()
        if all(workspace.permits(agent, person, home.platform, home.room) for person in people)
        and not (capped and not all(rates.get(name) for name in config.models_of(handle)))
    ]
