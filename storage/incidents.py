"""Which task deals with each incident that a watch has heard of, until it is resolved."""

from storage.database import Transaction

_THIS = "workspace = :workspace AND trigger_id = :trigger AND key = :key"


async def find(tx: Transaction, trigger: str, key: str) -> tuple[str, int] | None:
    """Find an incident's task, and the time of its latest event."""
    rows = await tx.run(f"SELECT task, heard_at FROM incidents WHERE {_THIS}", trigger=trigger, key=key)
    return (rows[0]["task"], rows[0]["heard_at"]) if rows else None


async def put(tx: Transaction, trigger: str, key: str, task: str) -> None:
    await tx.run(
        """INSERT INTO incidents VALUES (:workspace, :trigger, :key, :task, :now)
           ON CONFLICT (workspace, trigger_id, key) DO UPDATE SET task = :task, heard_at = :now""",
        trigger=trigger,
        key=key,
        task=task,
    )


async def remove(tx: Transaction, trigger: str, key: str) -> None:
    await tx.run(f"DELETE FROM incidents WHERE {_THIS}", trigger=trigger, key=key)
