"""Makes every form take effect once: a copy of one that has been acted on gets the first one's answer."""

import asyncio
from collections.abc import Awaitable, Callable

from aiohttp import web

from bot.surfaces.console.visit import Visit

Page = Callable[[Visit], Awaitable[web.StreamResponse]]

KEPT_FOR = 600
"""Seconds. A form that makes something also derives its id from `Visit.key`, which outlasts a restart."""


async def answer(visit: Visit, page: Page) -> web.StreamResponse:
    answers, key = visit.site.answers, visit.key
    if not key:
        return await page(visit)
    if key not in answers:
        answers[key] = asyncio.ensure_future(page(visit))
        asyncio.get_running_loop().call_later(KEPT_FOR, answers.pop, key, None)
    try:
        first = await asyncio.shield(answers[key])
    except Exception:
        answers.pop(key, None)  # Nothing was done, so the same form may be tried again.
        raise
    assert isinstance(first, web.Response)
    copy = web.Response(status=first.status, headers=first.headers, body=first.body)
    copy.cookies.update(first.cookies)
    return copy
