"""Finds and regroups the tasks of sagas."""

from collections.abc import Iterable

from storage import listings, tasks
from storage.database import Transaction
from storage.tasks import Task


async def latest(tx: Transaction, audience: listings.Audience | None, limit: int, offset: int) -> list[str]:
    """Lists the sagas with a name or several tasks in which an audience can open one, latest first."""
    is_open, values = listings.open_to(audience)
    sql = f"""SELECT saga FROM tasks WHERE workspace = :workspace AND {is_open} AND (saga <> id OR id IN (
                 SELECT saga FROM tasks WHERE workspace = :workspace AND saga <> id
                 UNION SELECT name FROM notes WHERE workspace = :workspace AND owner = 'sagas'))
             GROUP BY saga ORDER BY max(created_at) DESC, saga LIMIT :limit OFFSET :offset"""
    rows = await tx.run(sql, **values | {"limit": limit, "offset": offset})
    return [row["saga"] for row in rows]


async def tasks_in(tx: Transaction, id: str) -> list[Task]:
    first = await tasks.select(tx, "id = :id AND saga = :id", id=id)
    return first + await tasks.select(tx, "saga = :id AND saga <> id ORDER BY created_at", id=id)


async def move(tx: Transaction, moved: Iterable[Task], saga: str) -> None:
    rows = ({"id": task.id, "saga": saga} for task in moved)
    await tx.run_each("UPDATE tasks SET saga = :saga WHERE id = :id", rows)
