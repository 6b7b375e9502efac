"""mattermostdriver's endpoints, made awaitable by a client that runs on aiohttp."""

import json
import logging
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Any

import aiohttp
from mattermostdriver import Driver

from adapters.errors import BadSetting, Gone, PlatformError, RateLimited, Refused, Unavailable
from adapters.files import read_at_most
from storage.chat import Json
from storage.network.sessions import websocket

log = logging.getLogger(__name__)

MOST_CHARACTERS = 16_383
WRONG_URL = "no Mattermost answers there; write the address a browser shows, without the team name"

# The driver joins ids into paths as they are, and some ids come from a model or a callback.
_PATH = re.compile(r"(/(?!\.+(/|$))[\w.+-]+)+", re.ASCII)
_GONE = ("permissions_time_limit", "create_post.root_id")


class Unsupported(Refused):
    """The server has no such endpoint, or a proxy answered in its place."""


@contextmanager
def essential() -> Iterator[None]:
    """Count a proxy's 404 as an outage, around a call that every Mattermost has."""
    try:
        yield
    except Unsupported as error:
        raise Unavailable(str(error)) from error


class Client:
    """The methods that the driver's endpoint classes call, and two that it has no use for."""

    def __init__(self, session: aiohttp.ClientSession, url: str) -> None:
        self.url = url
        self._session = session
        self.api: Any = Driver({}, client_cls=lambda options: self)

    async def get(self, endpoint: str, params: Json | None = None) -> Any:
        return await self._call("GET", endpoint, params=params)

    async def put(self, endpoint: str, options: Any = None) -> Any:
        return await self._call("PUT", endpoint, json=options)

    async def delete(self, endpoint: str, params: Json | None = None) -> Any:
        return await self._call("DELETE", endpoint, params=params)

    async def post(
        self,
        endpoint: str,
        options: Any = None,
        params: Json | None = None,
        data: Json | None = None,
        files: dict[str, tuple[str, bytes]] | None = None,
    ) -> Any:
        if not files:
            return await self._call("POST", endpoint, json=options, params=params)
        form = aiohttp.FormData(data or {}, quote_fields=False)
        for field, (name, content) in files.items():
            form.add_field(field, content, filename=re.sub(r'[\x00-\x1f\x7f"\\]', "_", name))
        return await self._call("POST", endpoint, data=form, timeout=aiohttp.ClientTimeout(600))

    async def download(self, endpoint: str, most: int) -> bytes:
        async with self._request("GET", endpoint, timeout=aiohttp.ClientTimeout(600, sock_read=30)) as answer:
            return await read_at_most(answer, most)

    def socket(
        self, params: Json, heartbeat: float
    ) -> AbstractAsyncContextManager[aiohttp.ClientWebSocketResponse]:
        address, patience = f"{self.url}/api/v4/websocket", aiohttp.ClientWSTimeout(ws_close=1)
        return websocket(self._session, address, params=params, heartbeat=heartbeat, timeout=patience)

    async def _call(self, method: str, endpoint: str, **options: Any) -> Any:
        async with self._request(method, endpoint, **options) as answer:
            body = await answer.read()
        try:
            return json.loads(body or "{}")
        except ValueError:
            # The list of channels is streamed, so an error in it follows a status 200 and a bracket.
            if not body.startswith(b"["):
                raise BadSetting("url", WRONG_URL) from None
            if b"get_channels.not_found" in body:
                raise Gone("The account is in no channel.") from None
            raise Unavailable("Mattermost's answer was cut short.") from None

    @asynccontextmanager
    async def _request(self, method: str, path: str, **options: Any) -> AsyncIterator[aiohttp.ClientResponse]:
        if not _PATH.fullmatch(path):
            raise Refused("That is not a Mattermost id.")
        address = f"{self.url}/api/v4{path}"
        try:
            async with self._session.request(method, address, allow_redirects=False, **options) as answer:
                if answer.status >= 300:
                    raise _failure(answer, await answer.read())
                yield answer
        except aiohttp.ClientConnectorCertificateError as error:
            fix = "name the PEM file of the authority that signed it, and check the host in `url`"
            why = getattr(error.certificate_error, "verify_message", "not trusted")
            raise BadSetting("ca_file", f"the server's certificate was refused ({why}); {fix}") from error
        except aiohttp.ClientConnectorSSLError as error:
            raise BadSetting("url", "no TLS could be set up there; check https:// and the port") from error
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Unavailable(f"Mattermost did not answer: {str(error) or 'timed out'}") from error


def _failure(answer: aiohttp.ClientResponse, body: bytes) -> PlatformError:
    status = answer.status
    try:
        error = json.loads(body)
        code, said = str(error["id"]), f"Mattermost said: {error['message']}"
    except (ValueError, LookupError, TypeError):
        code, said = "", f"Mattermost answered {status} {answer.reason}"
    if status == 429:
        return RateLimited.by(answer.headers.get("Retry-After"))
    if status == 401:
        return BadSetting("token", "Mattermost refused it; make a new one in Integrations > Bot Accounts")
    if status < 400:
        return BadSetting("url", f"it redirects to {answer.headers.get('Location')}; write the final address")
    if status in (405, 501) or (status == 404 and code in ("", "api.context.404.app_error")):
        return Unsupported(said)
    if status >= 500 or status == 408:
        return Unavailable(said)
    return Gone(said) if status == 404 or any(part in code for part in _GONE) else Refused(said)


@dataclass(frozen=True, slots=True)
class Features:
    """What this server can do, as it tells its own clients."""

    most_characters: int
    silent_posts: bool
    signing_key: str
    """The public half of the key that signs trigger ids. Empty if the server does not say."""


async def features_of(client: Client) -> Features:
    try:
        config = await client.get("/config/client", {"format": "old"})
    except Refused as error:
        log.warning("Could not read Mattermost's settings, so its defaults are assumed: %s", error)
        config = {}
    version = [int(number) for number in re.findall(r"\d+", config.get("Version", ""))]
    return Features(
        most_characters=min(int(config.get("MaxPostSize") or MOST_CHARACTERS), MOST_CHARACTERS),
        silent_posts=version >= [11, 10],
        signing_key=config.get("AsymmetricSigningPublicKey", ""),
    )
