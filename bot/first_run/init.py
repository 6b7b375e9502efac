"""A few questions, and from their answers a config file and a private `.env`."""

import getpass
import json
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from dotenv import dotenv_values, set_key
from pydantic import TypeAdapter, ValidationError

from adapters.matrix import settings as matrix
from adapters.mattermost import settings as mattermost
from adapters.slack import settings as slack
from adapters.slack.manifest import manifest
from bot.config.schema import PLATFORMS, Name
from bot.first_run import providers
from bot.refusals import Invalid
from storage.settings import Address

DESCRIPTION = "Helps the team with everyday work"
CREATE_APP = "https://api.slack.com/apps?new_app=1&manifest_json="
SLACK_STEPS = """
Create the app from that manifest with this link:

{link}

Then generate an app-level token with connections:write under Basic Information, and
install the app under OAuth & Permissions.
"""
YOUR_ACCOUNT = {
    "slack": ("Your Slack member ID (profile, ⋮, Copy member ID)", slack.check_reference),
    "matrix": ("Your own Matrix ID, such as @ann:example.org", matrix.check_reference),
    "mattermost": ("Your own Mattermost username", mattermost.check_reference),
}

Check = Callable[[str], str]
_name: Check = TypeAdapter(Name).validate_python
_address: Check = TypeAdapter(Address).validate_python


@dataclass
class Interview:
    """A question is put only on a terminal, and only if no flag has answered it."""

    flags: Mapping[str, str | None]
    saved: Mapping[str, str | None]
    """What `.env` already holds."""
    secrets: dict[str, str] = field(default_factory=dict)

    def ask(self, flag: str, question: str, check: Check = str, default: str = "") -> str:
        given = self.flags.get(flag)
        asking = given is None and sys.stdin.isatty()
        while True:
            typed = input(f"{question}{f' [{default}]' * bool(default)}: ") if asking else given or ""
            try:
                if not (answer := typed.strip() or default):
                    raise ValueError(f"it is needed. {question}")
                return check(answer)
            except ValueError as error:
                said = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
                if not asking:
                    raise Invalid(f"--{flag}: {said.removeprefix('Value error, ')}") from None
                print(f"  {said.removeprefix('Value error, ')}")

    def secret(self, variable: str, question: str) -> str:
        """Never from a flag, which other users of the machine could read. Returns what stands for it."""
        if not self.saved.get(variable):
            value = os.environ.get(variable, "")
            if not value and sys.stdin.isatty():
                value = getpass.getpass(f"{question} (hidden; Enter to add it later): ")
            self.secrets[variable] = value.strip()
        return f"${{{variable}}}"

    def has(self, variable: str) -> bool:
        return bool(self.saved.get(variable) or os.environ.get(variable))


def init(path: Path, flags: Mapping[str, str | None]) -> list[str]:
    """Returns the variables that are still to be filled in. Nothing is written until all is answered."""
    if path.exists():
        raise Invalid(f"{path} exists. Edit it, or pass --config with a new name.")
    env = path.parent / ".env"
    interview = Interview(flags, dotenv_values(env, encoding="utf-8-sig", interpolate=False))
    platform = interview.ask(
        "platform", "Slack, Matrix, Mattermost or console", _one_of(*PLATFORMS, "console")
    )
    agent = interview.ask("agent", "The agent's handle", _name, "helper")
    tables = [
        "# `threadwork doctor` checks this file. Each ${VARIABLE} is read from the .env beside it.\n",
        _table("models.default", "The model that agents use.", **_model(interview)),
        _table(
            f"agents.{agent}", "Both people and the model are told what it is for.", description=DESCRIPTION
        ),
    ]
    if platform != "console":
        account = _account(interview, platform, agent)
        comment = "Its account."
        if platform == "matrix":
            comment += ' Only [people] may instruct it, until you add members = ["@*:example.org"].'
        you = {platform: interview.ask("admin", *YOUR_ACCOUNT[platform])}
        tables += [
            _table(f"agents.{agent}.{platform}", comment, **account),
            _table("people.admin", "You. An admin can decide in any task they can open.", admin=True, **you),
        ]
    path.parent.mkdir(parents=True, exist_ok=True)
    if interview.secrets:
        env.touch(0o600)
        env.chmod(0o600)
    for variable, value in interview.secrets.items():
        set_key(env, variable, value)
    path.write_text("\n".join(tables), "utf-8")
    return [variable for variable, value in interview.secrets.items() if not value]


def _model(interview: Interview) -> dict[str, str]:
    usual = "local" if interview.flags.get("base-url") else providers.with_a_key() or "anthropic"
    question = "Anthropic, OpenAI, OpenRouter or local"
    provider = interview.ask("provider", question, _one_of(*providers.KEYS, "local"), usual)
    table = {
        "provider": "openai" if provider == "local" else provider,
        "model": interview.ask("model", "The model's id", default=providers.MODELS.get(provider, "")),
    }
    if provider == "local" or interview.flags.get("base-url"):
        table["base_url"] = interview.ask(
            "base-url", "Its address, such as http://localhost:11434/v1", _address
        )
    if provider != "local":
        table["api_key"] = interview.secret(providers.KEYS[provider], "The provider's API key")
    return table


def _account(interview: Interview, platform: str, agent: str) -> dict[str, str]:
    if platform == "slack":
        app = manifest(agent, DESCRIPTION)
        link = CREATE_APP + quote(json.dumps(app, separators=(",", ":")), safe="")
        print(json.dumps(app, indent=2), SLACK_STEPS.format(link=link), sep="\n")
        return {
            "app_token": interview.secret("SLACK_APP_TOKEN", "The app-level token, xapp-…"),
            "bot_token": interview.secret("SLACK_BOT_TOKEN", "The Bot User OAuth Token, xoxb-…"),
        }
    url = interview.ask("url", f"The {platform.capitalize()} server's address", _address)
    if platform == "mattermost":
        question = "The token from Integrations > Bot Accounts"
        return {"url": url, "token": interview.secret("MATTERMOST_TOKEN", question)}
    user = interview.ask("user-id", "The Matrix ID of the agent's account", matrix.check_reference)
    key, variable = (
        ("access_token", "MATRIX_TOKEN") if interview.has("MATRIX_TOKEN") else ("password", "MATRIX_PASSWORD")
    )
    return {"homeserver": url, "user_id": user, key: interview.secret(variable, "That account's password")}


def _one_of(*choices: str) -> Check:
    def check(answer: str) -> str:
        if answer.lower() not in choices:
            raise ValueError(f"choose from {', '.join(choices)}")
        return answer.lower()

    return check


def _table(heading: str, comment: str, /, **values: object) -> str:
    """TOML writes strings and booleans as JSON does."""
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items())
    return f"# {comment}\n[{heading}]\n{''.join(lines)}"
