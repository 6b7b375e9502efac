"""An httpx2 transport that follows the environment's rule."""

import httpx2
from yarl import URL

from storage.network.environment import authorities, proxy_for


class RoutedTransport(httpx2.AsyncBaseTransport):
    """Sends each request directly or by its proxy, with no limit on connections. Making one blocks."""

    def __init__(self) -> None:
        self._trust = httpx2.create_ssl_context(authorities())
        self._routes: dict[URL | None, httpx2.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        proxy = proxy_for(URL(str(request.url), encoded=True))
        if proxy not in self._routes:
            self._routes[proxy] = self._through(proxy)
        try:
            return await self._routes[proxy].handle_async_request(request)
        except httpx2.ProxyError as error:  # The server never saw the request.
            raise httpx2.ConnectError(f"the proxy opened no tunnel: {error}", request=request) from None

    async def aclose(self) -> None:
        for route in self._routes.values():
            await route.aclose()

    def _through(self, proxy: URL | None) -> httpx2.AsyncHTTPTransport:
        trust = self._trust if proxy and proxy.scheme == "https" else None
        return httpx2.AsyncHTTPTransport(
            verify=self._trust,
            proxy=httpx2.Proxy(str(proxy), ssl_context=trust) if proxy else None,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=100),
        )
