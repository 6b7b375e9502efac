"""One forge's HTTP API. A read is tried again when that may help. A write is sent once."""

import json
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import aiohttp
from cachetools import LRUCache
from yarl import URL

from skills.forge.settings import Settings
from skills.http import just_over, only_once
from skills.tool import ToolError, Unsure
from storage.chat import Json
from storage.network.sessions import new_session
from storage.retrying import Throttled, retried

TIMEOUT = aiohttp.ClientTimeout(total=90, sock_connect=10)
READ_ATTEMPTS, FIRST_PAUSE = 3, 0.6
LONGEST_WAIT = 20
"""For a rate limit. A longer one is reported instead."""
LARGEST_ANSWER = 20_000_000
MOST_BYTES_KEPT = 10_000_000
PAGE = 50
"""Gitea's largest, unless its admin has changed that."""
MOST_PAGES = 20


class Refused(ToolError):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


class Missing(Refused):
    pass


class TooLarge(ToolError):
    pass


class _Busy(ToolError, Throttled):
    """Nothing was done, and it may work after `retry_after` seconds."""

    def __init__(self, text: str, retry_after: float = 0) -> None:
        super().__init__(text)
        self.retry_after = retry_after


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, Unsure) or (isinstance(error, _Busy) and error.retry_after <= LONGEST_WAIT)


@dataclass(frozen=True, slots=True)
class Answer:
    body: bytes
    more: bool
    """Whether it links to a further page."""
    total: int

    def json(self) -> Any:
        try:
            return json.loads(self.body)
        except ValueError:
            raise ToolError("The answer was not JSON. Is the forge's url right?") from None


class Forge:
    """A client of GitHub's or Gitea's API. Paths are relative to its root, and already quoted."""

    def __init__(self, name: str, settings: Settings, *, conditional: bool = False) -> None:
        """With `conditional` it keeps what it has read, and asks only whether that has changed."""
        room = MOST_BYTES_KEPT if conditional else 0
        self._known = LRUCache[str, tuple[str, Answer]](room, getsizeof=lambda kept: len(kept[1].body) + 1)
        self.name, self.settings = name, settings
        self.github = settings.kind == "github"
        self._login = ""

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return new_session(cookie_jar=aiohttp.DummyCookieJar(), timeout=TIMEOUT)

    async def close(self) -> None:
        await self._session.close()

    async def check(self) -> tuple[str, str] | None:
        """The key that is wrong and how to fix it. An outage or a rate limit is not the config's fault."""
        kind, address = self.settings.kind, self.settings.api_url
        try:
            await self.login()
        except Refused as error:
            if error.status in (401, 403):
                return "token", f"{error} Make a new one that may read its own user."
            return "url", f"there is no {kind} API at {address}; check url and kind"
        except _Busy as error:
            return None if error.retry_after else ("url", f"{error} Check the address.")
        except (ToolError, LookupError, TypeError):
            return "url", f"{address} does not answer as {kind} does; check the address"
        return None

    async def login(self) -> str:
        """The username that the token belongs to."""
        self._login = self._login or (await self.get("user"))["login"]
        return self._login

    async def author(self) -> tuple[str, str]:
        """The name and email address by which the forge knows a commit for the token's own."""
        user = await self.get("user")
        hidden = f"{user['id']}+{user['login']}@users.noreply.{URL(self.settings.web_url).host}"
        return user["login"], user.get("email") or hidden

    async def get(self, path: str, /, **query: str | int) -> Any:
        return (await self.read(path, query)).json()

    async def page(
        self, path: str, page: int, inside: str = "", /, **query: str | int
    ) -> tuple[list[Json], bool]:
        """One page of a list, and whether another follows. `inside` is the key that holds the list."""
        items, more, _ = await self._page(path, page, inside, query)
        return items, more

    async def _page(
        self, path: str, page: int, inside: str, query: dict[str, str | int]
    ) -> tuple[list[Json], bool, int]:
        """One page, and the length of the whole list, since Gitea does not always link to the next."""
        answer = await self.read(path, query | {"page": page, "per_page" if self.github else "limit": PAGE})
        found = answer.json()
        items, total = (found[inside], found.get("total_count", 0)) if inside else (found, 0)
        return items or [], answer.more, max(total, answer.total)

    async def all(self, path: str, inside: str = "", /, **query: str | int) -> list[Json]:
        found: list[Json] = []
        for page in range(1, MOST_PAGES + 1):
            items, more, total = await self._page(path, page, inside, query)
            found += items
            if not items or not (more or len(found) < total):
                return found
        raise TooLarge(
            f"{self.name} has more than {PAGE * MOST_PAGES:,} of these, which is too many to read."
        )

    async def read(
        self, path: str, query: Mapping[str, str | int] = {}, *, accept: str = "", most: int = LARGEST_ANSWER
    ) -> Answer:
        given = {key: value for key, value in query.items() if value != ""}
        send = partial(self._send, "GET", path, accept, most, params=given)
        try:
            return await retried(send, _may_pass, READ_ATTEMPTS, FIRST_PAUSE)
        except Unsure as error:
            raise _Busy(str(error)) from None

    async def write(self, method: str, path: str, body: Json) -> Any:
        # A redirect would turn a POST into a GET that seems to succeed.
        answer = await self._send(
            method, path, "", LARGEST_ANSWER, json=body, allow_redirects=False, middlewares=(only_once,)
        )
        try:
            return json.loads(answer.body or "{}")
        except ValueError:
            raise Unsure(f"{self.name} gave an answer that could not be read.") from None

    async def _send(self, method: str, path: str, accept: str, most: int, **options: Any) -> Answer:
        # aiohttp drops the Authorization header when a redirect leads to another origin.
        headers = {
            "Authorization": f"Bearer {self.settings.token.get_secret_value()}",
            "Accept": accept or ("application/vnd.github+json" if self.github else "application/json"),
            "User-Agent": "Threadwork",
        } | ({"X-GitHub-Api-Version": "2022-11-28"} if self.github else {})
        url = URL(f"{URL(self.settings.api_url)}/{path}", encoded=True)
        key = f"{path} {options.get('params')} {accept}"
        if known := self._known.get(key):
            headers["If-None-Match"] = known[0]
        try:
            async with self._session.request(method, url, headers=headers, **options) as response:
                body = await just_over(most, response)
        except (
            aiohttp.ClientConnectorError,
            aiohttp.ClientHttpProxyError,
            aiohttp.ConnectionTimeoutError,
        ) as error:
            raise _Busy(f"{self.name} cannot be reached: {error}.") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Unsure(f"{self.name} did not answer in full ({type(error).__name__}).") from None
        if len(body) > most:
            kind = TooLarge if method == "GET" else Unsure
            raise kind(f"The answer from {self.name} is over {most // 1_000_000} MB.")
        if known and response.status == 304:
            return known[1]
        if response.status >= 300:
            raise _failure(self.name, response.status, response.headers, body)
        answer = Answer(body, "next" in response.links, int(response.headers.get("x-total-count", 0)))
        if len(body) < self._known.maxsize and (tag := response.headers.get("etag")):
            self._known[key] = tag, answer
        return answer


