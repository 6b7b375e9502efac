"""One server: keeping it connected, keeping its tools current, and calling them."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
import mcp
from mcp import types
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError

from skills.mcp import noise, transports
from skills.mcp.listing import effect, mended, offered
from skills.mcp.results import result_of
from skills.settings import Mcp
from skills.tool import Context, Result, Tool, ToolError, Unsure
from storage.chat import Json
from storage.retrying import Backoff, nap

log = logging.getLogger(__name__)

LONGEST_PAUSE = 300
MOST_PAGES = 100
_REFUSALS = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)


class _NotSent(ToolError):
    """The connection turned out to be dead before the server took the call."""


class _Connection:
    """One attempt to reach a server, and its life if that succeeds."""

    def __init__(self) -> None:
        self.client: mcp.Client | None = None
        self.problem: str | None = None
        self.calls = 0
        self.doubtful = False
        """Whether a call has timed out since the server last answered."""
        self.wanted = asyncio.Event()
        """Set to make the attempt now, and not after the pause."""
        self.settled = asyncio.Event()
        self.news = asyncio.Event()
        """Set when the connection is lost, or the tools may have changed."""


class Server:
    """One MCP server and its tools. Its program runs in `folder`, or else where the bot does."""

    def __init__(self, name: str, settings: Mcp, folder: Path | None = None) -> None:
        self.name, self.settings, self._folder = name, settings, folder
        self.tools: Sequence[Tool] = ()
        """A new object whenever the list changes. It is kept while the server is down."""
        self._listed: list[types.Tool] = []
        self._connection, self._log = _Connection(), noise.ServerLog(name)
        self._keeper: asyncio.Task[None] | None = None

    async def start(self) -> str | None:
        """Connect, and say what went wrong, if anything. Further attempts follow by themselves."""
        noise.limit_the_sdk()
        first, self._keeper = self._connection, asyncio.create_task(self._keep())
        await first.settled.wait()
        return first.problem

    async def close(self) -> None:
        if keeper := self._keeper:
            self._keeper = None
            keeper.cancel()
            await asyncio.wait([keeper])
            self._lose(self._connection, "the bot is shutting down")

    def _lose(self, connection: _Connection, problem: str) -> None:
        if connection is self._connection:
            self._connection, connection.problem = _Connection(), problem
            connection.settled.set()
            connection.news.set()

    async def _keep(self) -> None:
        pauses, reported = Backoff(1, LONGEST_PAUSE), None
        while self._keeper:
            connection, began = self._connection, time.monotonic()
            transports.statuses.set(statuses := list[int]())
            try:
                await self._hold(connection)
            except Exception as error:
                self._lose(connection, _cause(error, statuses))
            if self._keeper and (connection.client or connection.problem != reported):
                reported = connection.problem
                log.warning("The %s server is down, and will be tried again: %s", self.name, reported)
            if connection.client and time.monotonic() - began > 60:
                pauses.reset()
            await nap(self._connection.wanted, pauses.after() if self._keeper else 0)

    async def _hold(self, connection: _Connection) -> None:
        """Connect, and return once the connection is lost."""
        settings, seconds = self.settings, self.settings.start_seconds

        async def heard(message: object) -> None:
            if isinstance(message, types.ToolListChangedNotification):
                connection.news.set()

        if settings.url:
            transport = transports.over_http(settings)
        else:
            ended = partial(self._lose, connection)
            transport = transports.over_stdio(self._log, settings, self._folder, ended)
        client = mcp.Client(
            transport, message_handler=heard, middleware=[self._mend], validate_tool_results=False, cache=None
        )
        late = f"it did not list its tools within {seconds:g} s (start_seconds)"
        alarm = asyncio.get_running_loop().call_later(seconds, self._lose, connection, late)
        try:
            async with asyncio.timeout(seconds) as starting, client, asyncio.TaskGroup() as group:
                await self._list(client)
                starting.reschedule(None)
                alarm.cancel()
                connection.client = client
                connection.settled.set()
                listening = group.create_task(_subscribe(client, connection.news))
                while await connection.news.wait() and not connection.problem:
                    connection.news.clear()
                    await self._refresh(connection, client)
                listening.cancel()
        finally:
            alarm.cancel()

    async def _mend(self, message: Any, call_next: Any) -> Json:
        result: Json = await call_next(message)
        if message.method == "tools/list" and isinstance(result.get("tools"), list):
            return result | {"tools": await asyncio.to_thread(mended, self.name, result["tools"])}
        return result

    async def _refresh(self, connection: _Connection, client: mcp.Client) -> None:
        try:
            async with asyncio.timeout(self.settings.start_seconds):
                await self._list(client)
        except (MCPError, TimeoutError, ValueError) as error:
            if not connection.calls:
                self._lose(connection, _cause(error))
                return
            connection.news.set()  # Hanging up would leave the calls under way in doubt.
        await asyncio.sleep(0 if connection.problem else 0.1)

    async def _list(self, client: mcp.Client) -> None:
        listed: list[types.Tool] = []
        cursor = None
        for _ in range(MOST_PAGES):
            # An empty cursor is a valid one, but some servers end with it, and then refuse it or start over.
            try:
                page = await client.list_tools(cursor=cursor)
            except MCPError as error:
                if cursor != "" or isinstance(error, ConnectionClosedError | RequestTimeoutError):
                    raise
                break
            if cursor == "" and listed and page.tools[:1] == listed[:1]:
                break
            listed += page.tools
            if (cursor := page.next_cursor) is None:
                break
        if listed != self._listed:
            self.tools, self._listed = offered(self.name, self.settings, listed, self._call), listed

    async def _call(self, tool: types.Tool, context: Context, arguments: Json) -> Result:
        try:
            returned = await self._send(tool, arguments)
        except _NotSent:
            returned = await self._send(tool, arguments)
        return await asyncio.to_thread(result_of, returned, context.space, context.call)

    async def _send(self, tool: types.Tool, arguments: Json) -> types.CallToolResult:
        connection, client = await self._connected()
        now = next((entry for entry in self._listed if entry.name == tool.name), None)
        if not now or effect(self.settings, now) != effect(self.settings, tool):
            raise ToolError(f"The {self.name} server has changed or dropped {tool.name}. Nothing was sent.")
        seconds = self.settings.timeout_seconds
        transports.statuses.set(statuses := list[int]())
        connection.calls += 1
        try:
            return await client.call_tool(tool.name, arguments, read_timeout_seconds=seconds)
        except RequestTimeoutError:
            connection.doubtful = True
            raise Unsure(f"The {self.name} server did not answer within {seconds:g} s.") from None
        except (MCPError, ValueError, RuntimeError) as error:
            failure = _failure(f"The {self.name} server", error, statuses)
            if isinstance(failure, _NotSent):
                self._lose(connection, _cause(error))
            elif connection.problem == transports.TOO_LARGE:
                failure = Unsure(f"The {self.name} server was restarted: {connection.problem}.")
            raise failure from None
        finally:
            connection.calls -= 1

    async def _connected(self) -> tuple[_Connection, mcp.Client]:
        connection = self._connection
        if connection.client and connection.doubtful and not connection.calls:
            try:
                async with asyncio.timeout(min(5, self.settings.timeout_seconds)):
                    await connection.client.list_tools()
                connection.doubtful = False
            except (MCPError, TimeoutError, ValueError):
                if not connection.calls:
                    self._lose(connection, "it stopped answering")
        connection = self._connection
        if self._keeper:
            connection.wanted.set()
            await connection.settled.wait()
        if connection.problem or not connection.client:
            raise ToolError(f"The {self.name} server is down, so nothing was sent: {connection.problem}")
        return connection, connection.client


async def _subscribe(client: mcp.Client, news: asyncio.Event) -> None:
    """Ask to be told of changed tools. Older servers tell unasked."""
    if not (tools := client.server_capabilities.tools) or not tools.list_changed:
        return
    pauses = Backoff(1, LONGEST_PAUSE)
    with suppress(ListenNotSupportedError):
        while True:
            with suppress(MCPError, SubscriptionLost, TimeoutError):
                async with client.listen(tools_list_changed=True) as changes:
                    news.set()  # For a change made while nobody listened.
                    async for _ in changes:
                        news.set()
                        pauses.reset()
            await asyncio.sleep(pauses.after())


def _failure(server: str, error: Exception, statuses: Sequence[int]) -> ToolError | Unsure:
    """The error for a failed call. It is a ToolError only if the server cannot have acted."""
    unreached = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout) and not statuses
    if unreached or isinstance(error, SessionNotFoundError):
        return _NotSent(f"{server} is down, so nothing was sent: {_cause(error)}")
    if isinstance(error, ConnectionClosedError):
        return Unsure(f"{server} went away before it answered.")
    turned_away = bool(statuses) and 400 <= statuses[-1] < 500
    if turned_away or (isinstance(error, MCPError) and error.code in _REFUSALS):
        return ToolError(f"{server} refused the call: {_cause(error, statuses)}")
    return Unsure(f"{server} failed: {_cause(error, statuses)}")


def _cause(error: BaseException, statuses: Sequence[int] = ()) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    status = statuses[-1] if statuses else 200
    if status in (401, 403):
        return f"it answered {status}; check the token in its headers"
    if isinstance(error.__cause__, httpx2.ConnectError):
        return f"it could not be reached ({error.__cause__}); check its url"
    return (str(error)[:500] or type(error).__name__) + (f" (HTTP {status})" if status >= 400 else "")
