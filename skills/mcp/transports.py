"""The two ways to reach a server."""

import asyncio
from asyncio.subprocess import PIPE
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from itertools import takewhile
from pathlib import Path
from typing import Any, cast

import anyio
import httpx2
from mcp import types
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from skills import processes
from skills.mcp.noise import LONGEST_LINE, ServerLog
from skills.settings import Mcp, plain
from storage.network.transport import RoutedTransport

LARGEST_MESSAGE = 32_000_000
TOO_LARGE = f"it sent a message of more than {LARGEST_MESSAGE / 1e6:g} MB"

statuses: ContextVar[list[int]] = ContextVar("statuses")
"""Collects the HTTP status of each message that the current task sends, which the SDK does not pass on."""


class _Bounded(httpx2.AsyncByteStream):
    """A response body with a limit. The SDK bounds an event, but reads any other to its end."""

    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > LARGEST_MESSAGE:
                raise httpx2.StreamError(TOO_LARGE)
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


@asynccontextmanager
async def over_http(settings: Mcp) -> AsyncIterator[Any]:
    async def note(response: httpx2.Response) -> None:
        if response.request.method == "POST":
            statuses.get([]).append(response.status_code)
        if not response.headers.get("content-type", "").lower().startswith("text/event-stream"):
            response.stream = _Bounded(cast(httpx2.AsyncByteStream, response.stream))

    # Each request has a time limit of its own.
    client = httpx2.AsyncClient(
        transport=await asyncio.to_thread(RoutedTransport),
        headers={"Accept-Encoding": "identity"} | plain(settings.headers),  # So that its size can be told.
        timeout=httpx2.Timeout(10, read=max(300, settings.timeout_seconds + 1)),
        event_hooks={"response": [note]},
    )
    url = settings.url or ""
    transport = streamable_http_client(
        url, http_client=client, max_sse_event_size=LARGEST_MESSAGE, keep_open_on_network_error=True
    )
    async with client, transport as streams:
        yield streams


@asynccontextmanager
async def over_stdio(
    log: ServerLog, settings: Mcp, folder: Path | None, ended: Callable[[str], None]
) -> AsyncIterator[Any]:
    """Run a server's program. It dies with the bot, and `ended` hears at once if it dies first."""
    arrived, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, to_send = anyio.create_memory_object_stream[SessionMessage]()
    env, last_words = processes.environment(plain(settings.env)), ""

    async def relay(stderr: asyncio.StreamReader) -> None:
        nonlocal last_words
        async for lines in _batches_of_lines(stderr):
            for line in takewhile(lambda _: not log.allowance.used_up, lines):
                log.add(line)
            if last := next(filter(bytes.strip, reversed(lines)), None):
                last_words = last.decode(errors="replace").strip() if len(last) < 500 else ""

    async def read(stdout: asyncio.StreamReader) -> None:
        with arrived, suppress(anyio.BrokenResourceError):
            try:
                async for line in stdout:
                    if message := _message(line):
                        await arrived.send(message)
                    else:
                        log.add(line, " printed something that is not MCP")
                        await asyncio.sleep(0)  # Lines that are already here are read without a pause.
            except ValueError:
                return ended(TOO_LARGE)
            await asyncio.wait([relaying], timeout=0.2)
            ended(f"it ended, saying: {last_words}" if last_words else "it ended")

    async def write(stdin: asyncio.StreamWriter) -> None:
        with to_send, suppress(ConnectionError):
            async for item in to_send:
                line = item.message.model_dump_json(by_alias=True, exclude_unset=True)
                processes.feed(stdin, line.encode() + b"\n")
                await stdin.drain()

    child = processes.child(settings.command, env, folder, stderr=PIPE, longest_line=LARGEST_MESSAGE)
    async with child as it:
        assert it.stdin and it.stdout and it.stderr
        relaying = asyncio.create_task(relay(it.stderr))
        pumps = [relaying, asyncio.create_task(read(it.stdout)), asyncio.create_task(write(it.stdin))]
        try:
            with incoming, outgoing:
                yield incoming, outgoing
        finally:
            it.stdin.close()  # The protocol's way of asking a server to end.
            try:
                await asyncio.wait([relaying], timeout=1)
            finally:
                for pump in pumps:
                    pump.cancel()
                await asyncio.wait(pumps)


async def _batches_of_lines(stream: asyncio.StreamReader) -> AsyncIterator[list[bytes]]:
    """A stream's lines as they come. Of one too long to log, only enough is kept to tell so."""
    begun = b""
    while chunk := await stream.read(2**16):
        *lines, begun = (begun + chunk).split(b"\n")
        begun = begun[: LONGEST_LINE + 1]
        yield lines
        await asyncio.sleep(0)
    yield [begun]


def _message(line: bytes) -> SessionMessage | None:
    try:
        text = line.decode(errors="replace")
        return SessionMessage(types.jsonrpc_message_adapter.validate_json(text, by_name=False))
    except ValueError:
        return None
