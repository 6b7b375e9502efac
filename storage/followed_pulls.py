"""The pull requests that tasks have opened, and follow until they are merged or closed."""

import json
from collections.abc import Set
from dataclasses import asdict, dataclass

from storage import signals
from storage.database import Transaction

_THIS = "workspace = :workspace AND forge = :forge AND repo = :repo AND number = :number"


@dataclass(frozen=True, slots=True)
class Pull:
    forge: str
    repo: str
    number: int

    def __str__(self) -> str:
        return f"{self.repo}#{self.number}"


async def add(tx: Transaction, task: str, pull: Pull) -> None:
    """Have a task follow a pull request."""
    await tx.run(
        """INSERT INTO followed_pulls VALUES (:workspace, :task, :forge, :repo, :number, '[]')
           ON CONFLICT DO NOTHING""",
        task=task,
        **asdict(pull),
    )
    tx.signal(signals.AWAITED)


async def follower(tx: Transaction, pull: Pull) -> tuple[str, set[str]] | None:
    """Find the task that follows a pull request, and the keys of the news that it has had."""
    rows = await tx.run(f"SELECT task, seen FROM followed_pulls WHERE {_THIS}", **asdict(pull))
    return (rows[0]["task"], set(json.loads(rows[0]["seen"]))) if rows else None


async def note_seen(tx: Transaction, pull: Pull, seen: Set[str]) -> None:
    sql = f"UPDATE followed_pulls SET seen = :seen WHERE {_THIS}"
    await tx.run(sql, seen=json.dumps(sorted(seen)), **asdict(pull))


async def remove(tx: Transaction, pull: Pull) -> None:
    await tx.run(f"DELETE FROM followed_pulls WHERE {_THIS}", **asdict(pull))


async def resting_since(tx: Transaction) -> dict[Pull, int | None]:
    """List each with the time at which its task came to rest, or None while that works."""
    rows = await tx.run(
        """SELECT forge, repo, number, state, updated_at FROM followed_pulls JOIN tasks ON tasks.id = task
           WHERE followed_pulls.workspace = :workspace"""
    )
    return {
        Pull(row["forge"], row["repo"], row["number"]): None
        if row["state"] == "working"
        else row["updated_at"]
        for row in rows
    }
