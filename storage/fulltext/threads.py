"""Indexes a room's threads, and finds the best of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from storage.database import Row, Store
from storage.fulltext import indexes, matching, messages, ranking, terms
from storage.fulltext.indexes import Document, Index
from storage.fulltext.matching import Candidates, Match, Narrowing

PART_MESSAGES, PART_CHARACTERS = 60, 12_000
"""A longer thread is indexed in parts, so that ranking one costs little."""
ONLY_A_REQUEST = 0.25
"""What a thread counts for if all of it was said to an agent. It asks, and the answer is not indexed."""


@dataclass(frozen=True, slots=True)
class Hit:
    index: int
    thread: str
    messages: list[str] = field(compare=False)
    """The ids of those that match best."""


async def refresh(store: Store, index: int) -> None:
    """Indexes every thread that has changed."""
    more = True
    while more:
        async with store.transaction() as tx:
            if not (await indexes.hold(tx, index) and (stale := await messages.take_stale(tx, index))):
                return
            rows = await messages.of_threads(tx, index, stale)
            await indexes.remove_documents(tx, index, stale)
            await indexes.add_documents(tx, index, [*map(_document, _parts(rows))])
            await messages.remove_emptied(tx, index, set(stale) - {row["thread"] for row in rows})
            more = len(stale) == indexes.AT_ONCE


async def best(
    store: Store, rooms: Sequence[Index], phrasings: Sequence[str], only: Narrowing, other_than: str | None
) -> list[Hit]:
    """Lists the threads that match, best first."""

    async def candidates(phrasing: str, aside: bool) -> Candidates:
        found = await matching.candidates(store, rooms, phrasing, replace(only, aside=aside))
        return replace(
            found, matches=[_narrowed(it, only) for it in found.matches if it.source != other_than]
        )

    talk = [await candidates(phrasing, False) for phrasing in phrasings]
    requests = [
        replace(await candidates(phrasing, True), weights=found.weights)
        for phrasing, found in zip(phrasings, talk, strict=True)
    ]
    weighed = [
        (share * score.value, match, score)
        for share, found in ((1, talk), (ONLY_A_REQUEST, requests))
        for match, score in matching.ranked(found)
        if score.value and score.lines
    ]
    hits: dict[tuple[int, str], Hit] = {}
    for _, match, score in sorted(weighed, key=lambda entry: -entry[0]):
        ids = [match.about[line][0] for line in score.lines]
        hits.setdefault((match.index, match.source), Hit(match.index, match.source, ids))
    return list(hits.values())


def name_tags(name: Sequence[str]) -> list[str]:
    """Gives the tags for an author's whole name, and for each part of it. No word begins with their sign."""
    return [f"·{part}" for part in ("·".join(name), *name)]


def _narrowed(match: Match, only: Narrowing) -> Match:
    """Leaves out the lines from other times, and by other people."""
    people, lines, text = only.one_of.get(match.index), match.about, match.text
    kept = [
        nth
        for nth, (_, at, person) in enumerate(lines)
        if only.after <= at < only.before
        and (not people or {person, *name_tags(text.authors[nth])} & set(people))
    ]
    text = ranking.Text(text.head, [text.lines[nth] for nth in kept], [text.authors[nth] for nth in kept])
    return replace(match, about=[lines[nth] for nth in kept], text=text)


def _parts(rows: Sequence[Row]) -> Iterator[list[Row]]:
    for _, thread in groupby(rows, lambda row: row["thread"]):
        part, size = list[Row](), 0
        for row in thread:
            if len(part) == PART_MESSAGES or size > PART_CHARACTERS:
                yield part
                part, size = [], 0
            part.append(row)
            size += len(row["text"])
        yield part


def _document(rows: Sequence[Row]) -> Document:
    authors = [terms.terms(row["name"]) for row in rows]
    lines = [name + terms.terms(row["text"]) for name, row in zip(authors, rows, strict=True)]
    days = dict.fromkeys(term for row in (rows[0], rows[-1]) for term in terms.of_day(row["at"]))
    people = [messages.person_term(row["author"]) for row in rows]
    about = [(row["id"], row["at"], person) for row, person in zip(rows, people, strict=True)]
    text, span = ranking.Text(list(days), lines, authors), (rows[0]["at"], rows[-1]["at"])
    tags = [*people, *(tag for name in authors if name for tag in name_tags(name))]
    document = matching.document(rows[0]["thread"], about, text, tags=tags, span=span)
    return replace(document, aside=all(row["to_agent"] for row in rows))
