"""A real proxy on loopback, and a way into each server that only that proxy may take."""

import asyncio
import ssl
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import trustme
from yarl import URL

from tests.ops import free_port, listening
from tests.programs import program

SERVERS, PROXY = "127.0.0.2", "127.0.0.3"
PASSWORD = "proxy-password"


class Network:
    def __init__(self, folder, port, stack):
        self.ca_file, self._stack = folder / "ca.pem", stack
        self.url = f"http://bot:{PASSWORD}@127.0.0.1:{port}"
        self.only_from = PROXY
        self.reached, self.turned_away = set(), []
        authority, self._tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(SERVERS).configure_cert(self._tls)
        authority.cert_pem.write_to_path(self.ca_file)

    async def outside(self, address, *, tls=True):
        """Another address for a loopback server, with a private authority's certificate."""
        inner = URL(address)

        async def relay(reader, writer):
            if (peer := writer.get_extra_info("peername")[0]) != self.only_from:
                self.turned_away.append((peer, address))
                return writer.close()
            self.reached.add(address)
            theirs = await asyncio.open_connection(inner.host, inner.port)
            await asyncio.gather(_copy(reader, theirs[1]), _copy(theirs[0], writer))

        server = await asyncio.start_server(relay, SERVERS, 0, ssl=self._tls if tls else None)
        self._stack.callback(server.close)
        origin = f"{'https' if tls else 'http'}://{SERVERS}:{server.sockets[0].getsockname()[1]}"
        return address.replace(str(inner.origin()), origin)


async def _copy(reader, writer):
    with suppress(OSError):
        while chunk := await reader.read(2**16):
            writer.write(chunk)
    writer.close()


@asynccontextmanager
async def behind_a_proxy(folder, monkeypatch):
    port, settings = free_port(), folder / "tinyproxy.conf"
    lines = [
        f"Port {port}",
        "Listen 127.0.0.1",
        f"Bind {PROXY}",
        f"BasicAuth bot {PASSWORD}",
        "LogLevel Error",
    ]
    settings.write_text("\n".join([*lines, "Timeout 600", ""]))
    async with AsyncExitStack() as stack:
        stack.enter_context(listening([program("tinyproxy"), "-d", "-c", settings], port))
        network = Network(folder, port, stack)
        for name in ("HTTPS_PROXY", "HTTP_PROXY"):
            monkeypatch.setenv(name, network.url)
        monkeypatch.setenv("SSL_CERT_FILE", str(network.ca_file))
        yield network
