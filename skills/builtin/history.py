"""Lets a model search what earlier tasks were about, and what they concluded."""

import json
from datetime import UTC, datetime

from skills.tool import Context, Result, tool
from storage import listings, tasks
from storage.tasks import Task

MOST_SHOWN = 5
MOST_RANKED = 20
FIRST_WEIGHED = 200
EXCERPT = 2000


@tool("read", "Search earlier tasks for “{words}”", listed=False)
async def search_tasks(context: Context, words: str) -> Result:
    """Find what earlier tasks concluded, by a plain question or a few words. It finds only tasks that
    everyone in this room could open."""
    from storage.fulltext import ranking, terms

    query, sought = terms.of_query(words), terms.words_of_query(words)
    found = await _candidates(context, sought, FIRST_WEIGHED)
    if len(found) < MOST_SHOWN:  # Only now is it worth weighing every match.
        found = await _candidates(context, sought, 2**62)
    texts = [ranking.Text((), [*filter(None, map(terms.terms, text.split("\n")))]) for _, text in found]
    ranked = sorted(zip(ranking.scores(query, texts), found, strict=True), key=lambda it: -it[0].value)
    shown = [hit for _, hit in ranked[:MOST_SHOWN]]
    async with context.store.reading() as tx:
        quotes = await tasks.titles_as_quotes(tx, [task for task, _ in shown])
    lines = "\n".join(_line(task, terms.excerpt(text, set(query), EXCERPT)) for task, text in shown)
    return Result(lines or "[No earlier task has any of those words.]", quotes=quotes)


async def _candidates(
    context: Context, sought: tuple[list[str], list[str]], weighed: int
) -> list[tuple[Task, str]]:
    """Finds the likeliest matches that everyone in the room could open, each with its text."""
    async with context.store.reading() as tx:
        hits = await listings.best_matches(tx, sought, context.task.home, MOST_RANKED, weighed)
    found: list[tuple[Task, str]] = []
    for id, text in dict.fromkeys(hits):
        async with context.store.reading() as tx:
            task = await tasks.get(tx, id)
        if await context.room.could_open(task):
            found.append((task, text))
        if len(found) == MOST_RANKED:
            break
    return found


def _line(task: Task, text: str) -> str:
    day = datetime.fromtimestamp(task.created_at / 1000, UTC).date().isoformat()
    return json.dumps({"on": day, "for": task.requester.name, "text": text}, ensure_ascii=False)


TOOLS = (search_tasks,)
