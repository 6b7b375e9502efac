"""Finds the lists of tasks that people read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from storage import search, tasks
from storage.chat import Json
from storage.database import Transaction, among
from storage.tasks import Task

# The same as `tasks.as_shown`, for a condition.
_SHOWN_STATE = """CASE WHEN state <> 'working' THEN state ELSE coalesce((
    SELECT state FROM tasks AS child WHERE workspace = :workspace AND home = tasks.id AND parent IS NOT NULL
    AND state IN ('approval', 'unconfirmed') ORDER BY +created_at LIMIT 1), state) END"""


@dataclass(frozen=True, slots=True)
class Audience:
    """Says which tasks one person can open: those of their accounts, and those in their shared rooms."""

    accounts: Sequence[str]
    rooms: Mapping[str, Sequence[str]]
    """By platform."""


@dataclass(frozen=True, slots=True)
class Filter:
    """Says which tasks a list holds. An empty field leaves out none."""

    state: str = ""
    agent: str = ""
    origin: str = ""
    words: str = ""
    all_subtasks: bool = False
    """Otherwise a subtask is listed only while it waits."""


def open_to(audience: Audience | None) -> tuple[str, Json]:
    """Gives the condition that a task is open to this audience. With none, every task is."""
    if audience is None:
        return "1 = 1", {}
    # `|| ''` keeps the planner on the index by age, where it can stop at the first page.
    accounts, values = among(audience.accounts, "account")
    either = [f"requester || '' IN {accounts}"]
    for platform, ids in audience.rooms.items():
        rooms, named = among(ids, platform)
        either.append(f"(platform || '' = :{platform} AND room IN {rooms})")
        values |= named | {platform: platform}
    return f"({' OR '.join(either)})", dict(values)


async def newest(
    tx: Transaction, audience: Audience | None, only: Filter, before: tuple[int, str], limit: int
) -> list[Task]:
    """Lists the tasks that fit, as people see them, from before the one with this time and id."""
    condition, values = open_to(audience)
    columns = {"state": _SHOWN_STATE, "agent": "agent", "origin": "origin"}
    chosen = {name: value for name in columns if (value := getattr(only, name))}
    conditions = [condition, *(f"{columns[name]} = :{name}" for name in chosen)]
    if not only.all_subtasks:
        conditions.append("(parent IS NULL OR state IN ('approval', 'question', 'unconfirmed'))")
    if only.words:
        concluded, words = search.concluded(tx, only.words)
        titled, patterns = search.titled(tx, only.words)
        conditions.append(f"(id = :query OR {titled} OR id IN (SELECT task FROM ({concluded}) AS hits))")
        values |= words | patterns | {"query": only.words}
    page = f"""{" AND ".join(conditions)} AND created_at <= :at AND (created_at < :at OR id < :last)
               ORDER BY created_at DESC, id DESC LIMIT :limit"""
    found = await tasks.select(tx, page, at=before[0], last=before[1], limit=limit, **chosen | values)
    return await tasks.as_shown(tx, found)


async def best_matches(
    tx: Transaction, query: tuple[Sequence[str], Sequence[str]], other_than: str, most: int, weighed: int
) -> list[tuple[str, str]]:
    """Lists the id and the text of tasks that resemble a query, best first, and outside one family.

    Of the best `weighed`, it keeps the `most` of each room and requester, which decide who may see a task.
    """
    resembling, values = search.resembling(tx, *query)
    rows = await tx.run(
        f"""SELECT id, text FROM (
                SELECT id, text, score,
                       row_number() OVER (PARTITION BY agent, platform, room, requester ORDER BY score) AS nth
                FROM ({resembling} ORDER BY score LIMIT :weighed) AS hits
                JOIN tasks ON id = task WHERE home <> :home
            ) AS ranked WHERE nth <= :most ORDER BY score""",
        home=other_than,
        most=most,
        weighed=weighed,
        **values,
    )
    return [(row["id"], row["text"]) for row in rows]


async def latest_in_each_room(tx: Transaction, accounts: Mapping[str, str], most: int) -> list[Task]:
    """Lists one person's tasks, newest first, with a limit for each room so that none crowds out another."""
    listed, values = among(list(map(":".join, accounts.items())))
    condition = f"""id IN (SELECT id FROM (
        SELECT id, row_number() OVER (PARTITION BY agent, platform, room ORDER BY created_at DESC) AS nth
        FROM tasks WHERE workspace = :workspace AND requester IN {listed} AND parent IS NULL
    ) AS ranked WHERE nth <= :most) ORDER BY +created_at DESC"""
    return await tasks.select(tx, condition, most=most, **values)


async def shared_rooms(tx: Transaction, platform: str) -> dict[str, str]:
    """Maps each shared room that holds a task to an agent that has worked there."""
    # It hops along an index from each room to the next, and so reads one task for each room and no more.
    rows = await tx.run(
        """WITH RECURSIVE used (room) AS (
               SELECT CAST('' AS TEXT) UNION ALL
               SELECT (SELECT min(room) FROM tasks
                       WHERE workspace = :workspace AND platform = :platform AND room > used.room)
               FROM used WHERE room IS NOT NULL
           )
           SELECT agent, tasks.room FROM used CROSS JOIN tasks WHERE direct = 0 AND id = (
               SELECT id FROM tasks WHERE workspace = :workspace AND platform = :platform AND room = used.room
               ORDER BY thread DESC LIMIT 1
           )""",
        platform=platform,
    )
    return {row["room"]: row["agent"] for row in rows}


async def under_way_in(tx: Transaction, platform: str, room: str) -> list[Task]:
    """Lists the tasks in a room that work or wait, without their subtasks."""
    condition = """platform = :platform AND room = :room AND parent IS NULL
                   AND state IN ('working', 'waiting', 'approval', 'question', 'unconfirmed')"""
    return await tasks.select(tx, condition, platform=platform, room=room)


async def in_threads(tx: Transaction, roots: Sequence[str]) -> list[Task]:
    """Lists the tasks whose thread has one of these roots, on any platform."""
    listed, values = among(roots)
    return await tasks.select(tx, f"thread IN {listed}", **values)


async def with_whole_costs(tx: Transaction, listed: list[Task]) -> list[Task]:
    """Gives the same tasks, each with the cost of its subtasks added to its own."""
    homes, values = among([task.home for task in listed])
    parts = await tasks.select(tx, f"home IN {homes} AND parent IS NOT NULL", **values)
    return [replace(task, cost=total_cost([task, *below(task, parts)])) for task in listed]


def below(task: Task, family: Sequence[Task]) -> list[Task]:
    """Picks those of a family that this task has delegated, directly or through another."""
    return [each for each in family if each.parent and task.id in (each.parent, each.home)]


def total_cost(listed: Sequence[Task]) -> int | None:
    """The sum of these tasks' costs, or None if any one is not known."""
    costs = [task.cost for task in listed]
    return None if None in costs else sum(filter(None, costs))
