"""Tools from MCP servers."""

import asyncio
import hashlib
import json
import logging
import os
import re
import threading
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import mcp
from mcp import types
from mcp.client.stdio import stdio_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError

from gate.policy import matches
from skills.tool import Context, Tool, ToolError, Unsure
from storage.chat import Json
from storage.steps import Effect, Preview

log = logging.getLogger(__name__)

START_SECONDS = 60
TRUSTED_FOR_SECONDS = 1
"""A server that has been quiet for longer is tried first, so that no call is sent to a dead one."""


@dataclass(frozen=True)
class ServerSpec:
    name: str
    command: Sequence[str]
    url: str | None
    env: Mapping[str, str]
    cwd: Path
    read: Sequence[str]
    write: Sequence[str]
    trust_annotations: bool
    timeout_seconds: float

    def effect(self, tool: types.Tool) -> Effect:
        hints = tool.annotations if self.trust_annotations else None
        if matches(tool.name, self.write):
            return "write"
        if matches(tool.name, self.read) or (hints and hints.read_only_hint):
            return "read"
        return "write" if hints and hints.destructive_hint is False else "irreversible"


def tool_name(server: str, tool: str) -> str:
    """`server__tool`, within what every provider allows."""
    name = f"{server}__{tool}"
    if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        return name
    return f"{re.sub('[^A-Za-z0-9_-]', '_', name)[:57]}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def _text(result: types.CallToolResult) -> str:
    parts = []
    for block in result.content:
        content = block.resource if isinstance(block, types.EmbeddedResource) else block
        if isinstance(content, types.TextContent | types.TextResourceContents):
            parts.append(content.text)
        else:
            parts.append(f"[{getattr(content, 'uri', None) or block.type}: not shown]")
    return (
        "\n".join(parts) if parts or not result.structured_content else json.dumps(result.structured_content)
    )


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__


class Server:
    """One connection, made again whenever it is found dead."""

    def __init__(self, spec: ServerSpec) -> None:
        self.spec = spec
        self._client: mcp.Client | None = None
        self._holder: asyncio.Task[None] | None = None
        self._hang_up = asyncio.Event()
        self._lock = asyncio.Lock()
        self._answered_at = 0.0

    async def tools(self) -> list[Tool]:
        client, listed, cursor = await self._connected(), [], None
        for _ in range(100):
            page = await client.list_tools(cursor=cursor)
            listed += page.tools
            if not (cursor := page.next_cursor):
                break
        return [self._tool(tool) for tool in sorted(listed, key=lambda tool: tool.name)]

    async def close(self) -> None:
        self._hang_up.set()
        if self._holder:
            if not self._client:
                self._holder.cancel()
            await asyncio.wait([self._holder])
        self._client = self._holder = None

    def _tool(self, tool: types.Tool) -> Tool:
        spec = self.spec
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", tool.name).strip().capitalize()
        summary = (tool.description or "").strip().partition("\n")[0]

        async def run(context: Context, arguments: Json) -> str:
            return await self._call(tool.name, arguments)

        async def preview(context: Context, arguments: Json) -> Preview:
            return Preview(f"{tool.name} on {spec.name}", (("What it does", summary),) if summary else ())

        return Tool(
            name=tool_name(spec.name, tool.name),
            description=tool.description or words,
            schema=tool.input_schema,
            effect=spec.effect(tool),
            label=lambda arguments: f"{words} ({spec.name})",
            run=run,
            preview=preview,
            config=json.dumps([spec.command, spec.url, spec.env, tool.input_schema], sort_keys=True),
        )

    async def _call(self, name: str, arguments: Json) -> str:
        client, server = await self._connected(), f"The {self.spec.name} server"
        self._answered_at = 0
        try:
            result = await client.call_tool(name, arguments, read_timeout_seconds=self.spec.timeout_seconds)
        except RequestTimeoutError:
            raise Unsure(f"{server} did not answer within {self.spec.timeout_seconds:g} s.") from None
        except ConnectionClosedError:
            raise Unsure(f"{server} went away before it answered.") from None
        except MCPError as error:
            refused = error.code in (types.INVALID_PARAMS, types.METHOD_NOT_FOUND, types.INVALID_REQUEST)
            raise (ToolError if refused else Unsure)(f"{server} said: {error}") from None
        self._answered_at = time.monotonic()
        if result.is_error:
            raise ToolError(_text(result))
        return _text(result)

    async def _connected(self) -> mcp.Client:
        async with self._lock:
            if self._client and await self._responds(self._client):
                return self._client
            await self.close()
            self._hang_up = asyncio.Event()
            ready: asyncio.Future[mcp.Client] = asyncio.get_running_loop().create_future()
            self._holder = asyncio.create_task(self._hold(ready))
            try:
                self._client = await asyncio.wait_for(ready, START_SECONDS)
            except Exception as error:
                raise ToolError(f"The {self.spec.name} server did not start: {_cause(error)}") from None
            self._answered_at = time.monotonic()
            return self._client

    async def _responds(self, client: mcp.Client) -> bool:
        if time.monotonic() - self._answered_at > TRUSTED_FOR_SECONDS:
            try:
                await client.list_tools(cache_mode="bypass")
            except MCPError:
                return False
            self._answered_at = time.monotonic()
        return True

    async def _hold(self, ready: asyncio.Future[mcp.Client]) -> None:
        """The SDK's client must be opened and closed by one task."""
        spec = self.spec
        try:
            async with AsyncExitStack() as stack:
                server = spec.url or stdio_client(
                    mcp.StdioServerParameters(
                        command=spec.command[0], args=list(spec.command[1:]), env=dict(spec.env), cwd=spec.cwd
                    ),
                    errlog=stack.enter_context(_log_pipe(spec.name)),
                )
                client = mcp.Client(
                    server,
                    read_timeout_seconds=spec.timeout_seconds,
                    validate_tool_results=False,
                    keep_open_on_network_error=bool(spec.url),
                )
                ready.set_result(await stack.enter_async_context(client))
                await self._hang_up.wait()
        except Exception as error:
            with suppress(asyncio.InvalidStateError):
                ready.set_exception(error)


def _log_pipe(name: str) -> TextIO:
    """A server's stderr goes through the log, which hides the secrets it was given."""
    reading, writing = os.pipe()

    def relay() -> None:
        with os.fdopen(reading, errors="replace") as lines:
            for line in lines:
                log.info("%s: %s", name, line.rstrip())

    threading.Thread(target=relay, daemon=True).start()
    return os.fdopen(writing, "w")


@asynccontextmanager
async def connect(spec: ServerSpec) -> AsyncIterator[list[Tool]]:
    server = Server(spec)
    try:
        try:
            tools = await server.tools()
        except MCPError as error:
            raise ToolError(f"The {spec.name} server did not list its tools: {error}") from None
        yield tools
    finally:
        await server.close()
