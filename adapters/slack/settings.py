"""The `[agents.NAME.slack]` table."""

import re
from typing import Self

from pydantic import field_validator, model_validator

from storage.settings import Address, Secret, Table

USER_ID = re.compile(r"[UW][A-Z0-9]{2,}")


class Settings(Table):
    bot_token: Secret
    """The Bot User OAuth Token (`xoxb-…`), from the app's OAuth & Permissions page."""
    app_token: Secret | None = None
    """An app-level token (`xapp-…`) with `connections:write`. Events then come over Socket Mode."""
    signing_secret: Secret | None = None
    """From the app's Basic Information page. Without an `app_token`, events then come over HTTP."""
    agent_app: bool = False
    """Show Slack's own status and stop button. The app must be an agent app, which guests cannot use."""
    api_url: Address = "https://slack.com/api"
    """Where the Web API is."""

    @field_validator("bot_token", "app_token")
    @classmethod
    def _one_word(cls, token: Secret | None) -> Secret | None:
        if token and not re.fullmatch(r"[!-~]+", token.get_secret_value().strip()):
            raise ValueError("it holds a space or a special character; copy the token again from Slack")
        return token

    @model_validator(mode="after")
    def _can_get_events(self) -> Self:
        if not (self.app_token or self.signing_secret):
            raise ValueError("add app_token for Socket Mode, or signing_secret for HTTP events")
        return self


def check_reference(text: str) -> str:
    """Check one `slack = "…"` value under `[people]`."""
    if not USER_ID.fullmatch(text := text.strip()):
        raise ValueError('write a member ID such as "U012ABCDEF": open the profile, then ⋮, Copy member ID')
    return text
