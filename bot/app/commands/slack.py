"""`threadwork slack`."""

import os
from typing import Annotated

from cyclopts import App, Parameter

from adapters.slack.manifest import manifest as app_manifest
from bot.core.config.errors import ConfigError
from bot.core.config.load import load, read
from bot.core.config.schema import Server
from bot.core.refusals import suggestion
from bot.surfaces.cli.common import DEFAULT_CONFIG, ConfigPath, explained
from bot.surfaces.cli.printing import dump
from storage.chat import Json

app = App(name="slack")


@app.command
def manifest(
    agent: Annotated[str, Parameter(help="The agent's handle.")], /, *, config: ConfigPath = DEFAULT_CONFIG
) -> None:
    """Print the manifest for an agent's Slack app. It needs no tokens yet."""
    with explained(config):
        try:
            dump(_manifest(read(config)[0], agent))
        except (TypeError, AttributeError):
            load(config)  # It says what is wrong with the file.
            raise


def _manifest(tables: Json, handle: str) -> Json:
    """Build the manifest from unchecked tables, since a whole config needs the tokens of this very app."""
    if handle not in (agents := tables.get("agents", {})):
        raise ConfigError((f"agents.{handle}", f"there is no such agent; {suggestion(handle, agents)}"))
    slack, request_url = agents[handle].get("slack", {}), None
    if "signing_secret" in slack and "app_token" not in slack:
        written = tables.get("server", {}).get("public_url", "")
        try:
            server = Server(public_url=os.environ.get("THREADWORK_SERVER__PUBLIC_URL") or written)
        except ValueError:
            fix = "Slack sends its events there; set it to the bot's address"
            raise ConfigError(("server.public_url", fix)) from None
        request_url = f"{server.public_url}/slack/{handle}/events"
    description = agents[handle].get("description", "")
    return app_manifest(handle, description, request_url=request_url, agent_app=bool(slack.get("agent_app")))
