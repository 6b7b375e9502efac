"""Looking after the bot's data."""

import os
import sys
import time
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from bot.surfaces.cli.common import DEFAULT_CONFIG, ConfigPath, configured

Yes = Annotated[bool, Parameter(alias="-y", help="Do not ask first.")]

ONLY_FILES = (
    "The database is in PostgreSQL, and is not in this backup. Dump it with pg_dump --format=custom, "
    "just before each backup."
)


def register(app: App) -> None:
    for command in (backup, restore, after_restore):
        app.command(command)
    delete = App(name="delete", help="Delete one task, or one person's data, for good.")
    delete.command(delete_task, name="task")
    delete.command(delete_person, name="person")
    app.command(delete)


def backup(
    file: Annotated[Path | None, Parameter(help="A new file, or a folder to put one in.")] = None,
    /,
    *,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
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


async def delete_task(
    id: Annotated[str, Parameter(help="A task's id, or the start of it.")],
    /,
    *,
    yes: Yes = False,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Delete a task that has ended, with its subtasks and files."""
    from bot.app.upkeep import deleting
    from bot.core.access import Access
    from bot.core.workspace import opened
    from gate.roles import OPERATOR

    with configured(config) as loaded:
        async with opened(loaded) as workspace:
            task = await Access(workspace, OPERATOR).task(id)
            _confirm(f"task {task.id}, “{task.title}”,", yes)
            await deleting.delete_task(workspace.store, workspace.paths.data, task)
    print(f"Deleted task {task.id}. Its messages in Slack, Matrix or Mattermost stay there.")


async def delete_person(
    who: Annotated[str, Parameter(help="A name under `[people]`, or an account such as `slack:U012ABC`.")],
    /,
    *,
    yes: Yes = False,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Delete a person's tasks, memories, schedules, settings and tokens, and their words in other tasks."""
    from bot.app.upkeep import people
    from bot.core.workspace import opened
    from bot.operations.caller import Caller
    from gate.roles import OPERATOR

    with configured(config) as loaded:
        async with opened(loaded) as workspace:
            person = Caller(workspace, OPERATOR, "cli").named(who)
            _confirm(f"the data of {who}", yes)
            deleted = await people.delete_person(workspace, person)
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
