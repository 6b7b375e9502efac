"""The `threadwork` command. Each command imports what it needs, so that the others start quickly."""

import asyncio
import os
import signal
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

ConfigPath = Annotated[Path, Parameter(env_var="THREADWORK_CONFIG", help="The config file.")]

app = App(name="threadwork", help="AI agents in your team's chat.", version=lambda: version("threadwork"))


@app.command
def run(*, config: ConfigPath = Path("config.toml"), verbose: bool = False) -> None:
    """Run the bot until it is told to stop."""
    from bot import logs
    from bot.config.errors import ConfigError
    from bot.config.load import load
    from bot.service import serve

    async def until_stopped() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        await serve(loaded, stop)

    try:
        loaded = load(config)
        logs.set_up(loaded.secrets, verbose=verbose)
        os.umask(0o077)
        os.chdir(loaded.folder)
        asyncio.run(until_stopped())
    except ConfigError as error:
        for key, fix in error.problems:
            print(": ".join(filter(None, [str(config), key, fix])), file=sys.stderr)
        sys.exit(2)


def main() -> None:
    app()
