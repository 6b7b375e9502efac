"""What backups and the passing of time do to checkouts."""

import logging
import os
import time
from asyncio import to_thread
from collections.abc import Iterator
from pathlib import Path

from skills.checkouts.building import put_away
from skills.checkouts.checkout import NOTES, PATCH, STATE, Checkout, mirrors_in
from skills.checkouts.locks import locked, to_the_end
from skills.checkouts.snapshot import snapshot
from skills.tool import ToolError
from storage import trees

log = logging.getLogger(__name__)


def present_in(data_dir: Path) -> list[Checkout]:
    """Every checkout that has a working tree. It blocks."""
    return [checkout for checkout in _all_in(data_dir) if checkout.is_present]


def _all_in(data_dir: Path) -> Iterator[Checkout]:
    for notes in (data_dir / "tasks").glob(f"*{NOTES}"):
        yield from Checkout.all_in(notes.with_suffix(""))


def for_backup(data_dir: Path) -> tuple[set[str], dict[str, bytes]]:
    """By path under `tasks`, the folders that a backup leaves out and the files that it adds. It blocks."""
    left_out, added = set[str](), dict[str, bytes]()
    for checkout in _all_in(data_dir):
        task = checkout.task_folder.name
        left_out.add(notes := f"{task}{NOTES}/{checkout.name}")
        added[f"{notes}/{STATE}"] = (checkout.notes / STATE).read_bytes()
        try:
            if checkout.is_present:
                with snapshot(checkout) as files:
                    added[f"{notes}/{PATCH}"] = files.patch()
                left_out.add(f"{task}/{checkout.name}")
            elif checkout.patch.exists():
                added[f"{notes}/{PATCH}"] = checkout.patch.read_bytes()
        except (ToolError, OSError) as error:
            log.warning(
                "%s is backed up whole, as its changes cannot be told apart: %s", checkout.tree, error
            )
    return left_out, added


async def remove(checkout: Checkout) -> None:
    """It stays if its changes cannot be saved."""
    try:
        async with locked(checkout.notes):
            await to_the_end(put_away, checkout)
    except (ToolError, OSError) as error:
        log.warning("The old checkout %s could not be removed: %s", checkout.tree, error)


async def remove_unused_mirrors(data_dir: Path, seconds: float) -> None:
    """Also the results of setup commands. Both are made again when they are next needed."""
    cutoff = time.time() - seconds
    needed = await to_thread(lambda: {checkout.state.mirror for checkout in present_in(data_dir)})
    mirrors = mirrors_in(data_dir)
    for folder in await to_thread(lambda: [*mirrors.glob("*/setups/*"), *mirrors.glob("*")]):
        if folder.name not in needed and _last_used(folder) < cutoff:
            async with locked(folder):
                if _last_used(folder) < cutoff:
                    await to_the_end(_remove_folder, folder)


def _last_used(folder: Path) -> float:
    return folder.stat().st_mtime


def _remove_folder(folder: Path) -> None:
    """It is renamed first, so that a crash leaves nothing that looks whole."""
    trees.remove(folder.rename(folder.with_name(f"removed-{os.urandom(8).hex()}")))
