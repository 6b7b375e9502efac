"""Who wrote something, whether they belong here, and what the things they name are called."""

import asyncio
import logging
from dataclasses import replace
from typing import Literal
from weakref import WeakValueDictionary

from cachetools import TTLCache

from adapters.errors import PlatformError
from adapters.slack.api import Api, Denied, pages
from adapters.slack.deliveries import Identity
from storage.chat import Json, Person

log = logging.getLogger(__name__)

CACHE_SECONDS, CACHE_SIZE = 300, 2000
MOST_LOOK_UPS = 25
"""For more people than this, listing the whole workspace is kinder to the rate limit."""
_SYSTEM = ("USLACK", "USLACKBOT")
"""They send Slack's own notices, and are not marked as bots."""
_OUTSIDERS = ("deleted", "is_restricted", "is_stranger", "is_ultra_restricted")


class People:
    def __init__(self, api: Api, me: Identity, handle: str) -> None:
        self._api, self._me, self._handle = api, me, handle
        self._users = TTLCache[str, Json | None](CACHE_SIZE, CACHE_SECONDS)
        self._channels = TTLCache[str, str](CACHE_SIZE, CACHE_SECONDS)
        self._asking = WeakValueDictionary[str, asyncio.Lock]()

    async def look_up(self, user_id: str) -> Person | None:
        user = await self._ask(user_id)
        return self._person(user) if user else None

    async def afresh(self, user_id: str) -> Person:
        return await self.look_up(user_id) or _unknown(user_id)

    async def time_zone(self, user_id: str) -> str:
        return str((await self._recent(user_id) or {}).get("tz") or "")

    async def author(self, message: Json) -> Person:
        if self._me.wrote(message):
            return Person("slack", self._me.user, self._handle, "bot")
        if message.get("user") in _SYSTEM:
            return Person("slack", message["user"], "Slack", "bot")
        # A post made with a person's own token bears the app's `bot_id` too.
        userless = message.get("subtype") == "bot_message" or not message.get("user")
        user = None if userless else await self._recent(message["user"])
        if (bot := message.get("bot_id")) and (not user or user.get("is_bot")):
            name = message.get("username") or message.get("bot_profile", {}).get("name") or "An app"
            return Person("slack", message.get("user") or bot, name, "bot")
        person = self._person(user) if user else _unknown(message["user"])
        foreign = message.get("user_team", self._me.team) != self._me.team and not self._me.enterprise
        return replace(person, standing="guest") if foreign else person

    async def named(self, among: set[str], name: str) -> list[Person]:
        if name.upper() in among:
            return [await self.afresh(name.upper())]
        if len(among) <= MOST_LOOK_UPS:
            users = await asyncio.gather(*map(self._recent, sorted(among)))
        else:
            listing = pages(self._api.call, "users.list", limit=1000)
            users = [user async for page in listing for user in page["members"] if user["id"] in among]
        wanted = name.casefold()
        return [self._person(user) for user in users if user and wanted in map(str.casefold, _names(user))]

    async def name(self, tag: str) -> str:
        """The name of `@U…` or `#C…`. It is empty on any failure, as a message is worth reading anyway."""
        if tag[1:] == self._me.user:
            return self._handle
        try:
            if tag[0] == "#":
                return await self._channel(tag[1:])
            return _names(user)[0] if (user := await self._recent(tag[1:])) else ""
        except PlatformError as error:
            log.warning("Could not look up the name of %s: %s", tag, error)
            return ""

    async def _ask(self, user_id: str) -> Json | None:
        user: Json | None = None
        try:
            user = (await self._api.call("users.info", user=user_id))["user"]
        except Denied as error:
            if error.code != "user_not_found":
                log.warning("Could not look up %s, who therefore counts as a guest: %s", user_id, error)
        self._users[user_id] = user
        return user

    async def _recent(self, user_id: str) -> Json | None:
        async with self._asking.setdefault(user_id, asyncio.Lock()):  # Many messages at once make one call.
            return self._users.get(user_id) or await self._ask(user_id)

    async def _channel(self, room: str) -> str:
        if (name := self._channels.get(room)) is None:
            channel = (await self._api.call("conversations.info", channel=room))["channel"]
            name = "private-channel" if channel.get("is_private") else str(channel.get("name", ""))
            self._channels[room] = name
        return name

    def _person(self, user: Json) -> Person:
        return Person("slack", user["id"], _names(user)[0], _standing(user, self._me))


def _unknown(user_id: str) -> Person:
    """Make a guest, with no rights, of someone whom Slack will not describe."""
    return Person("slack", user_id, user_id, "guest")


def _names(user: Json) -> list[str]:
    """A user's names, beginning with the one that Slack shows."""
    profile = user.get("profile", {})
    names = (profile.get("display_name"), profile.get("real_name"), user.get("name"), user["id"])
    return [name for name in names if name]


def _standing(user: Json, me: Identity) -> Literal["member", "guest", "bot"]:
    if user.get("is_bot") or user["id"] in _SYSTEM:
        return "bot"
    enterprise = user.get("enterprise_user", {}).get("enterprise_id")
    ours = user.get("team_id", me.team) == me.team or (enterprise and enterprise == me.enterprise)
    return "member" if ours and not any(map(user.get, _OUTSIDERS)) else "guest"
