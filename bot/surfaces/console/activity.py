"""Lists of tasks: all that a person can open, and those that wait on them."""

import asyncio
import re
from typing import get_args

from aiohttp import web

from bot.core.access import Access
from bot.delivery.view.scenes import scene_of
from bot.surfaces.console import transcript
from bot.surfaces.console.task import offered, waiting_card
from bot.surfaces.console.transcript import ThreadItem
from bot.surfaces.console.visit import Visit, number
from gate.roles import OPERATOR
from storage import listings, search, tasks
from storage.chat import Json
from storage.tasks import Origin, Task, account_name

SHOWN = 50
MOST_KEPT = 200
MOST_CONCLUSIONS = 200
ROOMS_AT_ONCE = 8

# Hops along an index from each room to the next, so it reads one task for each room and no more.
_SHARED_ROOMS = """
    WITH RECURSIVE used (room) AS (
        SELECT CAST('' AS TEXT) UNION ALL
        SELECT (SELECT min(room) FROM tasks
                WHERE workspace = :workspace AND platform = :platform AND room > used.room)
        FROM used WHERE room IS NOT NULL
    )
    SELECT agent, tasks.room FROM used CROSS JOIN tasks WHERE direct = 0 AND id = (
        SELECT id FROM tasks WHERE workspace = :workspace AND platform = :platform AND room = used.room
        ORDER BY thread DESC LIMIT 1
    )"""


async def show(visit: Visit) -> web.Response:
    chosen = {name: value for name in ("state", "agent", "origin") if (value := visit.query(name))}
    audience, values = await _audience(visit.access)
    conditions = [*(f"{name} = :{name}" for name in chosen), audience]
    before = number(visit.query("before")) or 2**62
    async with visit.store.reading() as tx:
        if words := visit.query("q")[:200]:
            concluded = [id for id, _ in await search.find(tx, words, MOST_CONCLUSIONS, ranked=False)]
            found = _among("id", "found", [words, *concluded], values)
            conditions.append(f"(lower(title) LIKE lower(:words) ESCAPE '!' OR {found})")
            values["words"] = f"%{re.sub('[%_!]', lambda match: '!' + match[0], words)}%"
        listed = await tasks.select(
            tx,
            f"""{" AND ".join(conditions)} AND created_at <= :before AND (created_at < :before OR id < :last)
                ORDER BY created_at DESC, id DESC LIMIT {SHOWN + 1}""",
            before=before,
            last=visit.query("last"),
            **chosen | values,
        )
        shown = [
            it for it in await tasks.as_shown(tx, listed[:SHOWN]) if chosen.get("state") in (None, it.state)
        ]
        shown = await listings.with_whole_costs(tx, shown)
    older = {"before": listed[SHOWN - 1].created_at, "last": listed[SHOWN - 1].id} if listed[SHOWN:] else None
    return await visit.page("activity", tasks=shown, older=older, origins=get_args(Origin))


async def waiting(visit: Visit) -> web.Response:
    """A card that is on the screen keeps its place when it is settled, and new ones come after it."""
    shown = re.findall(r"([0-9a-f]{16})-([0-9]{1,9})", visit.request.headers.get("Shown-Cards", ""))
    kept = [card for id, step in shown[:MOST_KEPT] for card in await _card(visit, id, int(step))]
    cards, waiting = {turn.id: (task, turn) for task, turn in kept}, await visit.access.waiting()
    for task in waiting[:SHOWN]:
        async with visit.store.reading() as tx:
            cards |= {turn.id: (task, turn) for turn in await waiting_card(visit, tx, task)}
    return await visit.page(
        "waiting",
        cards=[
            (task, await visit.access.can_open(task), await offered(visit, task, turn))
            for task, turn in cards.values()
        ],
        more=len({task.id for task in waiting} - {task.id for task, turn in cards.values() if turn.waits}),
    )


async def _card(visit: Visit, id: str, step: int) -> list[tuple[Task, ThreadItem]]:
    """A card by its number, for whoever can open its task or is one of its approvers."""
    async with visit.store.reading() as tx:
        if not (found := await tasks.starting_with(tx, id)):
            return []
        scene = await scene_of(tx, visit.workspace, task := found[0])
        turns = [turn for turn in transcript.cards(scene) if turn.card == step]
        approvers = scene.roles.approvers_of(task, scene.record.cards.get(step))
    may_see = visit.access.identity in approvers or await visit.access.can_open(task)
    return [(task, turn) for turn in turns if may_see]


async def _audience(access: Access) -> tuple[str, Json]:
    """SQL that holds for the tasks that this person can open. A DM holds only its own person's tasks."""
    values: Json = {}
    if access.identity == OPERATOR.id:
        return "1 = 1", values
    accounts = [f"{platform}:{id}" for platform, id in access.accounts.items()]
    # `|| ''` keeps the planner on the index by age, where it can stop at the first page.
    either = [_among("requester || ''", "me", accounts, values)]
    for platform in access.accounts:
        if rooms := await rooms_on(access, platform):
            values[platform] = platform
            either.append(
                f"(platform || '' = :{platform} AND {_among('room', platform, list(rooms), values)})"
            )
    return f"({' OR '.join(either)})", values


async def rooms_on(access: Access, platform: str) -> dict[str, str]:
    """From each shared room that holds a task and this person, to an agent that has worked there."""
    async with access.workspace.store.reading() as tx:
        used = await tx.run(_SHARED_ROOMS, platform=platform)
    turn = asyncio.Semaphore(ROOMS_AT_ONCE)

    async def is_in(agent: str, room: str) -> bool:
        async with turn:
            return await access.is_in(account_name(platform, agent), room)

    inside = await asyncio.gather(*(is_in(*row) for row in used))
    return {row["room"]: row["agent"] for row, yes in zip(used, inside, strict=True) if yes}


def _among(column: str, name: str, options: list[str], values: Json) -> str:
    named = {f"{name}{index}": option for index, option in enumerate(options)}
    values |= named
    return f"{column} IN (:{', :'.join(named)})"
