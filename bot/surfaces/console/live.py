"""Tells an open page when to fetch itself again. The stream carries no content, so it can leak none."""

import asyncio
import time
from contextlib import suppress

from aiohttp import web

from bot.surfaces.console.site import Watcher
from bot.surfaces.console.visit import HEADERS, Visit

LONGEST = 300
"""Seconds. The browser then connects again, and its session is checked again."""
HEARTBEAT = 20
PAUSE = 0.08
MOST_FOR_ONE_PERSON = 20


async def stream(visit: Visit) -> web.StreamResponse:
    site, key = visit.site, ""
    if task := visit.query("task"):
        key = (await visit.access.task(task)).id
    elif room := visit.query("room"):
        key = (await visit.room(room)).id
    watcher = Watcher(visit.person.id, key)
    site.watchers.append(watcher)
    site.dismiss([each for each in site.watchers if each.identity == watcher.identity][:-MOST_FOR_ONE_PERSON])
    headers = HEADERS | {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
    response, until = web.StreamResponse(headers=headers), time.monotonic() + LONGEST
    watcher.woken.set()  # Something may have changed since the page was drawn.
    try:
        with suppress(ConnectionError):
            await response.prepare(visit.request)
            while watcher in site.watchers and time.monotonic() < until:
                await response.write(await _news(watcher))
                await asyncio.sleep(PAUSE)
    finally:
        site.dismiss([watcher])
    return response


async def _news(watcher: Watcher) -> bytes:
    try:
        await asyncio.wait_for(watcher.woken.wait(), HEARTBEAT)
    except TimeoutError:
        return b"data: nothing\n\n"
    watcher.woken.clear()
    concerned, watcher.concerned = watcher.concerned, False
    return b"data: here\n\n" if concerned else b"data: elsewhere\n\n"
