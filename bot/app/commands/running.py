"""Running the bot."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from bot.surfaces.cli.common import DEFAULT_CONFIG, explained

Configs = Annotated[
    tuple[Path, ...],
    Parameter(env_var="THREADWORK_CONFIG", env_var_split=lambda kind, value: [value]),
    Parameter(help="The config file. Give it once for each workspace."),
]
LogFormat = Literal["text", "json"]
Role = Literal["all", "gateway", "worker"]


def run(
    *,
    config: Configs = (DEFAULT_CONFIG,),
    role: Annotated[Role, Parameter(help="With Temporal, which half of the work this process does.")] = "all",
    log_format: Annotated[LogFormat, Parameter(help="`json` writes one object a line.")] = "text",
    verbose: Annotated[bool, Parameter(help="Log more.")] = False,
) -> None:
    """Run the bot until it gets SIGTERM or SIGINT."""
    from bot.app import logs, process
    from bot.core.config.load import load

    workspaces = {}
    for path in config:
        with explained(path):
            workspaces[path] = load(path)
    secrets = [loaded.secrets for loaded in workspaces.values()]
    logs.set_up(secrets, as_json=log_format == "json", verbose=verbose)
    for path, error in process.run(workspaces, role).items():
        with explained(path):
            raise error