def _failure(name: str, status: int, headers: Mapping[str, str], body: bytes) -> Exception:
    said = _message(body)
    if status >= 500 or status == 408:
        return Unsure(f"{name} answered with error {status}. {said}".strip())
    if status == 429 or (status == 403 and ("retry-after" in headers or "rate limit" in said.lower())):
        wait = _wait(headers)
        return _Busy(f"{name} is limiting requests. Try again in {wait:.0f} seconds.", wait)
    if status == 404 or (status == 422 and said.startswith("No commit found")):
        return Missing(status, f"{name} has no such thing, or its token may not see it. {said}".strip())
    if status < 400:
        return Refused(
            status, f"{name} says this has moved. Use the repository's new name, or correct the url."
        )
    what = {401: "does not accept the token", 403: "does not let the token do this"}.get(status, "refused")
    return Refused(status, f"{name} {what} ({status}). {said}".strip())


def _wait(headers: Mapping[str, str]) -> float:
    with suppress(KeyError, ValueError):
        if "retry-after" in headers:
            return max(1, int(headers["retry-after"]))
        if headers["x-ratelimit-remaining"] == "0":
            return max(1, int(headers["x-ratelimit-reset"]) - time.time())
    return 60


def _message(body: bytes) -> str:
    """The forge's own words, but not those of a proxy's error page."""
    try:
        error = json.loads(body)
        parts = [error.get("message"), *(error.get("errors") or [])]
    except (ValueError, AttributeError, TypeError):
        return ""
    texts = (part.get("message", part) if isinstance(part, dict) else part for part in parts if part)
    return " ".join(f"{str(text).rstrip('. ')}." for text in texts)[:500]
