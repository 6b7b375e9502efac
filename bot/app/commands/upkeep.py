"""Backs up, restores, moves and deletes the bot's data."""

import os
import sys
import time
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from bot.surfaces.cli.common import DEFAULT_CONFIG, ConfigPath, configured

Id = Annotated[str, Parameter(help="A task's id, or the start of it.")]
Who = Annotated[str, Parameter(help="A name under `[people]`, or an account such as `slack:U012ABC`.")]
BackupPath = Annotated[Path | None, Parameter(help="A new file, or a folder to put one in.")]
Yes = Annotated[bool, Parameter(alias="-y", help="Do not ask first.")]

ONLY_FILES = (
    "The database is in PostgreSQL, and is not in this backup. Dump it with pg_dump --format=custom, "
    "just before each backup."
)
PATIENCE = 2
"""Seconds to wait for the lock that a running gateway holds."""

delete = App(name="delete", help="Delete one task, or one person's data, for good.")
storage = App(name="storage", help="Move the database.")


def backup(file: BackupPath = None, /, *, config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Write the database, files and keys to one private file. The bot can keep running."""
    from bot.app.upkeep import archive

    file = file or Path()
    if file.is_dir():
        file /= time.strftime("threadwork-%Y%m%d-%H%M%S.zip")
    with configured(config) as loaded:
        archive.write(loaded, file)
    print(file)
    if loaded.config.storage.url:
        print(ONLY_FILES, file=sys.stderr)


async def restore(
    file: Annotated[Path, Parameter(help="What `backup` wrote.")], /, *, config: ConfigPath = DEFAULT_CONFIG
) -> None:
    """Go back to a backup, without repeating anything done since. Stop the bot first.

    With PostgreSQL, run pg_restore before this.
    """
    from bot.app.upkeep import restoring

    os.umask(0o077)
    with configured(config) as loaded:
        under_way, aside = await restoring.restore(loaded, file)
    print(f"Restored {file}." + (f" What it replaced is in {aside}." if aside else ""))
    _tell_what_follows(under_way)


async def after_restore(*, config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Make a database safe to start on, after restoring it with pg_restore or from a disk snapshot."""
    from bot.app.upkeep import restoring

    with configured(config) as loaded:
        _tell_what_follows(await restoring.after_restore(loaded))


def _tell_what_follows(under_way: int) -> None:
    print(f"Tasks that were under way: {under_way}. Each will ask in its thread before it goes on.")
    print("Nothing sent before the next start is acted on. Whoever had no answer is told to ask again.")
    print("Console sessions and personal tokens have ended. Make new ones.")


@storage.command
async def copy(*, config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Copy the SQLite database in `data_dir` to the PostgreSQL at `storage.url`, and verify the copy.

    Stop the bot first. The SQLite file is kept.
    """
    import asyncio

    from bot.app.data_lock import alone_in
    from bot.app.service import GATEWAY_LOCK
    from bot.core.config.errors import ConfigError, extra_needed
    from bot.core.refusals import Refusal
    from storage import copying, sqlite

    with configured(config) as loaded:
        url, name = loaded.config.storage.url, loaded.config.workspace
        if not url:
            raise ConfigError(("storage.url", "it is missing; add the address of the PostgreSQL to copy to"))
        if not (file := loaded.data_dir / "threadwork.db").exists():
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
            counts = await copying.copy(source, target)
    for table, rows in sorted(counts.items()):
        print(f"{rows:>10,}  {table}")
    print(f"Copied and verified {sum(counts.values()):,} rows. Start the bot, and it will use PostgreSQL.")


@delete.command(name="task")
async def delete_task(id: Id, /, *, yes: Yes = False, config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Delete a task that has ended, with its subtasks and files."""
    from bot.app.upkeep import deleting
    from bot.surfaces.cli.client import as_operator

    async with as_operator(config) as operator:
        task, workspace = await operator.task(id), operator.workspace
        _confirm(f"task {task.id}, “{task.title}”,", yes)
        await deleting.delete_task(workspace.store, workspace.paths.data, task)
    print(f"Deleted task {task.id}. Its messages in Slack, Matrix or Mattermost stay there.")


@delete.command(name="person")
async def delete_person(who: Who, /, *, yes: Yes = False, config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Delete a person's tasks, memories, schedules, settings and tokens, and their words in other tasks."""
    from bot.app.upkeep import people
    from bot.surfaces.cli.client import as_operator

    async with as_operator(config) as operator:
        person = operator.named(who)
        _confirm(f"the data of {who}", yes)
        deleted = await people.delete_person(operator.workspace, person)
    print(f"Tasks of {who} deleted: {len(deleted.own)}.")
    if deleted.others:
        print("Their words are gone from these tasks, but what an agent made of those words is not:")
        print(*sorted(deleted.others), sep="\n")


def _confirm(what: str, yes: bool) -> None:
    from bot.core.words import unmasked

    if not (yes or sys.stdin.isatty()):
        sys.exit("This cannot be undone. Add --yes to go ahead.")
    if not yes and input(unmasked(f"Delete {what} for good? [y/N] ")).strip().lower() not in ("y", "yes"):
        sys.exit("Nothing was deleted.")
