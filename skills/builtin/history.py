"""Lets a model search what earlier tasks were about, and what they concluded."""

import json
from datetime import UTC, datetime

from skills.tool import Context, Result, tool
from storage import listings, tasks
from storage.tasks import Task

MOST_SHOWN = 5
FIRST_WEIGHED = 200


@tool("read", "Search earlier tasks for “{words}”", listed=False)
async def search_tasks(context: Context, words: str) -> Result:
    """Find what earlier tasks concluded, by a few words that must all occur. It finds only tasks that
    everyone in this room could open."""
    shown = await _best(context, words, FIRST_WEIGHED)
    if len(shown) < MOST_SHOWN:  # Only now is it worth weighing every match.
        shown = await _best(context, words, 2**62)
    async with context.store.reading() as tx:
        quotes = await tasks.titles_as_quotes(tx, [task for task, _ in shown])
    lines = "\n".join(_line(task, text) for task, text in shown)
    return Result(lines or "[No earlier task has all those words.]", quotes=quotes)


async def _best(context: Context, words: str, weighed: int) -> list[tuple[Task, str]]:
    """Finds the best matches that everyone in the room could open, each with its text."""
    async with context.store.reading() as tx:
        hits = await listings.best_matches(tx, words, context.task.home, MOST_SHOWN, weighed)
    shown: list[tuple[Task, str]] = []
    for id, text in hits:
        async with context.store.reading() as tx:
            task = await tasks.get(tx, id)
        if await context.room.could_open(task):
            shown.append((task, text))
        if len(shown) == MOST_SHOWN:
            break
    return shown


def _line(task: Task, text: str) -> str:
    day = datetime.fromtimestamp(task.created_at / 1000, UTC).date().isoformat()
    return json.dumps({"on": day, "for": task.requester.name, "text": text}, ensure_ascii=False)


TOOLS = (search_tasks,)
