"""A plan laid out from left to right: each node stands one column after the last that it waits for. Pure."""

from collections import Counter
from dataclasses import dataclass
from graphlib import TopologicalSorter

from bot.teams.plans import Plan, Standing, standings
from storage.record import Use

WIDTH, HEIGHT, ACROSS, DOWN = 140, 56, 172, 72


@dataclass(frozen=True, slots=True)
class Box:
    standing: Standing
    x: int
    y: int


@dataclass(frozen=True, slots=True)
class Graph:
    boxes: list[Box]
    edges: list[tuple[str, bool]]
    """Each is an SVG path, and whether it leads to a review."""
    width: int
    height: int


def laid_out(use: Use) -> Graph:
    plan = Plan.of(use)
    columns: dict[str, int] = {}
    for id in TopologicalSorter({node.id: plan.awaited_by(node) for node in plan.nodes}).static_order():
        columns[id] = max((columns[other] + 1 for other in plan.awaited_by(plan.node(id))), default=0)
    boxes, filled = {}, Counter[int]()
    for id, standing in standings(plan, use).items():
        boxes[id] = Box(standing, columns[id] * ACROSS, filled[columns[id]] * DOWN)
        filled[columns[id]] += 1
    edges = [
        (_curve(boxes[source], boxes[node.id]), source == node.reviews)
        for node in plan.nodes
        for source in plan.awaited_by(node)
    ]
    return Graph(
        list(boxes.values()), edges, max(filled) * ACROSS + WIDTH, (max(filled.values()) - 1) * DOWN + HEIGHT
    )


def _curve(start: Box, end: Box) -> str:
    """One that skips a column runs in the gap below its row, clear of the boxes."""
    x1, y1, x2, y2 = start.x + WIDTH, start.y + HEIGHT // 2, end.x, end.y + HEIGHT // 2
    gap, lane = ACROSS - WIDTH, y1 + DOWN // 2

    def bend(x: int, from_y: int, to_y: int) -> str:
        return f"C{x + gap // 2} {from_y} {x + gap // 2} {to_y} {x + gap} {to_y}"

    if x2 - x1 == gap:
        return f"M{x1} {y1} {bend(x1, y1, y2)}"
    return f"M{x1} {y1} {bend(x1, y1, lane)} H{x2 - gap} {bend(x2 - gap, lane, y2)}"
