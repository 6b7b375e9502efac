"""Serves the list of all the tasks that a person can open, and of those that wait on them."""

import re
from typing import get_args

from aiohttp import web

from bot.core import groups
from bot.delivery.view.scenes import scene_of
from bot.operations.tasks import listing
from bot.surfaces.console import transcript
from bot.surfaces.console.task import offered
from bot.surfaces.console.transcript import ThreadItem
from bot.surfaces.console.visit import Visit, number
from storage import listings, tasks
from storage.tasks import Origin, Task

SHOWN = 50
MOST_KEPT = 200


async def show(visit: Visit) -> web.Response:
    state, agent, origin, words = map(visit.query, ("state", "agent", "origin", "q"))
    only = listings.Filter(state, agent, origin, words, all_subtasks=True)
    cursor = f"{number(visit.query('before')) or ''}-{visit.query('last')}"
    shown, following = await listing.page(visit.access, only, SHOWN, cursor)
    older = {"before": shown[-1].created_at, "last": shown[-1].id} if following else None
    async with visit.store.reading() as tx:
        shown = await listings.with_whole_costs(tx, shown)
    return await visit.page("activity", tasks=shown, older=older, origins=get_args(Origin))


async def waiting(visit: Visit) -> web.Response:
    """Shows the waiting cards. One that is on the screen keeps its place when it is settled."""
    shown = re.findall(r"([0-9a-f]{16})-([0-9]{1,9})", visit.request.headers.get("Shown-Cards", ""))
    kept = [card for id, step in shown[:MOST_KEPT] for card in await _card(visit, id, int(step))]
    cards, waiting = {turn.id: (task, turn) for task, turn in kept}, await visit.access.waiting()
    for task in waiting[:SHOWN]:
        async with visit.store.reading() as tx:
            turns = transcript.cards(await scene_of(tx, visit.workspace.config, visit.workspace.roles, task))
        cards |= {turn.id: (task, turn) for turn in turns if turn.waits}
    can_open = visit.access.can_open
    rows = [(task, await can_open(task), await offered(visit, task, it)) for task, it in cards.values()]
    left_out = {task.id for task in waiting} - {task.id for task, turn in cards.values() if turn.waits}
    return await visit.page("waiting", cards=rows, more=len(left_out))


async def _card(visit: Visit, id: str, step: int) -> list[tuple[Task, ThreadItem]]:
    """Finds a card by its number, for whoever can open its task or is one of its approvers."""
    async with visit.store.reading() as tx:
        if not (found := await tasks.starting_with(tx, id)):
            return []
        scene = await scene_of(tx, visit.workspace.config, visit.workspace.roles, task := found[0])
        turns = [turn for turn in transcript.cards(scene) if turn.card == step]
    roles = await groups.roles_in(visit.workspace, task, step, fresh=False)
    approvers = roles.people_for(task, scene.record.cards.get(step))
    may_see = visit.access.identity in approvers or await visit.access.can_open(task)
    return [(task, turn) for turn in turns if may_see]
