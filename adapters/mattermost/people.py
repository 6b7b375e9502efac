"""Who is who. A username can pass to someone else, so only ids are remembered for long."""

import logging
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from cachetools import TTLCache

from adapters.errors import PlatformError, Refused
from adapters.interface import Host
from adapters.mattermost.client import Client, essential
from adapters.mattermost.settings import check_reference
from storage.chat import Json, Person

log = logging.getLogger(__name__)

REMEMBER_SECONDS = 600
"""The socket tells of a changed user at once. This covers a change that it keeps quiet about."""
REMEMBER_USERS = 10_000


def as_person(user: Json) -> Person:
    full_name = f"{user.get('first_name', '')} {user.get('last_name', '')}".strip()
    name = full_name or user.get("nickname") or user["username"]
    if user.get("is_bot"):
        return Person("mattermost", user["id"], name, "bot")
    guest = "system_guest" in user.get("roles", "").split() or user.get("delete_at") or user.get("remote_id")
    return Person("mattermost", user["id"], name, "guest" if guest else "member")


class People:
    def __init__(self, client: Client, host: Host) -> None:
        self._users = client.api.users
        self._host = host
        self._recent = TTLCache[str, Json | None](REMEMBER_USERS, REMEMBER_SECONDS)

    async def by_id(self, user: str, *, afresh: bool = False) -> Json | None:
        async def fetch() -> Any:
            with essential():
                return await self._users.get_user(user)

        return await self._look_up(user, fetch, afresh)

    async def by_username(self, name: str, *, afresh: bool = False) -> Json | None:
        return await self._look_up(f"@{name}", lambda: self._users.get_user_by_username(name), afresh)

    async def person(self, user: str, *, afresh: bool = False) -> Person:
        """Look someone up. Whoever cannot be looked up is a guest."""
        found = await self.by_id(user, afresh=afresh)
        return as_person(found) if found else Person("mattermost", user, "Someone", "guest")

    async def resolve(self, reference: str) -> Person | None:
        user = await self._pinned(reference) if reference in self._host.people else reference
        found = user and await self.by_id(user, afresh=True)
        return as_person(found) if found else None

    async def pin_all(self) -> None:
        for entry in self._host.people:
            try:
                if not await self._pinned(entry):
                    log.warning("Mattermost has no user called %s; check the entry under [people]", entry)
            except PlatformError as error:
                log.warning("Could not look up %s: %s", entry, error)

    def forget(self, user: Json) -> None:
        stale = [key for key in list(self._recent) if (self._recent.get(key) or {}).get("id") == user["id"]]
        for key in [*stale, f"@{user['username']}"]:
            self._recent.pop(key, None)

    def forget_all(self) -> None:
        self._recent.clear()

    async def _pinned(self, entry: str) -> str | None:
        """The id that an entry under `[people]` stood for when it first resolved."""
        name = check_reference(entry)
        if re.fullmatch("[a-z0-9]{26}", name):
            return name
        if pinned := (await self._host.notes()).get(f"person:{name}"):
            return pinned
        if user := await self.by_username(name, afresh=True):
            await self._host.accept([], {f"person:{name}": user["id"]})
            return str(user["id"])
        return None

    async def _look_up(self, key: str, fetch: Callable[[], Awaitable[Json]], afresh: bool) -> Json | None:
        if not afresh:
            with suppress(KeyError):
                return self._recent[key]
        try:
            user = await fetch()
        except Refused as error:
            log.debug("Could not look up %s: %s", key, error)
            user = None
        self._recent[key] = user
        return user
