"""Tools that search what the team has said and written. What they need is imported at first use."""

from typing import Annotated

from pydantic import Field

from bot.engine.agents.context import BotContext
from skills.builtin.chat import moment
from skills.tool import Result, tool

Phrasing = Annotated[str, Field(min_length=1, max_length=2000)]
Query = Phrasing | Annotated[list[Phrasing], Field(min_length=1, max_length=5)]


@tool("read", "Search the chat", listed=False)
async def search_chat(
    context: BotContext, query: Query, after: str = "", before: str = "", person: str = "", room: str = ""
) -> Result:
    """Find threads in this room's history, and in any further rooms that you may read. `query` is a plain
    question, or several phrasings of it. Narrow it by ISO dates in UTC (from `after`, up to `before`), by
    the `person` who wrote, or by a `room` as a hit's `where` names it. read_thread opens a hit."""
    from bot.engine.search.chat import Question, search

    phrasings = [query] if isinstance(query, str) else query
    question = Question(phrasings, moment(after), moment(before), person.strip(), room)
    return await search(context.workspace, context.lineage[-1], question)
