"""How events and interactions reach one app: over its sockets, or signed and posted to its address."""

import asyncio
import contextlib
import hmac
import json
import time
from urllib.parse import urlencode

import aiohttp
from aiohttp import web

from tests.stand_ins.slack.workspace import TEAM


def signed(secret, body, at=None):
    at = str(int(at or time.time()))
    digest = hmac.new(secret.encode(), f"v0:{at}:{body}".encode(), "sha256").hexdigest()
    return {"X-Slack-Request-Timestamp": at, "X-Slack-Signature": f"v0={digest}"}


class Link:
    """An event that finds no socket open is lost. One that is sent and not acknowledged is sent again."""

    def __init__(self, app, session, new_id):
        self.app, self.session, self.new_id = app, session, new_id
        self.sockets, self.silent, self.waiting, self.tasks = [], set(), {}, set()
        self.reachable = True
        self.ack_seconds = 3
        self.retry_pauses = (0, 2, 10)
        """Slack's are 0, 60 and 300 seconds."""
        self._in_order = asyncio.Lock()

    @property
    def connected(self):
        return self.reachable and bool(self.app.request_url or self.sockets)

    def event(self, event):
        payload = {"type": "event_callback", "team_id": TEAM, "event_id": self.new_id("Ev"), "event": event}
        if self.app.request_url or self.sockets:
            self.tasks.add(task := asyncio.create_task(self._keep_sending(json.dumps(payload))))
            task.add_done_callback(self.tasks.discard)

    async def interact(self, payload):
        """Whether the app acknowledged it. An interaction is never sent again."""
        return await self._send("interactive", json.dumps(payload), 0)

    async def serve(self, request):
        socket = web.WebSocketResponse(autoping=False)
        await socket.prepare(request)
        self.sockets.append(socket)
        try:
            await socket.send_json({"type": "hello", "num_connections": len(self.sockets)})
            async for frame in socket:
                if socket in self.silent:
                    continue
                if frame.type is aiohttp.WSMsgType.PING:
                    await socket.pong(frame.data)
                elif frame.type is aiohttp.WSMsgType.TEXT:
                    self.waiting.get(frame.json()["envelope_id"], asyncio.Event()).set()
        except ConnectionError:
            pass
        finally:
            self.sockets.remove(socket)
        return socket

    def fall_silent(self):
        """The open sockets stay open, and carry nothing more."""
        self.silent.update(self.sockets)

    async def hang_up(self):
        await asyncio.gather(*(socket.close() for socket in self.sockets))

    async def _keep_sending(self, payload):
        for attempt, pause in enumerate((*self.retry_pauses, 0)):
            if await self._send("events_api", payload, attempt):
                return
            await asyncio.sleep(pause)

    async def _send(self, kind, payload, attempt):
        with contextlib.suppress(TimeoutError, ConnectionError, aiohttp.ClientError):
            if self.connected:
                send = self._post if self.app.request_url else self._push
                return await send(kind, payload, attempt)
        return False

    async def _push(self, kind, payload, attempt):
        envelope_id = self.new_id("envelope")
        envelope = {"envelope_id": envelope_id, "type": kind, "payload": json.loads(payload)}
        acknowledged = self.waiting[envelope_id] = asyncio.Event()
        try:
            if (socket := self.sockets[-1]) not in self.silent:
                await socket.send_json(envelope | {"retry_attempt": attempt})
            async with asyncio.timeout(self.ack_seconds):
                return await acknowledged.wait()
        finally:
            del self.waiting[envelope_id]

    async def _post(self, kind, payload, attempt):
        body, content_type = payload, "application/json"
        if kind == "interactive":
            body, content_type = urlencode({"payload": payload}), "application/x-www-form-urlencoded"
        headers = signed(self.app.signing_secret, body) | {"Content-Type": content_type}
        headers |= {"X-Slack-Retry-Num": str(attempt)} if attempt else {}
        async with (
            self._in_order,
            asyncio.timeout(self.ack_seconds),
            self.session.post(self.app.request_url, data=body, headers=headers) as response,
        ):
            return response.ok
