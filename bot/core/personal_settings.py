"""Reads and checks a person's own settings, which go into the prompt of each task that they ask for."""

from typing import Literal, get_args

from bot.core.config.times import is_time_zone, time_zone
from bot.core.refusals import Invalid
from storage import notes
from storage.database import Transaction

Name = Literal["language", "time zone", "tags"]
NAMES: tuple[Name, ...] = get_args(Name)
LONGEST = 200
_SEEN_ZONE = "seen time zone"


async def of(tx: Transaction, identity: str, *also: str) -> dict[str, str]:
    """Read the settings that a person has made."""
    stored = await notes.read(tx, f"settings {identity}", *also)
    return {name: stored[name] for name in sorted(NAMES) if name in stored}


async def in_effect(tx: Transaction, identity: str, *also: str) -> dict[str, str]:
    """Read a person's settings. Until they set a time zone, that of their profile or browser counts."""
    seen = (await notes.read(tx, f"settings {identity}", *also)).get(_SEEN_ZONE)
    return ({"time zone": seen} if seen else {}) | await of(tx, identity)


async def time_zone_of(tx: Transaction, identity: str) -> str:
    return (await in_effect(tx, identity)).get("time zone", "UTC")


async def note_time_zone(tx: Transaction, identity: str, zone: str) -> None:
    """Keep the zone that a person's profile or browser gives, if it is one."""
    if zone and zone != (await notes.read(tx, f"settings {identity}")).get(_SEEN_ZONE) and is_time_zone(zone):
        await notes.write(tx, f"settings {identity}", {_SEEN_ZONE: zone})


def checked(name: Name, value: str) -> str:
    """A setting's value as it is stored, or a refusal that says what is wrong. An empty one clears it."""
    if len(value := " ".join(value.split())) > LONGEST:
        raise Invalid(f"A setting holds at most {LONGEST} characters.")
    if value.lower() in ("", "none"):
        return ""
    return time_zone(value) if name == "time zone" else value
