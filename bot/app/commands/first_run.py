"""Trying the bot, and setting it up."""

import logging
import os
import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from adapters import PLATFORMS
from bot.surfaces.cli.common import DEFAULT_CONFIG, ConfigPath, configured, explained

Platform = Literal[(*PLATFORMS, "console")]  # type: ignore[valid-type]
Forge = Literal["github", "gitea", "forgejo", "none"]
YesOrNo = Literal["yes", "no"]
Provider = Literal["anthropic", "openai", "openrouter", "local"]
Port = Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))]
Text = str | None


async def demo(
    *,
    base_url: Annotated[
        Text, Parameter(help="A local OpenAI-compatible server, such as `http://localhost:11434/v1`.")
    ] = None,
    model: Annotated[
        Text, Parameter(help="The model's id. By default a usual one, or the first that the server lists.")
    ] = None,
    scripted: Annotated[bool, Parameter(help="Take the scripted tour even if a key is set.")] = False,
    port: Annotated[Port, Parameter(help="If it is taken, a free one is used.")] = 8477,
    no_browser: Annotated[bool, Parameter(help="Only print the link.")] = False,
) -> None:
    """Try the bot in your browser, with no config and no accounts.

    It uses ANTHROPIC_API_KEY, OPENAI_API_KEY or OPENROUTER_API_KEY if one is set. With no model, it
    gives a scripted tour.
    """
    from bot.app.first_run import demo

    os.umask(0o077)
    with explained(Path("demo")):
        await demo.run(base_url, model, port, scripted=scripted, browser=not no_browser)


def init(
    *,
    platform: Annotated[Platform | None, Parameter(help="Where the agent will work.")] = None,
    agent: Annotated[Text, Parameter(help="Its handle. By default, helper.")] = None,
    provider: Annotated[Provider | None, Parameter(help="Whose model it uses.")] = None,
    model: Annotated[Text, Parameter(help="The model's id.")] = None,
    base_url: Annotated[
        Text, Parameter(help="The address of a local model, or of a gateway to the provider.")
    ] = None,
    url: Annotated[Text, Parameter(help="The Matrix homeserver's or Mattermost server's address.")] = None,
    user_id: Annotated[Text, Parameter(help="The agent's Matrix ID.")] = None,
    admin: Annotated[
        Text, Parameter(help="Your own Slack member ID, Matrix ID or Mattermost username.")
    ] = None,
    forge: Annotated[Forge | None, Parameter(help="Where your code is. By default, none.")] = None,
    forge_url: Annotated[Text, Parameter(help="Its address, unless it is github.com.")] = None,
    repos: Annotated[Text, Parameter(help="The repositories to use, as `acme/api,acme/web-*`.")] = None,
    push: Annotated[YesOrNo | None, Parameter(help="Whether the agent may push. By default, no.")] = None,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Write a config, asking for whatever the flags leave out.

    Secrets are asked for, or taken from the environment, and go into a private .env file.
    """
    from bot.app.first_run import init

    flags = {"platform": platform, "agent": agent, "provider": provider, "model": model}
    flags |= {"base-url": base_url, "url": url, "user-id": user_id, "admin": admin}
    flags |= {"forge": forge, "forge-url": forge_url, "repos": repos, "push": push}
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
