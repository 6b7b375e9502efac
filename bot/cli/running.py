"""Running the bot."""

import asyncio
import os
import signal

from cyclopts import App

from bot.cli.common import DEFAULT_CONFIG, ConfigPath, explained


def register(app: App) -> None:
    app.command(run)


def run(*, config: ConfigPath = DEFAULT_CONFIG, verbose: bool = False) -> None:
    """Run the bot until it is told to stop."""
    from bot import logs
    from bot.config.load import load
    from bot.service import serve

    async def until_stopped() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        await serve(loaded, stop)

    with explained(config):
        loaded = load(config)
        logs.set_up(loaded.secrets, verbose=verbose)
        os.umask(0o077)
        os.chdir(loaded.folder)
        asyncio.run(until_stopped())
