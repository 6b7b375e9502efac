"""One HTTP request: bounded, never repeated, and clear about whether it was sent."""

import asyncio
import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import aiohttp
from yarl import URL

from skills.tool import ToolError, Unsure
from storage.network.environment import authorities, proxy_for
from storage.network.sessions import new_session


@dataclass(frozen=True, slots=True)
class Answer:
    status: int
    media_type: str
    charset: str | None
    location: str | None
    content: bytes
    whole: bool
    """False if there was more content than was wanted."""

    @property
    def text(self) -> str:
        try:
            return self.content.decode(self.charset or "utf-8", "replace")
        except (LookupError, ValueError):
            return self.content.decode(errors="replace")


async def request(
    method: str,
    url: URL,
    *,
    headers: Mapping[str, str],
    seconds: float,
    most_bytes: int,
    json: Any = None,
    guard: Callable[[str], None] | None = None,
) -> Answer:
    """Make one request, following no redirect. `guard` sees each IP address before it is dialled.

    A proxy does its own dialling, so behind one `guard` first sees every address that the host has here.
    """
    if guard and proxy_for(url):
        for address in await addresses_of(url):
            guard(address)
        guard = None

    def guarded(address: aiohttp.AddrInfoType) -> socket.socket:
        family, kind, protocol, _, place = address
        if guard:
            guard(str(place[0]))
        return socket.socket(family, kind, protocol)

    connector = aiohttp.TCPConnector(socket_factory=guarded, happy_eyeballs_delay=None, ssl=authorities())
    timeout = aiohttp.ClientTimeout(total=seconds, sock_connect=min(10, seconds / 2))
    try:
        async with (
            new_session(connector=connector, timeout=timeout, middlewares=[only_once]) as session,
            session.request(method, url, headers=headers, json=json, allow_redirects=False) as response,
        ):
            content = await just_over(most_bytes, response)
    except aiohttp.ClientConnectorError as error:
        cause = getattr(error.os_error, "strerror", None) or error.os_error
        who = "The proxy" if isinstance(error, aiohttp.ClientProxyConnectionError) else url.host
        raise ToolError(f"{who} could not be reached: {cause}") from None
    except aiohttp.ClientHttpProxyError as error:
        raise ToolError(f"The proxy refused to connect to {url.host} ({error.status}).") from None
    except aiohttp.ConnectionTimeoutError:
        raise ToolError(f"{url.host} could not be reached in time.") from None
    except TimeoutError:
        raise Unsure(f"{url.host} did not answer within {seconds:g} s.") from None
    except (aiohttp.InvalidURL, UnicodeError):
        raise ToolError(f"{url.host} is not a valid host.") from None
    except aiohttp.ClientError as error:
        kind = type(error).__name__
        raise Unsure(f"The answer from {url.host} broke off or made no sense ({kind}).") from None
    return Answer(
        response.status,
        response.content_type,
        response.charset,
        response.headers.get("Location"),
        content[:most_bytes],
        whole=len(content) <= most_bytes,
    )


async def addresses_of(url: URL) -> list[str]:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(url.raw_host, url.port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise ToolError(
            f"{url.host} could not be looked up here, so its address cannot be checked."
        ) from None
    return [str(place[0]) for *_, place in found]


async def only_once(sent: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """Keep aiohttp from sending a PUT or DELETE again when its connection drops."""
    try:
        return await send(sent)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError):
        raise Unsure(f"{sent.url.host} hung up before it answered.") from None


async def just_over(most: int, response: aiohttp.ClientResponse) -> bytes:
    """The body, or enough of it to show that it has more than `most` bytes."""
    content = bytearray()
    while len(content) <= most and (chunk := await response.content.read(2**16)):
        content += chunk
    return bytes(content)
