"""How a platform describes itself to the config, the gateway, `init` and `doctor`."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Protocol

from storage.settings import Table

Check = Callable[[str], str]
"""Returns an answer as it is to be kept, or raises a `ValueError` that says what to write."""


class Questions(Protocol):
    """How `init` asks the person who is setting up."""

    def ask(self, flag: str, question: str, check: Check = str) -> str: ...

    def server(self, question: str, api_path: str) -> str:
        """Ask for a server's address, and drop the path of its API, which is often copied along."""

    def secret(self, variable: str, question: str) -> str:
        """Ask for a secret to keep in `.env`, and return what stands for it in the config."""

    def has(self, variable: str) -> bool: ...


@dataclass(frozen=True, slots=True)
class Trial:
    """What `doctor` offers a platform's check. Nothing may listen, or a running bot would miss events."""

    public_url: str | None
    people: Mapping[str, str]
    """From each name under `[people]` to their entry for this platform."""
    sign_in: Callable[[], Awaitable[str]]
    """Signs in as the bot does, looks up the config's rooms and people, and says as whom."""
    find_rooms: Callable[[Callable[[str], Awaitable[str | None]]], Awaitable[None]]
    """For a check that does not `sign_in`: looks up the config's rooms with the given function."""


@dataclass(frozen=True, slots=True)
class Platform:
    """One platform. Its code is named as "module:function", so that its library loads only when used."""

    settings: type[Table]
    """The `[agents.NAME.PLATFORM]` table."""
    reference: Check
    """Checks a person's entry under `[people]`."""
    reference_meaning: str
    reference_question: str
    questions: Callable[[Questions, str, str], dict[str, str]]
    """Makes the settings for `init`, given the agent's handle and description."""
    connect: str
    """An async context manager of the settings and a `Host`, which signs in and yields an `Account`."""
    check: str | None = None
    """An async function of the settings and a `Trial`, which says what is well, or raises `BadSetting`.
    Without one, `doctor` only signs in."""
    comment: str = "Its account."
    """What `init` writes above the settings."""
    reuses_names: bool = False
    """Whether anyone could take an entry under `[people]` that names no account yet."""


def described(name: str) -> Platform:
    platform: Platform = import_module(f"adapters.{name}.platform").PLATFORM
    return platform
