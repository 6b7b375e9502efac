"""One TCP connection to a host, through the operator's proxy if there is one."""

import asyncio
import re
import ssl
from asyncio import StreamReader, StreamWriter
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress

from yarl import URL

from skills.http import addresses_of
from skills.tool import ToolError
from storage.network.environment import authorities, proxy_for

_SECONDS = 10


async def connect(
    url: URL, guard: Callable[[str], None] | None, *, tls: bool
) -> tuple[StreamReader, StreamWriter]:
    """`guard` first sees every address that the host has, and may raise. Only those are then dialled."""
    proxy = proxy_for(url)
    addresses = await addresses_of(url) if guard or not proxy else []
    if guard:
        for address in addresses:
            guard(address)
    try:
        reader, writer = await (_through(proxy, url) if proxy else _directly(addresses, url))
        if tls:
            await writer.start_tls(_trusting(), server_hostname=url.raw_host, ssl_handshake_timeout=_SECONDS)
    except (OSError, EOFError, asyncio.LimitOverrunError) as error:
        way = " through the proxy" if proxy else ""
        raise ToolError(f"{url.host} could not be reached{way} ({type(error).__name__}).") from None
    return reader, writer


def _trusting() -> ssl.SSLContext:
    return ssl.create_default_context() if (context := authorities()) is True else context


async def _directly(addresses: list[str], url: URL) -> tuple[StreamReader, StreamWriter]:
    for address in addresses[:-1]:
        with suppress(OSError):
            return await asyncio.wait_for(asyncio.open_connection(address, url.port), _SECONDS / 3)
    return await asyncio.wait_for(asyncio.open_connection(addresses[-1], url.port), _SECONDS)


async def _through(proxy: URL, url: URL) -> tuple[StreamReader, StreamWriter]:
    place = f"{url.host_subcomponent}:{url.port}"
    lines = [f"CONNECT {place} HTTP/1.1", f"Host: {place}"]
    if proxy.user:
        login = b64encode(f"{proxy.user}:{proxy.password or ''}".encode()).decode()
        lines.append(f"Proxy-Authorization: Basic {login}")
    async with asyncio.timeout(_SECONDS):
        context = _trusting() if proxy.scheme == "https" else None
        reader, writer = await asyncio.open_connection(proxy.raw_host, proxy.port, ssl=context)
        try:
            writer.write("\r\n".join([*lines, "\r\n"]).encode())
            answer = re.match(rb"HTTP/\S+ (\d{3})", await reader.readuntil(b"\r\n\r\n"))
            if (status := int(answer[1]) if answer else 502) >= 300:
                raise ToolError(f"The proxy refused to connect to {url.host} ({status}).")
        except BaseException:
            writer.close()
            raise
    return reader, writer
