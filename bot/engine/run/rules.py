"""Reads what a decision depends on, in the transaction that makes it."""

from collections.abc import Sequence

from bot.core.workspace import Workspace
from bot.engine.agents.setup import AgentSetup
from bot.engine.run import caps
from bot.engine.run.moves import Rules, Seen
from bot.engine.tasks import family
from storage import notes
from storage.journal import Journal
from storage.record import Record
from storage.tasks import UNATTENDED, Task


async def rules_now(
    workspace: Workspace, journal: Journal, lineage: Sequence[Task], setup: AgentSetup, seen: Seen
) -> Rules:
    config, tx, task, client = workspace.config, journal.tx, journal.task, setup.client
    policy = config.policy(task.agent)
    for above in lineage[1:]:
        policy = policy.under(config.policy(above.agent))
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
        roles=workspace.roles,
        allowed=_allowed(journal.record, max(workspace.paths.restores, default=0)),
    )


def _allowed(record: Record, restored_at: int) -> dict[str, int]:
    """An allowance from before a restore may have been taken back since the backup was made."""
    cards = record.allowed.items()
    return {tool: card.step.seq for tool, card in cards if card.approvals[-1].at > restored_at}
