"""The two ways that events arrive, and what a stored one means.

The socket runs on aiohttp, because the SDK's client reconnects without saying so and hides the gap.
"""

import asyncio
import logging
from contextlib import suppress
from typing import NoReturn

import aiohttp
from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.async_app import AsyncApp, AsyncBoltRequest

from adapters.errors import PlatformError, RateLimited, Unavailable
from adapters.events import Click, Deleted, Edited, Event
from adapters.slack import content
from adapters.slack.api import Api, reaching_slack
from adapters.slack.directory import SlackDirectory
from adapters.slack.feed import Feed
from adapters.slack.people import People
from storage.chat import Json

log = logging.getLogger(__name__)

HEARTBEAT = 8.0
"""Seconds of silence before a ping. With no answer in half as long again, the socket is dropped."""
HTTP_CATCH_UP_EVERY = 900.0
"""Over HTTP nothing shows that events went missing, so every so often that is assumed."""
FIRST_PAUSE, LONGEST_RECONNECT_PAUSE, LONGEST_CATCH_UP_PAUSE = 0.2, 10.0, 600.0


class SlackListener:
    def __init__(
        self, api: Api, app: AsyncApp, feed: Feed, people: People, directory: SlackDirectory, *, socket: bool
    ) -> None:
        self._api, self._app, self._feed, self._people, self._directory = api, app, feed, people, directory
        self._socket = socket
        self.problem: str | None = "Connecting to Slack."

    async def listen(self) -> NoReturn:
        await (self._keep_socket() if self._socket else self._keep_checking())

    async def read(self, payload: Json) -> Event | None:
        try:
            return await self._meaning(payload)
        except content.MALFORMED as error:
            log.warning("Skipped a malformed Slack event: %r", error)
            return None

    async def _meaning(self, payload: Json) -> Event | None:
        room = payload["room"]
        match payload["kind"]:
            case "said":
                return await self._directory.message(room, payload["message"])
            case "edited":
                message = await self._directory.message(room, payload["message"])
                before = content.mentions(content.body(payload["previous"]))
                return Edited(message, tuple(user for user in message.mentions if user not in before))
            case "deleted":
                return Deleted(room, payload["ts"])
        person = await self._people.afresh(payload["user"])
        form = payload.get("form", {})
        return Click(room, payload["thread"], payload["key"], person, payload["control"], **form)

    async def serve(self, request: web.Request) -> web.Response:
        """An event or interaction over HTTP. Bolt checks its signature."""
        try:
            response = await self._app.async_dispatch(await to_bolt_request(request))
        except content.MALFORMED:
            return web.Response(status=400, text="This is not a request from Slack.")
        if response.status == 401:
            log.warning(
                "Refused a request that Slack did not sign. If it did, check signing_secret and the clock."
            )
        # Slack would send an event that nothing handles again and again.
        return web.Response() if response.status == 404 else await to_aiohttp_response(response)

    async def _keep_checking(self) -> NoReturn:
        while True:
            await self._feed.mark_start()
            await self._catch_up()
            await asyncio.sleep(HTTP_CATCH_UP_EVERY)
            self._feed.note_gap()

    async def _catch_up(self) -> None:
        """Live events flow even where this fails, so a failure is logged and does not count as a problem."""
        pause = 5.0
        while not await self._feed.catch_up() and (self._socket or pause < LONGEST_CATCH_UP_PAUSE):
            self.problem = None
            await asyncio.sleep(pause)
            pause = min(pause * 2, LONGEST_CATCH_UP_PAUSE)
        self.problem = None

    async def _keep_socket(self) -> NoReturn:
        pause = FIRST_PAUSE
        async with asyncio.TaskGroup() as tasks:  # What has arrived is stored even if its socket drops.
            while True:
                try:
                    await self._hold_socket(tasks)
                    self.problem, pause = "The connection to Slack closed. Reconnecting.", FIRST_PAUSE
                    log.info(self.problem)
                except PlatformError as error:
                    self.problem, pause = str(error), min(pause * 2, LONGEST_RECONNECT_PAUSE)
                    log.warning("Could not connect to Slack: %s", error)
                    if isinstance(error, RateLimited):
                        await asyncio.sleep(error.retry_after)
                await asyncio.sleep(pause)

    async def _hold_socket(self, tasks: asyncio.TaskGroup) -> None:
        address = await self._api.socket_address()
        await self._feed.mark_start()
        with reaching_slack():
            async with self._api.session.ws_connect(
                address,
                heartbeat=HEARTBEAT,
                timeout=aiohttp.ClientWSTimeout(ws_close=1),
                proxy=self._api.client.proxy,
            ) as socket:
                if _envelope(await socket.receive(timeout=10)).get("type") != "hello":
                    raise Unavailable("Slack closed the connection at once. Check that Socket Mode is on.")
                self._feed.note_gap()
                self.problem = "Catching up with Slack."
                catching_up = tasks.create_task(self._catch_up())
                try:
                    async for frame in socket:
                        if (envelope := _envelope(frame)).get("type") == "disconnect":
                            return
                        if "envelope_id" in envelope:
                            tasks.create_task(self._answer(socket, envelope))
                finally:
                    catching_up.cancel()

    async def _answer(self, socket: aiohttp.ClientWebSocketResponse, envelope: Json) -> None:
        try:
            response = await self._app.async_dispatch(
                AsyncBoltRequest(mode="socket_mode", body=envelope["payload"])
            )
            if response.status >= 500:
                return  # It was not stored, so Slack should send it again.
        except Exception as error:
            log.warning("Skipped a malformed Slack event: %r", error)
        with suppress(ConnectionError, aiohttp.ClientError):
            await socket.send_json({"envelope_id": envelope["envelope_id"]})


def _envelope(frame: aiohttp.WSMessage) -> Json:
    if frame.type is aiohttp.WSMsgType.TEXT:
        with suppress(ValueError):
            if isinstance(envelope := frame.json(), dict):
                return envelope
        log.warning("Skipped a malformed frame from Slack.")
    return {}
