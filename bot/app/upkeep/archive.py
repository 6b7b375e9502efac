"""The data folder as one zip file, written while the bot runs. Everything here blocks."""

import json
import os
import sqlite3
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from bot.app.upkeep import zipped_files
from bot.app.upkeep.zipped_files import Packer
from bot.core.config.load import Loaded
from bot.core.refusals import Invalid, Refusal
from skills.checkouts import upkeep as checkouts
from storage import sqlite, trees

DATABASE = "threadwork.db"
FOLDERS = ("accounts", "tasks", "sent")
KEPT = (DATABASE, f"{DATABASE}-wal", f"{DATABASE}-shm", "master.key", *FOLDERS)
"""All that is the bot's own in the data folder, apart from what only a running bot needs."""


def write(loaded: Loaded, target: Path) -> None:
    """Write a backup. The database goes first, so that every file and key that it names is included."""
    data, in_a_file = loaded.data_dir, not loaded.config.storage.url
    if target.exists():
        raise Invalid(f"{target} exists. Name a new file.")
    if not target.parent.is_dir():
        raise Invalid(f"There is no folder {target.parent}. Make it first.")
    if not (data / DATABASE if in_a_file else data).exists():
        raise Refusal(f"There is nothing to back up in {data}. Check --config and its data_dir.")
    with TemporaryDirectory(prefix=".backup-", dir=target.parent) as folder:
        draft, scratch = Path(folder, "draft"), Path(folder, "snapshot")
        draft.touch(0o600)
        with draft.open("wb") as file:
            with ZipFile(file, "w", ZIP_DEFLATED) as archive:
                archive.comment = json.dumps(_label(loaded)).encode()
                packer = Packer(archive)
                if in_a_file:
                    _add_database(packer, DATABASE, data / DATABASE, scratch)
                _add_files(packer, data, scratch)
                packer.finish()
            file.flush()
            os.fsync(file)
        draft.replace(target)


def unpack(loaded: Loaded, source: Path, folder: Path) -> None:
    try:
        with ZipFile(source) as archive:
            if (label := json.loads(archive.comment)) != _label(loaded):
                raise Invalid(
                    f"{source} is a backup of workspace {label['workspace']} on {label['database']}. "
                    "Give it a config with the same workspace and [storage]."
                )
            zipped_files.unpack(archive, folder)
    except (BadZipFile, zlib.error, EOFError, ValueError, LookupError, TypeError):
        raise Invalid(f"{source} is damaged, or was not made by `threadwork backup`.") from None


def _label(loaded: Loaded) -> dict[str, str]:
    config = loaded.config
    return {"workspace": config.workspace, "database": "PostgreSQL" if config.storage.url else "SQLite"}


def _add_files(packer: Packer, data: Path, scratch: Path) -> None:
    if (key := data / "master.key").exists():
        packer.add_file(key.name, key)
    left_out, added = checkouts.for_backup(data)
    for path, content in added.items():
        packer.add_bytes(f"tasks/{path}", content)

    def is_left_out(entry: trees.TreeEntry) -> bool:
        return entry.depth == 2 and entry.path in left_out

    for top in FOLDERS:
        for entry in trees.walk((data / top).resolve(), skip=is_left_out if top == "tasks" else None):
            ending = Path(entry.name).suffix
            holds_keys = top == "accounts" and ".keys" in ending and entry.path.startswith("matrix/")
            if entry.is_folder or not holds_keys:
                packer.add_entry(top, entry)
            elif ending == ".keys" and entry.is_file:  # The others are its journals.
                _add_database(packer, f"{top}/{entry.path}", data / top / entry.path, scratch)


def _add_database(packer: Packer, name: str, path: Path, scratch: Path) -> None:
    """Pack a snapshot of an SQLite file."""
    try:
        sqlite.snapshot(path, scratch)
    except sqlite3.Error as error:
        raise Refusal(f"{path} cannot be copied: {error}.") from None
    packer.add_file(name, scratch)
    scratch.unlink()
