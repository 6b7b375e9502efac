"""Searching through SearXNG or Brave."""

import html
import re
from typing import Annotated

from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError
from yarl import URL

from skills import http
from skills.settings import Web
from skills.tool import Context, Result, Tool, ToolError, tool
from skills.web.addresses import parsed

MOST_RESULTS = 10


class _Hit(BaseModel):
    url: str | None = None
    title: str | None = None
    summary: str | None = Field(None, validation_alias=AliasChoices("content", "description"))


class _Results(BaseModel):
    hits: list[_Hit] = Field([], validation_alias=AliasChoices("results", AliasPath("web", "results")))


def search_tool(settings: Web) -> Tool:
    @tool("read", "Search the web for “{query}”")
    async def web_search(
        context: Context, query: Annotated[str, Field(min_length=1, max_length=400)]
    ) -> Result:
        """Search the web."""
        hits = [(url, hit) for hit in await _search(settings, query) if (url := parsed(hit.url or ""))]
        del hits[MOST_RESULTS:]
        text = "\n\n".join(f"{_plain(hit.title)}\n{url}\n{_plain(hit.summary)}".strip() for url, hit in hits)
        return Result(text or "[Nothing was found.]", links=tuple(str(url) for url, _ in hits))

    return web_search


async def _search(settings: Web, query: str) -> list[_Hit]:
    headers = {"Accept": "application/json"}
    if settings.brave_api_key:
        engine, fix = "Brave", "An admin should check brave_api_key under [web]."
        url = URL(f"{settings.brave_url}/res/v1/web/search").with_query(q=query, count=MOST_RESULTS)
        headers["X-Subscription-Token"] = settings.brave_api_key.get_secret_value()
    else:
        engine, fix = "SearXNG", "An admin should check searxng_url, and that its search.formats has json."
        url = URL(f"{settings.searxng_url}/search").with_query(q=query, format="json")
    seconds = settings.timeout_seconds
    answer = await http.request("GET", url, headers=headers, seconds=seconds, most_bytes=2**21)
    if answer.status != 200:
        busy = answer.status == 429 or answer.status >= 500
        raise ToolError(f"{engine} answered {answer.status}. {'Try again later.' if busy else fix}")
    try:
        return _Results.model_validate_json(answer.content).hits
    except ValidationError:
        raise ToolError(f"{engine} did not answer with search results. {fix}") from None


def _plain(markup: str | None) -> str:
    return " ".join(html.unescape(re.sub(r"</?\w+>", "", (markup or "")[:500])).split())
