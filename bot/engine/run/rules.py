"""Reads what a decision depends on, in the transaction that makes it."""

from collections.abc import Sequence

from bot.core.config.schema import Agent, Config
from bot.engine.agents.setup import AgentSetup
from bot.engine.run import caps
from bot.engine.run.moves import Rules, Seen
from bot.engine.tasks import family
from gate.policy import Policy
from storage import notes
from storage.journal import Journal
from storage.tasks import UNATTENDED, Task


async def rules_now(
    config: Config, journal: Journal, lineage: Sequence[Task], setup: AgentSetup, seen: Seen
) -> Rules:
    tx, task, client = journal.tx, journal.task, setup.client
    policy = _policy(task.agent, setup.settings)
    for above in lineage[1:]:
        policy = policy.under(_policy(above.agent, config.agents[above.agent]))
    standing = await caps.standing(config, journal, lineage, own_key=not client or client.own_key)
    return Rules(
        task.id,
        setup.settings,
        setup.toolbox.tools,
        policy,
        now=tx.now,
        paused=task.agent in await notes.read(tx, "paused"),
        held_up=bool(journal.record.needs_answer and await journal.held_up()),
        budget_spent=caps.used_up(standing),
        doubted=await family.doubts(journal),
        unattended=task.origin in UNATTENDED,
        context_tokens=client.settings.context_tokens if client else 0,
        seen=seen,
    )


def _policy(handle: str, agent: Agent) -> Policy:
    grants = {tool: grant.granted_by for tool, grant in agent.grants.items()}
    return Policy(handle, agent.ask, agent.two_approvals, grants, agent.delegates)
