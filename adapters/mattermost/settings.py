"""The `[agents.NAME.mattermost]` table."""

import re
from pathlib import Path

from pydantic import Field, SecretStr, field_validator

from storage.settings import Address, Secret, Table


class Settings(Table):
    url: Address
    """The server's address as a browser shows it, with its sub-path if it has one, and no team name."""
    token: Secret
    """The bot account's access token."""
    ca_file: Path | None = None
    """A PEM file with a private certificate authority to trust. Relative to the config file."""
    buttons: bool | None = None
    """Whether to show buttons. By default it does, if `server.public_url` looks reachable from Mattermost."""
    heartbeat_seconds: float = Field(default=15, gt=0)
    """After this long with no event the server is pinged, and after twice as long it is redialled."""

    @field_validator("token")
    @classmethod
    def _one_word(cls, token: SecretStr) -> SecretStr:
        if not re.fullmatch("[!-~]+", token.get_secret_value()):
            raise ValueError("write the access token alone, with no spaces or quotes")
        return token


def check_reference(text: str) -> str:
    """Check a person's username or id, and return it as Mattermost spells it."""
    reference = text.strip().removeprefix("@").lower()
    if not re.fullmatch("[a-z0-9][a-z0-9._-]{0,63}", reference):
        raise ValueError('write a Mattermost username, such as "ann", or a 26-character user id')
    return reference
