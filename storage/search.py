"""Finds tasks by the words of their titles and of what they concluded."""

import re
from collections.abc import Callable, Sequence

from storage.chat import Json
from storage.database import Transaction, among
from storage.secrets import storable

INDEXED_CHARACTERS = 20_000
_CONCLUDED = {
    "sqlite": ("conclusions MATCH :words", "rank"),
    "postgres": (
        "words @@ plainto_tsquery('english', :words)",
        "-ts_rank(words, plainto_tsquery('english', :words))",
    ),
}
_TITLED = {"sqlite": "title GLOB '*' || :{} || '*'", "postgres": "title ~ :{}"}


async def index(tx: Transaction, task: str, texts: Sequence[str]) -> None:
    rows = ({"task": task, "text": text[:INDEXED_CHARACTERS]} for text in texts)
    await tx.run_each(
        "INSERT INTO conclusions (workspace, task, text) VALUES (:workspace, :task, :text)", rows
    )


async def forget(tx: Transaction, *tasks: str) -> None:
    """Take tasks out of the index. SQLite reads all of it for this, so name many tasks at once."""
    listed, values = among(tasks)
    await tx.run(f"DELETE FROM conclusions WHERE workspace = :workspace AND task IN {listed}", **values)


async def rewrite(tx: Transaction, tasks: Sequence[str], change: Callable[[str, str], str]) -> None:
    """Change the indexed texts of these tasks. `change` is given a task's id and one of its texts."""
    listed, values = among(tasks)
    sql = f"SELECT task, text FROM conclusions WHERE workspace = :workspace AND task IN {listed}"
    found = await tx.run(sql, **values)
    await forget(tx, *tasks)
    for task, text in found:
        await index(tx, task, [change(task, text)])


def concluded(tx: Transaction, query: str) -> tuple[str, Json]:
    """Gives a query for the `task`, `text` and `score` of conclusions with all the words. Lowest is best."""
    matching, score = _CONCLUDED[tx.store.dialect]
    sql = f"SELECT task, text, {score} AS score FROM conclusions WHERE {matching} AND workspace = :workspace"
    return sql, {"words": " ".join(f'"{word}"' for word in _words(query) or [""])}


def titled(tx: Transaction, query: str) -> tuple[str, Json]:
    """Gives the condition that a task's title holds all the words. It needs no run to have ended."""
    if not _words(query):  # A sign or an emoji is looked for as it stands.
        return "replace(title, :sign, '') <> title", {"sign": storable(query)}
    return _in_title(tx, _words(query), " AND ")


def resembling(tx: Transaction, words: Sequence[str], pieces: Sequence[str]) -> tuple[str, Json]:
    """Gives a query like that of `concluded`, for any of the words, and with the titles of tasks under way.

    `pieces` are from scripts without spaces. The index cannot find those, so each text is read for them.
    """
    matching, score = (part.replace("plainto_", "websearch_to_") for part in _CONCLUDED[tx.store.dialect])
    ours = "FROM conclusions WHERE workspace = :workspace AND"
    titles, values = _in_title(tx, [*words, *pieces], " OR ")
    parts = [f"SELECT task, text, {score} AS score {ours} {matching}"]
    if pieces:
        values |= {f"piece{number}": f"%{piece}%" for number, piece in enumerate(pieces)}
        held = " + ".join(f"CAST(text LIKE :piece{number} AS INTEGER)" for number in range(len(pieces)))
        parts.append(f"SELECT task, text, -({held}) {ours} {held} > 0")
    parts.append(
        f"""SELECT id, title, 1 FROM tasks WHERE workspace = :workspace
            AND state IN ('working', 'waiting', 'approval', 'question', 'unconfirmed')
            AND ({titles or "1 = 0"})"""
    )
    return " UNION ALL ".join(parts), values | {"words": " OR ".join(f'"{word}"' for word in words or [""])}


def _in_title(tx: Transaction, words: Sequence[str], joint: str) -> tuple[str, Json]:
    # Both cases of each letter are spelled out, since SQLite itself knows only those of ASCII.
    patterns = {
        f"word{number}": "".join(f"[{letter}{letter.swapcase()[0]}]" for letter in word)
        for number, word in enumerate(words)
    }
    return joint.join(map(_TITLED[tx.store.dialect].format, patterns)), dict(patterns)


def _words(query: str) -> list[str]:
    return re.findall(r"[^\W_]+", query[:1000])[:20]
