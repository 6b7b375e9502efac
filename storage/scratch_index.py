"""Ranks a few named texts against some words, in an index that lasts for the one call."""

import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing


def ranked(texts: Iterable[tuple[str, str]], words: Sequence[str]) -> list[tuple[int, float]]:
    """The position and BM25 score of each (name, description) that holds a word's stem, best first."""
    rows = ((number, *text) for number, text in enumerate(texts))
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE texts USING fts5(name, description, tokenize = porter)")
        index.executemany("INSERT INTO texts (rowid, name, description) VALUES (?, ?, ?)", rows)
        search = "SELECT rowid, -bm25(texts, 3, 1) AS score FROM texts(?) ORDER BY score DESC, rowid"
        return index.execute(search, [" OR ".join(f'"{word}"' for word in words)]).fetchall()
