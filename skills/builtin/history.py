"""What earlier tasks concluded."""

import json
from datetime import UTC, datetime

from skills.tool import Context, Result, tool
from storage import search, tasks
from storage.tasks import Task

MOST_SHOWN = 5
MOST_WEIGHED = 200
EXCERPT = 2000


@tool("read", "Search earlier tasks for “{words}”", listed=False)
async def search_tasks(context: Context, words: str) -> Result:
    """Find what earlier tasks concluded, by a few words that must all occur. It finds only tasks that
    everyone in this room could open."""
    async with context.store.reading() as tx:
        hits = [(await tasks.get(tx, id), text) for id, text in await search.find(tx, words, MOST_WEIGHED)]
    shown: list[tuple[Task, str]] = []
    for task, text in hits:
        if len(shown) < MOST_SHOWN and task.home != context.task.home and await context.room.could_open(task):
            shown.append((task, text))
    async with context.store.reading() as tx:
        quotes = await tasks.titles_as_quotes(tx, [task for task, _ in shown])
    lines = "\n".join(_line(task, text) for task, text in shown)
    return Result(lines or "[No earlier task has all those words.]", quotes=quotes)


def _line(task: Task, text: str) -> str:
    day = datetime.fromtimestamp(task.created_at / 1000, UTC).date().isoformat()
    return json.dumps({"on": day, "for": task.requester.name, "text": text[:EXCERPT]}, ensure_ascii=False)


TOOLS = (search_tasks,)
