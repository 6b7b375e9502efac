"""Finding tasks by what they concluded."""

import re
from collections.abc import Callable, Sequence

from storage.database import Transaction

INDEXED_CHARACTERS = 20_000
_LATEST_FIRST = {"sqlite": "rowid DESC", "postgres": "ctid DESC"}
_DIALECTS = {
    "sqlite": ("conclusions MATCH :words", "rank"),
    "postgres": (
        "words @@ plainto_tsquery('english', :words)",
        "ts_rank(words, plainto_tsquery('english', :words)) DESC",
    ),
}


async def index(tx: Transaction, task: str, texts: Sequence[str]) -> None:
    rows = ({"task": task, "text": text[:INDEXED_CHARACTERS]} for text in texts)
    await tx.run_each(
        "INSERT INTO conclusions (workspace, task, text) VALUES (:workspace, :task, :text)", rows
    )


def among(ids: Sequence[str]) -> tuple[str, dict[str, str]]:
    """What follows IN, and its values."""
    values = {f"id{number}": id for number, id in enumerate(ids)}
    return f"({', '.join(f':{name}' for name in values) or 'NULL'})", values


async def forget(tx: Transaction, *tasks: str) -> None:
    """SQLite reads the whole index for this, so name many tasks at once."""
    listed, values = among(tasks)
    await tx.run(f"DELETE FROM conclusions WHERE workspace = :workspace AND task IN {listed}", **values)


async def rewrite(tx: Transaction, tasks: Sequence[str], change: Callable[[str, str], str]) -> None:
    """`change` is given a task's id and one of its texts."""
    listed, values = among(tasks)
    sql = f"SELECT task, text FROM conclusions WHERE workspace = :workspace AND task IN {listed}"
    found = await tx.run(sql, **values)
    await forget(tx, *tasks)
    for task, text in found:
        await index(tx, task, [change(task, text)])


async def find(tx: Transaction, query: str, limit: int, *, ranked: bool = True) -> list[tuple[str, str]]:
    """The id of each task that has all the words, with its text. Ranking has to weigh every match."""
    if not (words := re.findall(r"[^\W_]+", query)[:20]):
        return []
    matching, best_first = _DIALECTS[tx.store.dialect]
    order = best_first if ranked else _LATEST_FIRST[tx.store.dialect]
    rows = await tx.run(
        f"""SELECT task, text FROM conclusions WHERE {matching} AND workspace = :workspace
            ORDER BY {order} LIMIT :limit""",
        words=" ".join(f'"{word}"' for word in words),
        limit=limit,
    )
    return [(row["task"], row["text"]) for row in rows]
