"""The forge tools, tied to the forges that one task may use."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import replace

from skills.forge import checkouts, ci, code, commits, issues, pulls, pushes, releases
from skills.forge.client import Forge
from skills.forge.scope import Scope
from skills.settings import Shell
from skills.tool import Context, Function, Tool
from storage.chat import Json

TOOLS = tuple(
    tool for part in (code, checkouts, pushes, issues, pulls, ci, commits, releases) for tool in part.TOOLS
)
"""Each takes a `Scope` where other tools take a `Context`."""

MOST_REPOS_NAMED = 20
STILL_AT_WORK = 12.0
"""Seconds for which a forge may go on with a request whose sender is gone. GitHub gives up after ten."""


def tools(forges: Sequence[Forge], shell: Shell) -> tuple[Tool, ...]:
    def scoped(function: Function) -> Function:
        return lambda context, arguments: function(Scope(context, forges, shell), arguments)

    places = [(f.name, f.settings.api_url, f.settings.repos, f.settings.documents) for f in forges]
    publishes = any(forge.settings.documents for forge in forges)
    return tuple(
        replace(
            tool,
            run=scoped(tool.run),
            preview=tool.preview and scoped(tool.preview),
            asks=tool.asks and scoped(tool.asks),
            check=tool.check and (scoped(tool.check) if tool.stoppable else _patient(scoped(tool.check))),
            listed=False,
            hint=_repos(forges),
            config=json.dumps(places),
        )
        for tool in TOOLS
        if publishes or tool is not commits.publish_document
    )


def _repos(forges: Sequence[Forge]) -> str:
    names = [f"{forge.name}:" * (len(forges) > 1) + repo for forge in forges for repo in forge.settings.repos]
    more = " and more" * (len(names) > MOST_REPOS_NAMED)
    return f"`repo` is OWNER/NAME, among {', '.join(names[:MOST_REPOS_NAMED])}{more}."


def _patient(check: Function) -> Function:
    """The same check, made again after a pause, since an effect may still be on its way."""

    async def look(context: Context, arguments: Json) -> bool | None:
        happened: bool | None = await check(context, arguments)
        for share in (0.05, 0.15, 0.3, 0.5):
            if happened is False:
                await asyncio.sleep(STILL_AT_WORK * share)
                happened = await check(context, arguments)
        return happened

    return look
