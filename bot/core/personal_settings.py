"""Reads and checks a person's own settings, which go into the prompt of each task that they ask for."""

from typing import Literal, get_args

from bot.core.config.times import time_zone
from bot.core.refusals import Invalid
from storage import notes
from storage.database import Transaction

Name = Literal["language", "time zone", "tags"]
NAMES: tuple[Name, ...] = get_args(Name)
LONGEST = 200


async def of(tx: Transaction, identity: str, *also: str) -> dict[str, str]:
    return dict(sorted((await notes.read(tx, f"settings {identity}", *also)).items()))


def checked(name: Name, value: str) -> str:
    """A setting's value as it is stored, or a refusal that says what is wrong. An empty one clears it."""
    if len(value := " ".join(value.split())) > LONGEST:
        raise Invalid(f"A setting holds at most {LONGEST} characters.")
    if value.lower() in ("", "none"):
        return ""
    return time_zone(value) if name == "time zone" else value
