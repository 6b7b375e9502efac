"""Queries for the tasks that wait for a time or an event, and for what triggers have reported."""

from collections.abc import Mapping

from storage import tasks
from storage.database import Transaction
from storage.tasks import Task


async def of_person(tx: Transaction, accounts: Mapping[str, str]) -> list[Task]:
    """List one person's waiting tasks, given their id on each platform. The next to wake comes first."""
    condition = "requester = :requester AND waits_until IS NOT NULL AND parent IS NULL"
    found = []
    for platform, id in accounts.items():
        found += await tasks.select(tx, condition, requester=f"{platform}:{id}")
    return sorted(found, key=lambda task: task.waits_until or 0)


async def awaited_since(tx: Transaction) -> dict[str, int]:
    """List each event that tasks wait for, with the time at which the latest began to."""
    rows = await tx.run(
        """SELECT awaits, max(updated_at) AS since FROM tasks
           WHERE workspace = :workspace AND awaits IS NOT NULL GROUP BY awaits"""
    )
    return {row["awaits"]: row["since"] for row in rows}


async def last_to_report(tx: Transaction, trigger: str) -> Task | None:
    """Find the task in which a trigger last had something to say."""
    condition = "trigger_id = :trigger AND reported_at IS NOT NULL ORDER BY reported_at DESC LIMIT 1"
    return next(iter(await tasks.select(tx, condition, trigger=trigger)), None)
