"""What earlier tasks concluded."""

import json
from datetime import UTC, datetime

from skills.tool import Context, tool
from storage import search, tasks

MOST_SHOWN = 5
MOST_WEIGHED = 200
EXCERPT = 2000


@tool("read", "Search earlier tasks for “{words}”", listed=False)
async def search_tasks(context: Context, words: str) -> str:
    """Find what earlier tasks concluded, by a few words that must all occur. It finds only tasks that
    everyone in this room could open."""
    async with context.store.reading() as tx:
        hits = [(await tasks.get(tx, id), text) for id, text in await search.find(tx, words, MOST_WEIGHED)]
    lines: list[str] = []
    for task, text in hits:
        if len(lines) < MOST_SHOWN and task.home != context.task.home and await context.room.could_open(task):
            day = datetime.fromtimestamp(task.created_at / 1000, UTC).date().isoformat()
            lines.append(
                json.dumps(
                    {"on": day, "for": task.requester.name, "text": text[:EXCERPT]}, ensure_ascii=False
                )
            )
    return "\n".join(lines) or "[No earlier task has all those words.]"


TOOLS = (search_tasks,)
