"""The event stream: one numbered sequence for each connection, which a client can resume."""

import asyncio
import json
import secrets
from collections import deque
from contextlib import suppress

from aiohttp import WSMsgType, web


class Stream:
    def __init__(self, user):
        self.id, self.user, self.seq = secrets.token_hex(13), user, 0
        self.recent = deque(maxlen=128)
        self.outgoing = self.transport = None
        self.silent = False

    def send(self, frame):
        if self.outgoing and not self.silent:
            self.outgoing.put_nowait(frame)

    def emit(self, event):
        self.recent.append(json.dumps(event | {"seq": self.seq}))
        self.seq += 1
        self.send(self.recent[-1])


class Sockets:
    def __init__(self):
        self.streams = {}
        self.opened = self.resumed = 0

    def publish(self, users, event, data, channel=""):
        for stream in self.streams.values():
            if stream.user in users:
                stream.emit({"event": event, "data": data, "broadcast": {"channel_id": channel}})

    def drop(self, *, forget=False):
        """Break every connection. With `forget`, as in a restart, none can be resumed."""
        for stream in self.streams.values():
            if stream.transport:
                stream.transport.abort()
            stream.outgoing = stream.transport = None
        if forget:
            self.streams.clear()

    def go_silent(self):
        """Keep the connections open, and their pongs coming, but deliver nothing more on them."""
        for stream in self.streams.values():
            stream.silent = True

    async def serve(self, request, user, tokens):
        socket = web.WebSocketResponse(compress=False)
        await socket.prepare(request)
        if "Authorization" not in request.headers:
            challenge = await socket.receive_json(timeout=5)
            user = challenge["action"] == "authentication_challenge" and tokens.get(
                challenge["data"]["token"]
            )
        if not user:
            await socket.close()
            return socket
        stream = self._attach(request, user)
        outgoing = stream.outgoing
        writer = asyncio.create_task(self._write(socket, outgoing))
        try:
            async for frame in socket:
                if frame.type == WSMsgType.TEXT:
                    asked = frame.json()
                    known = asked.get("action") == "ping" and asked.get("seq", 0) > 0
                    stream.send(
                        json.dumps({"status": "OK" if known else "FAIL", "seq_reply": asked.get("seq")})
                    )
        finally:
            writer.cancel()
            if stream.outgoing is outgoing:
                stream.outgoing = stream.transport = None
        return socket

    def _attach(self, request, user):
        self.opened += 1
        old = self.streams.get(request.query.get("connection_id"))
        missed = old.seq - int(request.query["sequence_number"]) if old else -1
        resumes = old and old.user == user and not old.outgoing and 0 <= missed <= len(old.recent)
        stream = old if resumes else Stream(user)
        self.streams[stream.id] = stream
        stream.outgoing, stream.transport, stream.silent = asyncio.Queue(), request.transport, False
        if resumes:
            self.resumed += 1
            for frame in list(stream.recent)[len(stream.recent) - missed :]:
                stream.send(frame)
        else:
            stream.emit({"event": "hello", "data": {"connection_id": stream.id}, "broadcast": {}})
        return stream

    async def _write(self, socket, outgoing):
        with suppress(ConnectionError):
            while True:
                await socket.send_str(await outgoing.get())
