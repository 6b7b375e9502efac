"""Moving from SQLite to PostgreSQL."""

from typing import TYPE_CHECKING

from cyclopts import App

from bot.surfaces.cli.common import DEFAULT_CONFIG, ConfigPath, configured

if TYPE_CHECKING:
    from bot.core.config.load import Loaded

PATIENCE = 2
"""Seconds to wait for the lock that a running gateway holds."""


def register(app: App) -> None:
    storage = App(name="storage", help="Move the database.")
    storage.command(copy)
    app.command(storage)


def copy(*, config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Copy the SQLite database in `data_dir` to the PostgreSQL at `storage.url`, and verify the copy.

    Stop the bot first. The SQLite file is kept.
    """
    import asyncio

    with configured(config) as loaded:
        counts = asyncio.run(_copy(loaded))
    for table, rows in sorted(counts.items()):
        print(f"{rows:>10,}  {table}")
    print(f"Copied and verified {sum(counts.values()):,} rows. Start the bot, and it will use PostgreSQL.")


async def _copy(loaded: "Loaded") -> dict[str, int]:
    import asyncio
    from contextlib import AsyncExitStack

    from bot.app.data_lock import alone_in
    from bot.app.service import GATEWAY_LOCK
    from bot.core.config.errors import ConfigError, extra_needed
    from bot.core.refusals import Refusal
    from storage import copying, sqlite

    url, name, file = loaded.config.storage.url, loaded.config.workspace, loaded.data_dir / "threadwork.db"
    if not url:
        raise ConfigError(("storage.url", "it is missing; add the address of the PostgreSQL to copy to"))
    if not file.exists():
        raise ConfigError(("data_dir", f"there is no {file} to copy; name the folder that holds it"))
    with extra_needed("storage.url", "postgres"):
        from storage import postgres
    async with AsyncExitStack() as stack:
        stack.enter_context(alone_in(loaded.data_dir))
        source = await stack.enter_async_context(sqlite.open_store(file, loaded.secrets, name))
        target = await stack.enter_async_context(
            postgres.open_store(url.get_secret_value(), loaded.secrets, name, listen=False)
        )
        try:
            async with asyncio.timeout(PATIENCE):
                await stack.enter_async_context(target.connection.alone(GATEWAY_LOCK))
        except TimeoutError:
            raise Refusal("A bot is running on that PostgreSQL. Stop it first.") from None
        return await copying.copy(source, target)
