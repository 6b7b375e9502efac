"""Finding tasks by what they concluded."""

import re
from collections.abc import Sequence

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


async def forget(tx: Transaction, task: str) -> None:
    await tx.run("DELETE FROM conclusions WHERE workspace = :workspace AND task = :task", task=task)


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
