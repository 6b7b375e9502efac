"""Finding the ids of the rooms and people that the config names.

One that is not found has no id, and so matches nothing. It never keeps the account from signing in.
"""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress

from adapters.descriptor import described
from adapters.errors import PlatformError
from adapters.interface import Directory
from bot.core.config import trigger_checks
from bot.core.config.schema import Config
from bot.core.identities import Identities
from bot.core.lanes import Lanes
from storage.retrying import Backoff

log = logging.getLogger(__name__)

LONGEST_PAUSE = 60
PATIENCE = 5
"""Seconds for which a room's first message may wait for look-ups."""


def rooms_named(config: Config, platform: str, handle: str) -> list[tuple[str, str]]:
    """Each key that names a room on this platform for this agent, with the entry."""
    named = config.rooms_named(handle) + trigger_checks.rooms_named(config, handle)
    return [(key, entry) for key, entry in named if entry.partition(":")[0] == platform]


def missing_rooms(
    config: Config, ids: Mapping[str, str], platform: str, handle: str
) -> list[tuple[str, str]]:
    """Each key whose room has no id, with what to do."""
    named = rooms_named(config, platform, handle)
    missing = [(key, entry.partition(":")[2]) for key, entry in named if f"room {entry}" not in ids]
    return [(key, f"{handle} is in no room {room}; invite it, or correct the name") for key, room in missing]


class IdLookup:
    """One account's look-ups. A name is a key of `Identities.ids`."""

    def __init__(
        self, config: Config, identities: Identities, platform: str, handle: str, directory: Directory
    ) -> None:
        self._identities, self._platform, self._directory = identities, platform, directory
        self._people = {f"{platform} {ref}": who for who, ref in config.references(platform).items()}
        rooms = (f"room {entry}" for _, entry in rooms_named(config, platform, handle))
        self._sought = dict.fromkeys([*self._people, *rooms])
        self._heard_in: set[str] = set()
        self._looking = Lanes("Looking for rooms and people", lambda key, poked: self._look_again())

    async def find_all(self) -> None:
        """Look up every name at sign-in. What is no longer found keeps the id that it had."""
        await self._find(list(self._sought), logging.WARNING)

    def keep_looking(self) -> None:
        """Look for the missing names in the background, until all are found or `close` is called."""
        self._looking.poke("")

    async def close(self) -> None:
        await self._looking.close()

    async def before_reading(self, room: str) -> None:
        """Look for the missing names at a room's first message, since the agent may just have joined one."""
        if self._sought and room not in self._heard_in and (missing := self._missing):
            with suppress(TimeoutError):
                async with asyncio.timeout(PATIENCE):
                    await asyncio.gather(*(self._find([name]) for name in missing))
            self._heard_in.add(room)

    @property
    def _missing(self) -> list[str]:
        self._sought = {name: None for name in self._sought if name not in self._identities.ids}
        return list(self._sought)

    async def _look_again(self) -> None:
        pauses = Backoff(1, LONGEST_PAUSE)
        while self._missing:
            await asyncio.sleep(pauses.after())
            await self._find(self._missing)

    async def _find(self, names: list[str], level: int = logging.DEBUG) -> None:
        found = {}
        for name in names:
            try:
                if id := await (self._person(name, level) if name in self._people else self._room(name)):
                    found[name] = id
            except PlatformError as error:
                log.log(level, "Could not look up %s yet: %s", name, error)
        if found:
            await self._identities.learn(found)

    async def _room(self, name: str) -> str | None:
        return await self._directory.room(name.partition(":")[2])

    async def _person(self, name: str, level: int) -> str | None:
        reference = name.partition(" ")[2]
        if person := await self._directory.person(reference):
            return person.id
        who = self._people[name]
        log.log(level, "people.%s.%s: there is no such account as %s", who, self._platform, reference)
        if described(self._platform).reuses_names:  # Whoever took the name would get this entry's rights.
            self._sought.pop(name, None)
        return None
