"""aiohttp sessions and websockets that follow the environment's rule."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
from yarl import URL

from storage.network.environment import authorities, new_context, proxy_for


def new_session(connector: aiohttp.TCPConnector | None = None, **options: Any) -> aiohttp.ClientSession:
    """Make a session that follows the rule. Give any connector of your own `authorities()` as its `ssl`."""
    connector = connector or aiohttp.TCPConnector(ssl=authorities())
    return aiohttp.ClientSession(connector=connector, request_class=_Routed, **options)


@asynccontextmanager
async def websocket(
    session: aiohttp.ClientSession, address: str, **options: Any
) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
    """Open a websocket, in a tunnel even without TLS, since a proxy drops a plain request's upgrade."""
    if URL(address).scheme in ("https", "wss") or not (proxy := proxy_for(URL(address))):
        async with session.ws_connect(address, **options) as socket:
            yield socket
        return
    import aiohttp_socks as socks

    trust = await asyncio.to_thread(new_context) if proxy.scheme == "https" else None
    tunnel = socks.ProxyConnector(
        proxy.host or "", proxy.port or 0, socks.ProxyType.HTTP, proxy.user, proxy.password, proxy_ssl=trust
    )
    try:
        async with (
            aiohttp.ClientSession(connector=tunnel, headers=session.headers, timeout=session.timeout) as own,
            own.ws_connect(address, **options) as socket,
        ):
            yield socket
    except (socks.ProxyError, socks.ProxyConnectionError, socks.ProxyTimeoutError) as error:
        raise aiohttp.ClientConnectionError(f"the proxy opened no tunnel: {error}") from None


class _Routed(aiohttp.ClientRequest):
    """Chooses the proxy afresh after each redirect, whichever one a library asked for."""

    def update_proxy(self, proxy: URL | None, proxy_auth: Any, proxy_headers: Any) -> None:
        proxy, headers = proxy_for(self.url), None
        if proxy and proxy.user:  # aiohttp's errors quote the proxy's address, so the password leaves it.
            headers = {"Authorization": aiohttp.encode_basic_auth(proxy.user, proxy.password or "")}
        super().update_proxy(proxy and proxy.with_user(None), None, headers)
