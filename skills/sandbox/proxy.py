"""The HTTP proxy that is a sandboxed command's only way out. Each command has its own."""

import asyncio
import re
import socket
from asyncio import StreamReader, StreamWriter
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass

from yarl import URL

from skills import tunnels
from skills.tool import ToolError
from skills.web.addresses import is_listed, parsed
from skills.web.private import guarded

MOST_CONNECTIONS = 64
MOST_REFUSALS = 10
_SECONDS_TO_ASK = 30
_FIRST_LINE = re.compile(rb"([A-Z]+) ([!-~]+) (HTTP/1\.[01])")
_REPLACED = (b"host:", b"connection:", b"proxy-")


@dataclass(frozen=True, slots=True)
class Request:
    url: URL
    head: bytes | None
    """What to send to the host first. None for a tunnel, in which the command itself speaks first."""


def parse_request(head: bytes) -> Request:
    first, *headers = head.rstrip(b"\r\n").split(b"\r\n")
    if line := _FIRST_LINE.fullmatch(first):
        method, target, version = (part.decode() for part in line.groups())
        if url := parsed(f"https://{target}" if method == "CONNECT" else target):
            if method == "CONNECT":
                return Request(url, None)
            start = f"{method} {url.raw_path_qs} {version}\r\nHost: {url.host_port_subcomponent}"
            kept = (header for header in headers if not header.lower().startswith(_REPLACED))
            # The connection leads to this host alone, so it must not be kept for the next request.
            return Request(url, b"\r\n".join([start.encode(), *kept, b"Connection: close\r\n\r\n"]))
    raise ToolError("The proxy takes only HTTP and HTTPS requests.")


class Proxy:
    def __init__(self, allowed_hosts: Sequence[str], private_hosts: Sequence[str]) -> None:
        self._allowed_hosts, self._private_hosts = allowed_hosts, private_hosts
        self._jobs = set[asyncio.Task[None]]()
        self._free = asyncio.Semaphore(MOST_CONNECTIONS)
        self.refusals: list[str] = []
        """Why connections were not made, in sentences for the model."""

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[int]:
        """Gives the sandbox's end of the channel, on which it sends a listening socket or connections."""
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self._start(self._take_from(ours), ours)
            try:
                yield theirs.fileno()
            finally:
                for job in self._jobs:
                    job.cancel()
                await asyncio.gather(*self._jobs, return_exceptions=True)

    def _start(self, work: Coroutine[None, None, None], its_socket: socket.socket) -> None:
        self._jobs.add(job := asyncio.create_task(work))
        job.add_done_callback(self._jobs.discard)
        job.add_done_callback(lambda _: its_socket.close())

    async def _take_from(self, source: socket.socket) -> None:
        source.setblocking(False)
        while True:
            await self._free.acquire()
            taken = await _next_socket(source)
            self._start(self._take_from(taken) if _listens(taken) else self._serve(taken), taken)

    async def _serve(self, connection: socket.socket) -> None:
        try:
            with suppress(OSError, EOFError, asyncio.LimitOverrunError):
                # The transport closes its socket later than the job ends, so it gets its own.
                reader, writer = await asyncio.open_connection(sock=connection.dup())
                with closing(writer):
                    await self._answer(reader, writer)
                await writer.wait_closed()
        finally:
            self._free.release()

    async def _answer(self, reader: StreamReader, writer: StreamWriter) -> None:
        head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), _SECONDS_TO_ASK)
        try:
            request = parse_request(head)
            from_host, to_host = await self._dial(request)
        except ToolError as error:
            if str(error) not in self.refusals and len(self.refusals) < MOST_REFUSALS:
                self.refusals.append(str(error))
            writer.write(f"HTTP/1.1 403 Forbidden\r\nConnection: close\r\n\r\n{error}\n".encode())
            return
        if request.head is None:
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            to_host.write(request.head)
        sending = asyncio.create_task(_copy(reader, to_host))
        try:
            if request.head is not None:
                writer.write(_closing(await from_host.readuntil(b"\r\n\r\n")))
            await _copy(from_host, writer)
        finally:
            sending.cancel()
            to_host.transport.abort()

    async def _dial(self, request: Request) -> tuple[StreamReader, StreamWriter]:
        place = f"{request.url.host_subcomponent}:{request.url.port}"
        # This comes before any look-up, which would carry the name to the domain's owner.
        if not is_listed(request.url, self._allowed_hosts):
            raise ToolError(f"{place} was refused. An admin can add it to allowed_hosts.")
        fix = "An admin can allow it with private_hosts under [shell]."
        private = ToolError(f"{place} was refused, since its address is private. {fix}")
        url, guard = guarded(request.url, self._private_hosts, private)
        return await tunnels.connect(url, guard, tls=request.head is not None and url.scheme == "https")


def _closing(head: bytes) -> bytes:
    """An answer's head, changed to tell the command that the connection ends with this answer."""
    kept = (line for line in head.splitlines() if line and not line.lower().startswith(b"connection:"))
    return b"\r\n".join([*kept, b"Connection: close\r\n\r\n"])


def _listens(source: socket.socket) -> bool:
    return bool(source.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN))


async def _next_socket(source: socket.socket) -> socket.socket:
    """The next connection to a listening socket, or the next socket that is sent on the channel."""
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(source.fileno(), ready.set)
    try:
        while True:
            await ready.wait()
            with suppress(BlockingIOError, ConnectionAbortedError):
                if _listens(source):
                    return source.accept()[0]
                taken = socket.socket(fileno=socket.recv_fds(source, 1, 1)[1][0])
                taken.set_inheritable(False)
                return taken
            ready.clear()
    finally:
        loop.remove_reader(source.fileno())


async def _copy(reader: StreamReader, writer: StreamWriter) -> None:
    with suppress(OSError):
        while (chunk := await reader.read(2**16)) and not writer.is_closing():
            writer.write(chunk)
            await writer.drain()
        if not writer.is_closing() and writer.can_write_eof():
            writer.write_eof()
