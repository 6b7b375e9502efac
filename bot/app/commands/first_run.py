"""Trying the bot, and setting it up."""

import logging
import os
import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter, validators

from adapters import PLATFORMS
from bot.surfaces.cli.common import DEFAULT_CONFIG, ConfigPath, configured, explained


def register(app: App) -> None:
    app.command(demo, group="First steps", sort_key=0)
    app.command(init, group="First steps", sort_key=1)
    app.command(doctor, group="First steps", sort_key=2)


async def demo(
    *,
    base_url: str | None = None,
    model: str | None = None,
    scripted: bool = False,
    port: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))] = 8477,
    no_browser: bool = False,
) -> None:
    """Try the bot in your browser, with no config and no accounts.

    It uses ANTHROPIC_API_KEY, OPENAI_API_KEY or OPENROUTER_API_KEY if one is set. With no model, it
    gives a scripted tour.

    Parameters
    ----------
    base_url
        A local OpenAI-compatible server, such as `http://localhost:11434/v1`.
    model
        The model's id. By default a usual one, or the first that the server lists.
    scripted
        Take the scripted tour even if a key is set.
    port
        If it is taken, a free one is used.
    no_browser
        Only print the link.
    """
    from bot.app.first_run import demo

    os.umask(0o077)
    with explained(Path("demo")):
        await demo.run(base_url, model, port, scripted=scripted, browser=not no_browser)


def init(
    *,
    platform: Literal[(*PLATFORMS, "console")] | None = None,  # type: ignore[valid-type]
    agent: str | None = None,
    provider: Literal["anthropic", "openai", "openrouter", "local"] | None = None,
    model: str | None = None,
    base_url: str | None = None,
    url: str | None = None,
    user_id: str | None = None,
    admin: str | None = None,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Write a config, asking for whatever the flags leave out.

    Secrets are asked for, or taken from the environment, and go into a private .env file.

    Parameters
    ----------
    platform
        Where the agent will work.
    agent
        Its handle. By default, helper.
    provider
        Whose model it uses.
    model
        The model's id.
    base_url
        The address of a local model, or of a gateway to the provider.
    url
        The Matrix homeserver's or Mattermost server's address.
    user_id
        The agent's Matrix ID.
    admin
        Your own Slack member ID, Matrix ID or Mattermost username.
    """
    from bot.app.first_run import init

    flags = {"platform": platform, "agent": agent, "provider": provider, "model": model}
    flags |= {"base-url": base_url, "url": url, "user-id": user_id, "admin": admin}
    with explained(config):
        try:
            print(*init.init(config, flags), sep="\n")
        except (EOFError, KeyboardInterrupt):
            sys.exit("\nNothing was written.")


async def doctor(*, config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Check a config against the live services, and say how to fix each problem. The bot can keep running."""
    from bot.app.first_run.doctor import examine
    from bot.app.first_run.findings import Findings
    from bot.surfaces.cli.printing import say

    logging.basicConfig(handlers=[logging.NullHandler()])
    with configured(config) as loaded:
        findings = Findings(lambda level, key, text: say(loaded.secrets.hide(f"{level:4}  {key}: {text}")))
        await examine(loaded, findings)
    if failures := sum(level == "FAIL" for level, _ in findings.problems):
        sys.exit(f"\nTo fix: {failures}.")
    say("\nReady.")
