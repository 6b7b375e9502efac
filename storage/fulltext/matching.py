"""Finds the best documents in some indexes. The database gives the candidates, and `ranking` orders them."""

import heapq
import json
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from storage.database import Store, among
from storage.fulltext import ranking, terms
from storage.fulltext.indexes import Document, Index, token

POSTINGS = 24_000
"""The most matches read for one query, shared among its terms. It bounds the time that a search takes."""
RANKED = 60

_WHEN = "first_at < :before AND last_at >= :after"
_SQLITE = "SELECT rowid AS id FROM search_words WHERE search_words MATCH :match ORDER BY rowid DESC"
_SQLITE_DATED = f"""SELECT id FROM search_words CROSS JOIN search_documents INDEXED BY search_documents_when
    ON id = search_words.rowid WHERE search_words MATCH :match AND {_WHEN} ORDER BY search_words.rowid DESC"""
_POSTGRES = f"SELECT id FROM search_documents WHERE words @@ CAST(:match AS tsquery) AND {_WHEN}"
NEVER = 2**62


@dataclass(frozen=True, slots=True)
class Narrowing:
    after: int = 0
    before: int = NEVER
    one_of: Mapping[int, Sequence[str]] = field(default_factory=dict)
    """By index, terms of which a document must hold one."""
    aside: bool = False
    """Whether to look among the documents that are set aside, instead of the others."""


@dataclass(frozen=True, slots=True)
class Match:
    index: int
    source: str
    about: Any
    """What was given to `document`."""
    text: ranking.Text


@dataclass(frozen=True, slots=True)
class Candidates:
    query: list[str]
    weights: dict[str, float]
    matches: list[Match]


def document(
    source: str,
    about: object,
    text: ranking.Text,
    *,
    tags: Sequence[str] = (),
    span: tuple[int, int] = (0, 0),
) -> Document:
    """Makes a document. Its `tags` are for narrowing, and `span` holds its first and last time."""
    parts = [about, " ".join(text.head), [*map(" ".join, text.lines)], [*map(" ".join, text.authors)]]
    held = {*tags, *text.head}.union(*text.lines)
    return Document(source, json.dumps(parts, ensure_ascii=False, separators=(",", ":")), held, *span)


async def candidates(store: Store, within: Sequence[Index], phrasing: str, only: Narrowing) -> Candidates:
    """Finds the documents that hold the most of a query's rarest terms."""
    query, size = terms.of_query(phrasing), sum(index.size for index in within)
    if not (query and within):
        return Candidates(query, {}, [])
    most = POSTINGS // max(4, len(query))
    lookup = _Lookup(store, within, only, most)
    holding = {term: await lookup.ids([term]) for term in query}
    common = [term for term in query if len(holding[term]) == most]
    rare = [term for term in query if holding[term] and term not in common]
    # A common term's count lies between `most` and all. The ranking needs no better than their middle.
    counts = {term: math.sqrt(most * size) if term in common else len(holding[term]) for term in query}
    weights = {term: ranking.rarity(count, size) for term, count in counts.items()}
    # What was cut from a common term's list matters only where the document has other terms too.
    together = await lookup.ids(*([term] for term in common)) if len(common) > 1 else set()
    for term in common:
        holding[term] |= together | (await lookup.ids([term], rare) if rare else set())
    sums: dict[int, float] = defaultdict(float)
    for term, ids in holding.items():
        weight = weights[term]
        for id in ids:
            sums[id] += weight
    best = heapq.nlargest(RANKED, zip(sums.values(), sums, strict=True))
    return Candidates(query, weights, await _load(store, [id for _, id in best]))


def ranked(found: Sequence[Candidates]) -> list[tuple[Match, ranking.Score]]:
    """Scores the candidates of several phrasings. A document has its best score plus their mean."""
    scored: dict[tuple[int, str, str], list[tuple[Match, ranking.Score]]] = defaultdict(list)
    for each in found:
        scores = ranking.scores(each.query, [match.text for match in each.matches], each.weights)
        for match, score in zip(each.matches, scores, strict=True):
            scored[match.index, match.source, str(match.about)].append((match, score))
    merged = []
    for entries in scored.values():
        match, best = max(entries, key=lambda entry: entry[1].value)
        mean = sum(score.value for _, score in entries) / len(found)
        merged.append((match, ranking.Score(best.value + mean, best.lines)))
    return sorted(merged, key=lambda entry: -entry[1].value)


@dataclass(frozen=True, slots=True)
class _Lookup:
    store: Store
    within: Sequence[Index]
    only: Narrowing
    most: int

    async def ids(self, *groups: Sequence[str]) -> set[int]:
        """Finds documents that hold a term from each group."""
        if self.store.dialect == "postgres":
            (either, both, quoted), found = (" | ", " & ", "'{}'"), _POSTGRES
            joined = "string_agg(CAST(id AS TEXT), ',')"
        else:
            dated = (self.only.after, self.only.before) != (0, NEVER)
            (either, both, quoted), found = (" OR ", " AND ", '"{}"'), _SQLITE_DATED if dated else _SQLITE
            joined = "group_concat(id)"

        def in_one(index: int) -> str:
            needed = filter(None, (*groups, self.only.one_of.get(index)))
            tokens = ([quoted.format(token(index, it, self.only.aside)) for it in group] for group in needed)
            return both.join(f"({either.join(group)})" for group in tokens)

        async with self.store.reading(on_disk=False) as tx:
            [(ids,)] = await tx.run(
                f"SELECT {joined} FROM ({found} LIMIT :most) AS found",
                match=either.join(f"({in_one(index.id)})" for index in self.within),
                after=self.only.after,
                before=self.only.before,
                most=self.most,
            )
        return set(json.loads(f"[{ids or ''}]"))


async def _load(store: Store, ids: Sequence[int]) -> list[Match]:
    listed, values = among(ids)
    async with store.reading(on_disk=False) as tx:
        sql = (
            f"SELECT index_id, source, body FROM search_documents WHERE id IN {listed} ORDER BY last_at DESC"
        )
        rows = await tx.run(sql, **values)
    matches = []
    for index, source, body in rows:
        about, head, lines, authors = json.loads(body)
        text = ranking.Text(head.split(), [*map(str.split, lines)], [*map(str.split, authors)])
        matches.append(Match(index, source, about, text))
    return matches
