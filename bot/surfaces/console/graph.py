"""A plan laid out from left to right: each node stands one column after the last that it waits for. Pure."""

import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter

from bot.core.plans import Plan, Standing, standings
from storage.record import Use

NARROWEST, HEIGHT, GAP, DOWN = 120, 56, 32, 72
PER_COLUMN, PADDING = 8, 40
"""Pixels: for each column of the boxes' fixed-width text, and around it."""


@dataclass(frozen=True, slots=True)
class Box:
    standing: Standing
    caption: str
    x: int
    y: int
    width: int


@dataclass(frozen=True, slots=True)
class Graph:
    boxes: list[Box]
    edges: list[tuple[str, bool]]
    """Each is an SVG path, and whether it leads to a review."""
    width: int
    height: int


def laid_out(use: Use, agent: str, held: Mapping[str, str]) -> Graph:
    """The boxes are as wide as the longest text, so that no name is cut.

    `held` says, by its id, what keeps a subtask from working.
    """
    plan = Plan.of(use)
    columns: dict[str, int] = {}
    for id in TopologicalSorter({node.id: plan.awaited_by(node) for node in plan.nodes}).static_order():
        columns[id] = max((columns[other] + 1 for other in plan.awaited_by(plan.node(id))), default=0)
    boxes, filled = {}, Counter[int]()
    nodes = standings(plan, use)
    captions = {
        id: f"{_state(it, held)} · {f'round {it.rounds}' if it.rounds > 1 else it.node.agent or agent}"
        for id, it in nodes.items()
    }
    width = max(NARROWEST, PADDING + PER_COLUMN * max(map(_columns, [*captions, *captions.values()])))
    for id, it in nodes.items():
        boxes[id] = Box(it, captions[id], columns[id] * (width + GAP), filled[columns[id]] * DOWN, width)
        filled[columns[id]] += 1
    links = ((source, node) for node in plan.nodes for source in plan.awaited_by(node))
    edges = [(_curve(boxes[source], boxes[node.id]), source == node.reviews) for source, node in links]
    across, down = max(filled) * (width + GAP) + width, (max(filled.values()) - 1) * DOWN + HEIGHT
    return Graph(list(boxes.values()), edges, across, down)


def _state(node: Standing, held: Mapping[str, str]) -> str:
    return held.get(node.child.spawned.child, node.shown) if node.child else node.shown


def _columns(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def _curve(start: Box, end: Box) -> str:
    """One that skips a column runs in the gap below its row, clear of the boxes."""
    x1, y1, x2, y2 = start.x + start.width, start.y + HEIGHT // 2, end.x, end.y + HEIGHT // 2
    lane = y1 + DOWN // 2

    def bend(x: int, from_y: int, to_y: int) -> str:
        return f"C{x + GAP // 2} {from_y} {x + GAP // 2} {to_y} {x + GAP} {to_y}"

    if x2 - x1 == GAP:
        return f"M{x1} {y1} {bend(x1, y1, y2)}"
    return f"M{x1} {y1} {bend(x1, y1, lane)} H{x2 - GAP} {bend(x2 - GAP, lane, y2)}"
