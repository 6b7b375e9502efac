"""Running the bot."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

from bot.surfaces.cli.common import DEFAULT_CONFIG, explained


def register(app: App) -> None:
    app.command(run)


def run(
    *,
    config: Annotated[
        tuple[Path, ...],
        Parameter(env_var="THREADWORK_CONFIG", env_var_split=lambda kind, value: [value], negative=()),
    ] = (DEFAULT_CONFIG,),
    role: Literal["all", "gateway", "worker"] = "all",
    log_format: Literal["text", "json"] = "text",
    verbose: bool = False,
) -> None:
    """Run the bot until it gets SIGTERM or SIGINT.

    Parameters
    ----------
    config
        The config file. Give it once for each workspace.
    role
        With Temporal, which half of the work this process does.
    log_format
        `json` writes one object a line.
    verbose
        Log more.
    """
    from bot.app import logs, process
    from bot.core.config.load import load

    workspaces = {}
    for path in config:
        with explained(path):
            workspaces[path] = load(path)
    logs.set_up(
        [loaded.secrets for loaded in workspaces.values()], as_json=log_format == "json", verbose=verbose
    )
    for path, error in process.run(workspaces, role).items():
        with explained(path):
            raise error
