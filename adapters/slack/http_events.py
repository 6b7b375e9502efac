"""Events and interactions that Slack posts to the bot's own address."""

import asyncio
import logging
from typing import NoReturn

from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.async_app import AsyncApp

from adapters.slack.content import MALFORMED
from adapters.slack.feed import Feed, Report

log = logging.getLogger(__name__)

CATCH_UP_EVERY = 900.0
"""Nothing shows that events went missing, so every so often that is assumed."""


class HttpEvents:
    def __init__(self, app: AsyncApp, feed: Feed) -> None:
        self._app, self._feed = app, feed

    async def run(self, report: Report) -> NoReturn:
        while True:
            await self._feed.mark_start()
            await self._feed.catch_up(report, patience=CATCH_UP_EVERY)
            await asyncio.sleep(CATCH_UP_EVERY)
            self._feed.suspect_gap()

    async def serve(self, request: web.Request) -> web.Response:
        """Pass a request to Bolt, which checks its signature."""
        try:
            response = await self._app.async_dispatch(await to_bolt_request(request))
        except MALFORMED:
            return web.Response(status=400, text="This is not a request from Slack.")
        if response.status == 401:
            log.warning(
                "Refused a request that Slack did not sign. If it did, check signing_secret and the clock."
            )
        # Slack would send an event that nothing handles again and again.
        return web.Response() if response.status == 404 else await to_aiohttp_response(response)
