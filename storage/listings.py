"""Queries behind the lists of tasks that people read."""

from collections.abc import Sequence
from dataclasses import replace

from storage import tasks
from storage.database import Transaction
from storage.tasks import Task


async def under_way_in(tx: Transaction, platform: str, room: str) -> list[Task]:
    """The tasks in a room that work or wait, without their subtasks."""
    condition = """platform = :platform AND room = :room AND parent IS NULL
                   AND state IN ('working', 'approval', 'question', 'unconfirmed')"""
    return await tasks.select(tx, condition, platform=platform, room=room)


async def in_threads(tx: Transaction, roots: Sequence[str]) -> list[Task]:
    """The tasks whose thread has one of these roots, on any platform."""
    named = {f"root{number}": root for number, root in enumerate(roots)}
    return await tasks.select(tx, f"thread IN (:{', :'.join(named)})", **named) if named else []


async def with_whole_costs(tx: Transaction, listed: list[Task]) -> list[Task]:
    """The same tasks, each with the cost of its subtasks added to its own."""
    named = {f"home{number}": task.home for number, task in enumerate(listed)}
    condition = f"home IN (:{', :'.join(named)}) AND parent IS NOT NULL"
    parts = await tasks.select(tx, condition, **named) if named else []
    return [replace(task, cost=total_cost([task, *below(task, parts)])) for task in listed]


def below(task: Task, family: Sequence[Task]) -> list[Task]:
    """Those of a family that this task has delegated, directly or through another."""
    return [each for each in family if each.parent and task.id in (each.parent, each.home)]


def total_cost(among: Sequence[Task]) -> int | None:
    """None if any one is not known."""
    costs = [task.cost for task in among]
    return None if None in costs else sum(filter(None, costs))
