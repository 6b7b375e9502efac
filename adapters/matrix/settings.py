"""The `[agents.NAME.matrix]` table."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from storage.settings import Address, Secret, Table

_USER_ID = re.compile(r"@[^\s:]+:\S+")


def check_reference(text: str) -> str:
    """Check one `[people.NAME] matrix = "..."` value."""
    if not _USER_ID.fullmatch(text) or "*" in text:
        raise ValueError('write one full Matrix ID, such as "@ann:example.org"')
    return text


def _pattern(text: str) -> str:
    if not _USER_ID.fullmatch(text):
        raise ValueError('write a Matrix ID, or a pattern such as "@*:example.org"')
    return text


class Settings(Table):
    homeserver: Address
    """Where the homeserver's client API is, such as `https://matrix.example.org`."""
    user_id: Annotated[str, AfterValidator(check_reference)]
    """The agent's own Matrix ID."""
    password: Secret | None = None
    """The account's password. The agent signs in once, and keeps that token and device."""
    access_token: Secret | None = None
    """Instead of a password: a token that no other client uses."""
    members: tuple[Annotated[str, AfterValidator(_pattern)], ...] = ()
    """Who may invite and instruct the agent, besides the accounts under `[people]`. `*` matches anything."""

    @model_validator(mode="after")
    def _one_way_in(self) -> Self:
        if (self.password is None) == (self.access_token is None):
            raise ValueError("set either password or access_token, and not both")
        return self
