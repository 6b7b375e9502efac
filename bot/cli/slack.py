"""`threadwork slack`."""

import os
import tomllib
from pathlib import Path
from string import Template
from typing import Annotated

from cyclopts import App, Parameter
from dotenv import dotenv_values

from adapters.slack.manifest import manifest as app_manifest
from bot.cli.common import DEFAULT_CONFIG, ConfigPath, explained
from bot.cli.printing import dump
from bot.config.errors import ConfigError, suggestion
from bot.config.load import load
from storage.chat import Json

app = App(name="slack")


@app.command
def manifest(
    agent: Annotated[str, Parameter(help="The agent's handle.")], /, *, config: ConfigPath = DEFAULT_CONFIG
) -> None:
    """Print the manifest for an agent's Slack app. It needs no tokens yet."""
    with explained(config):
        try:
            dump(_manifest(config, agent))
        except (OSError, ValueError, TypeError, AttributeError):
            load(config)  # It says what is wrong with the file.
            raise


def _manifest(config: Path, handle: str) -> Json:
    """From the file as it is written, since a whole config needs the tokens that this app will bring."""
    tables = tomllib.loads(config.read_text("utf-8-sig"))
    variables = dotenv_values(config.parent / ".env", encoding="utf-8-sig", interpolate=False) | os.environ
    if handle not in (agents := tables.get("agents", {})):
        raise ConfigError((f"agents.{handle}", f"there is no such agent; {suggestion(handle, agents)}"))
    slack, request_url = agents[handle].get("slack", {}), None
    if "signing_secret" in slack and "app_token" not in slack:
        written = os.environ.get("THREADWORK_SERVER__PUBLIC_URL") or tables.get("server", {}).get(
            "public_url", ""
        )
        if not (address := Template(written).safe_substitute(variables)).startswith(("http://", "https://")):
            raise ConfigError(
                ("server.public_url", "Slack sends its events there; set it to the bot's address")
            )
        request_url = f"{address.rstrip('/')}/slack/{handle}/events"
    description = Template(agents[handle].get("description", "")).safe_substitute(variables)
    return app_manifest(handle, description, request_url=request_url, agent_app=bool(slack.get("agent_app")))
