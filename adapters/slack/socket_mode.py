"""Keeping a Socket Mode connection open.

It runs on aiohttp, because the SDK's client reconnects without saying so and hides the gap.
"""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import NoReturn

import aiohttp
from aiohttp import ClientWebSocketResponse as Socket
from slack_bolt.async_app import AsyncApp, AsyncBoltRequest

from adapters.errors import PlatformError, Unavailable
from adapters.slack.api import Api, reaching_slack
from adapters.slack.feed import Feed, Report
from storage.chat import Json
from storage.retrying import Backoff

log = logging.getLogger(__name__)

HEARTBEAT = 8.0
"""Seconds of silence before a ping. With no answer in half as long again, the socket is dropped."""
FIRST_PAUSE, LONGEST_PAUSE = 0.2, 10.0

Spawn = Callable[[Coroutine[None, None, None]], asyncio.Task[None]]


class SocketMode:
    def __init__(self, api: Api, app: AsyncApp, feed: Feed) -> None:
        self._api, self._app, self._feed = api, app, feed

    async def run(self, report: Report) -> NoReturn:
        pauses = Backoff(FIRST_PAUSE, LONGEST_PAUSE)
        async with asyncio.TaskGroup() as tasks:  # What has arrived is stored even if its socket drops.
            while True:
                try:
                    await self._feed.mark_start()
                    await self._stay_connected(tasks.create_task, report)
                    report(closed := "The connection to Slack closed. Reconnecting.")
                    log.info(closed)
                    pauses.reset()
                    pause = pauses.after()
                except PlatformError as error:
                    report(str(error))
                    log.warning("Could not connect to Slack: %s", error)
                    pause = pauses.after(error)
                await asyncio.sleep(pause)

    async def _stay_connected(self, spawn: Spawn, report: Report) -> None:
        """Receive events from one gap to the next."""
        socket = await self._open()
        self._feed.note_gap()
        report("Catching up with Slack.")
        catching_up = spawn(self._feed.catch_up(report))
        try:
            # Slack replaces every socket after some hours. Overlapping the two leaves nothing to catch up.
            while await self._receive(socket, spawn):
                draining = spawn(self._drain(socket, spawn))
                try:
                    successor = await self._open()
                finally:
                    overlapped = draining.cancel()
                    await socket.close()
                socket = successor
                if not overlapped:
                    return
        finally:
            catching_up.cancel()
            await socket.close()

    async def _open(self) -> Socket:
        address = await self._api.socket_address()
        with reaching_slack():
            socket = await self._api.session.ws_connect(
                address, heartbeat=HEARTBEAT, timeout=aiohttp.ClientWSTimeout(ws_close=1)
            )
        with suppress(TimeoutError):
            if _envelope(await socket.receive(timeout=10)).get("type") == "hello":
                return socket
        await socket.close()
        raise Unavailable("Slack did not open the connection. Check that Socket Mode is on.")

    async def _receive(self, socket: Socket, spawn: Spawn) -> bool:
        """Receive until the socket closes, or until Slack warns that it will, which returns True."""
        with suppress(ConnectionError, aiohttp.ClientError):
            async for frame in socket:
                if (envelope := _envelope(frame)).get("type") == "disconnect":
                    return envelope.get("reason") == "warning"
                if "envelope_id" in envelope:
                    spawn(self._answer(socket, envelope))
        return False

    async def _drain(self, socket: Socket, spawn: Spawn) -> None:
        while await self._receive(socket, spawn):
            pass

    async def _answer(self, socket: Socket, envelope: Json) -> None:
        try:
            request = AsyncBoltRequest(mode="socket_mode", body=envelope["payload"])
            if (await self._app.async_dispatch(request)).status >= 500:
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
