"""Ranks texts for a query, the same way for threads, passages and tasks on either database. Pure.

A text scores by BM25 as a whole, and again by its best few lines in a row. Both are worked out for whole
terms and for their beginnings, which catches forms that no stemmer joins. Terms that stand together in the
query score more where they stand together in the text.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

SATURATION, LENGTH_EFFECT = 1.2, 0.75
"""BM25's usual k1 and b."""
IN_A_ROW = 3
BEGINNING = 4
NEAR = 2
BY_ANOTHER = 0.5
"""What a line counts for when the query names one of the text's authors, and someone else wrote it."""

Terms = Sequence[str]
Hits = list[list[tuple[int, str]]]
"""For each line, the query's terms in it, with their places."""


@dataclass(frozen=True, slots=True)
class Text:
    head: Terms
    """What holds for every line, such as a date or a heading."""
    lines: Sequence[Terms]
    authors: Sequence[Terms] = ()
    """The name of each line's author, if it has one."""


@dataclass(frozen=True, slots=True)
class Score:
    value: float
    lines: list[int]
    """The lines to show, in order: the best run, and the best line outside it."""


def rarity(holding: float, among: float) -> float:
    """Weighs a term by how many texts hold it."""
    return math.log(1 + (max(among, holding) - holding + 0.5) / (holding + 0.5))


def scores(query: Terms, texts: Sequence[Text], weights: Mapping[str, float] | None = None) -> list[Score]:
    """Scores each text. Without `weights` from a whole index, terms are weighed by these texts alone."""
    beginnings = {term[:BEGINNING] for term in query}
    loose = [_hits(text, beginnings) for text in texts]
    exact = [[[hit for hit in line if hit[1] in query] for line in hits] for hits in loose]
    loose = [[[(at, term[:BEGINNING]) for at, term in line] for line in hits] for hits in loose]
    weights, loose_weights = weights or _rarities(exact), _rarities(loose)
    length = sum(len(line) for text in texts for line in text.lines) or 1
    usual = length / (len(texts) or 1), IN_A_ROW * length / (sum(len(text.lines) for text in texts) or 1)
    found = []
    for text, whole, begun in zip(texts, exact, loose, strict=True):
        score = _score(query, text, whole, weights, usual)
        more = _score(query, text, begun, loose_weights, usual).value + _together(query, whole, weights)
        found.append(Score(score.value + more, score.lines))
    return found


def _hits(text: Text, beginnings: set[str]) -> Hits:
    """The head comes last, as one more line."""
    lines = (*text.lines, text.head)
    return [[hit for hit in enumerate(line) if hit[1][:BEGINNING] in beginnings] for line in lines]


def _rarities(texts: Sequence[Hits]) -> dict[str, float]:
    holding = Counter(term for hits in texts for term in {term for line in hits for _, term in line})
    return {term: rarity(count, len(texts)) for term, count in holding.items()}


def _score(
    query: Terms, text: Text, hits: Hits, weights: Mapping[str, float], usual: tuple[float, float]
) -> Score:
    *lines, head = hits
    named = [any(term in query for term in name) for name in text.authors]
    shares = [1 if by_them else BY_ANOTHER for by_them in named] if any(named) else [1] * len(lines)
    lengths = [len(line) for line in text.lines]

    def bm25(start: int, end: int, usual: float) -> float:
        counts = {term: 1.0 for _, term in head}
        for line, share in zip(lines[start:end], shares[start:end], strict=True):
            for _, term in line:
                counts[term] = counts.get(term, 0) + share
        damping = SATURATION * (1 - LENGTH_EFFECT + LENGTH_EFFECT * sum(lengths[start:end]) / usual)
        return sum(weights[term] * count / (count + damping) for term, count in counts.items())

    matching, last = [at for at, line in enumerate(lines) if line], max(0, len(lines) - IN_A_ROW)
    starts = sorted({min(last, max(0, at - back)) for at in matching for back in range(IN_A_ROW)}) or [0]
    runs = {start: bm25(start, start + IN_A_ROW, usual[1]) for start in reversed(starts)}
    start = max(runs, key=runs.__getitem__)  # Of equal runs the latest, since an answer follows its question.
    shown = list(range(len(lines))[start : start + IN_A_ROW])
    if others := [at for at in matching if at not in shown]:
        shown.append(max(others, key=lambda at: sum(weights[term] for _, term in lines[at])))
    return Score(bm25(0, len(lines), usual[0]) + runs[start], sorted(shown))


def _together(query: Terms, hits: Hits, weights: Mapping[str, float]) -> float:
    near = {
        frozenset((term, other))
        for line in hits
        for nth, (at, term) in enumerate(line)
        for there, other in line[nth + 1 : nth + 1 + NEAR]
        if there - at <= NEAR
    }
    return sum(min(weights[a], weights[b]) for a, b in pairwise(query) if frozenset((a, b)) in near)
