"""Requests to the homeserver, and its answers as our errors.

nio builds the requests and does the cryptography. Its `AsyncClient` is not used: that retries on its
own, returns failures as values, and writes its key store on the event loop.
"""

import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import quote

import aiohttp
from nio import Api
from nio.api import RelationshipType
from yarl import URL

from adapters.errors import BadSetting, Gone, PlatformError, RateLimited, Refused, Unavailable
from storage.chat import Json

SILENCE_SECONDS = 30.0
"""A connection that says nothing for this long is dead."""
PAGE_SIZE = 100
JSON = "application/json"
UNKNOWN_TOKEN = "the homeserver does not accept this token; make a new one"

Body = Json | str | bytes | None


def path(*parts: str) -> str:
    return "/_matrix/client/v3/" + "/".join(quote(part, safe="") for part in parts)


class Homeserver:
    def __init__(self, session: aiohttp.ClientSession, url: str, user: str) -> None:
        self._session, self._url = session, str(URL(url)).rstrip("/")
        self.user = user
        self.token = ""
        self.signed_out = BadSetting("access_token", UNKNOWN_TOKEN)

    async def call(self, build: Callable[..., tuple[Any, ...]], *args: Any, **options: Any) -> Any:
        """Make the request that a function of `nio.Api` builds."""
        return await self.request(*build("", *args, **options))

    async def request(self, method: str, target: str, body: Body = None, kind: str = JSON) -> Any:
        async with self.open(method, target, body, kind) as response:
            answer = _parsed(await response.read())
        if answer is None:
            raise self._not_matrix()
        return answer

    @asynccontextmanager
    async def open(
        self, method: str, target: str, body: Body = None, kind: str = JSON
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        # nio puts the token in the query, which ends up in access logs.
        url = URL(self._url + target, encoded=True).without_query_params("access_token")
        headers = {"Content-Type": kind}
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        data = json.dumps(body) if isinstance(body, dict) else body
        timeout = aiohttp.ClientTimeout(total=600, sock_connect=10, sock_read=SILENCE_SECONDS)
        try:
            sending = self._session.request(method, url, data=data, headers=headers, timeout=timeout)
            async with sending as response:
                if not response.ok:
                    raise self._error(response, _parsed(await response.read()))
                yield response
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Unavailable(f"no answer from {self._url}: {str(error) or 'timed out'}") from error

    def _error(self, response: aiohttp.ClientResponse, answer: Any) -> PlatformError:
        answer = answer if isinstance(answer, dict) else {}
        code = answer.get("errcode")
        if response.status == 429:
            # Deprecated, but finer than the header. Synapse can send a null or a negative one.
            if isinstance(wait := answer.get("retry_after_ms"), int) and wait > 0:
                return RateLimited(wait / 1000)
            return RateLimited.by(response.headers.get("Retry-After"))
        if response.status >= 500:
            return Unavailable(f"{self._url} answered {response.status}")
        if response.status == 413:
            return Refused("it is larger than the homeserver allows")
        if not code and "flows" not in answer:
            return self._not_matrix()
        if code in ("M_UNKNOWN_TOKEN", "M_MISSING_TOKEN"):
            return self.signed_out
        kind = Gone if response.status == 404 and code != "M_UNRECOGNIZED" else Refused
        return kind(f"the homeserver refused: {answer.get('error', code or 'it wants another sign-in step')}")

    def _not_matrix(self) -> BadSetting:
        fix = f"{self._url} did not answer as a Matrix homeserver; check the address"
        return BadSetting("homeserver", fix)

    async def event(self, room: str, event: str) -> Json | None:
        """Fetch an event, or None if this account may see none. A deleted one has no content."""
        with suppress(Gone):
            found: Json = await self.call(Api.room_get_event, room, event)
            return found
        return None

    async def timeline(
        self,
        room: str,
        start: str | None,
        end: str | None = None,
        only: Json | None = None,
        size: int = PAGE_SIZE,
    ) -> AsyncIterator[Json]:
        """A room's events between two positions, newest first."""
        while True:
            page = await self.call(Api.room_messages, room, start, end, limit=size, message_filter=only)
            for event in page["chunk"]:
                yield event
            if page.get("end", start) == start:
                return
            start, size = page["end"], PAGE_SIZE

    async def related(
        self, room: str, event: str, relation: str, start: str | None = None
    ) -> AsyncIterator[Json]:
        """An event's thread, edits or reactions, newest first."""
        build, kind = Api.room_get_event_relations, RelationshipType(relation)
        while True:
            page = await self.call(build, room, event, kind, paginate_from=start, limit=PAGE_SIZE)
            for child in page["chunk"]:
                yield child
            if not (start := page.get("next_batch")):
                return


def _parsed(body: bytes) -> Any:
    with suppress(ValueError):
        return json.loads(body)
    return None
