"""Tools that search what the team has said and written. What they need is imported at first use."""

from typing import Annotated

from pydantic import Field

from bot.engine.agents.context import BotContext
from bot.engine.agents.setup import allowed_sources, knowledge_among
from skills.builtin.chat import moment
from skills.tool import Result, ToolError, tool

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


@tool("read", "Search the documents")
async def search_docs(context: BotContext, query: Query) -> str:
    """Find passages in the team's documents, by a plain question or several phrasings of it."""
    from bot.engine.search.docs import search

    workspace, home = context.workspace, context.lineage[-1]
    people = {*context.record.speakers, context.task.requester}
    allowed = allowed_sources(workspace, context.task.agent, people, home)
    if not (names := knowledge_among(allowed)):
        raise ToolError("These documents are kept to other people or rooms.")
    return await search(workspace, context.resources, names, [query] if isinstance(query, str) else query)
