"""Reading and searching the web."""

from skills.settings import Web
from skills.tool import Tool
from skills.web.fetch import fetch_tool
from skills.web.search import search_tool


def tools(settings: Web) -> list[Tool]:
    searches = settings.searxng_url or settings.brave_api_key
    return [fetch_tool(settings), *([search_tool(settings)] if searches else [])]
