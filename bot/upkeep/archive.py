"""The data folder as one zip file, written while the bot runs. Everything here blocks."""

import json
import os
import shutil
import sqlite3
import stat
import time
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

from bot.config.load import Loaded
from bot.refusals import Invalid, Refusal

DATABASE = "threadwork.db"
FOLDERS = ("accounts", "tasks", "sent")
KEPT = (DATABASE, f"{DATABASE}-wal", f"{DATABASE}-shm", "master.key", *FOLDERS)
"""All that is the bot's own in the data folder, apart from what only a running bot needs."""


def write(loaded: Loaded, target: Path) -> None:
    """The database goes first, so that every file and key that it speaks of is there when those follow."""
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
                if in_a_file:
                    _add_database(archive, DATABASE, data / DATABASE, scratch)
                for name, source in _files(data):
                    if not name.startswith("accounts/matrix/") or ".keys" not in Path(name).suffix:
                        _add(archive, name, source)
                    elif name.endswith(".keys"):  # The others are its journals.
                        _add_database(archive, name, data / name, scratch)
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
            for entry in archive.infolist():
                with Path(archive.extract(entry, folder)).open("rb") as file:
                    os.fchmod(file.fileno(), 0o600 | entry.external_attr >> 16 & stat.S_IXUSR)
                    os.fsync(file)
    except (BadZipFile, zlib.error, EOFError, ValueError, LookupError, TypeError):
        raise Invalid(f"{source} is damaged, or was not made by `threadwork backup`.") from None


def _label(loaded: Loaded) -> dict[str, str]:
    config = loaded.config
    return {"workspace": config.workspace, "database": "PostgreSQL" if config.storage.url else "SQLite"}


def _files(data: Path) -> Iterator[tuple[str, BinaryIO]]:
    """Plain files only. A task can make a link to anywhere, so none is followed."""
    if (key := data / "master.key").exists():
        with key.open("rb") as file:
            yield key.name, file
    for top in (data / name for name in FOLDERS if (data / name).is_dir()):
        for folder, _, names, descriptor in os.fwalk(top.resolve()):
            for name in names:
                try:
                    if not stat.S_ISREG(os.lstat(name, dir_fd=descriptor).st_mode):
                        continue
                    opened = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor)
                except FileNotFoundError:
                    continue
                path = top.name / Path(folder, name).relative_to(top.resolve())
                with os.fdopen(opened, "rb") as file:
                    yield os.fsencode(path).decode(errors="replace"), file


def _add(archive: ZipFile, name: str, source: BinaryIO) -> None:
    entry = ZipInfo(name, time.localtime()[:6])
    entry.compress_type = ZIP_DEFLATED
    entry.external_attr = (os.fstat(source.fileno()).st_mode & ~0o077) << 16
    with archive.open(entry, "w", force_zip64=True) as packed:
        shutil.copyfileobj(source, packed)


def _add_database(archive: ZipFile, name: str, path: Path, scratch: Path) -> None:
    """As it stood at one moment, whoever is writing to it."""
    try:
        with closing(sqlite3.connect(path, timeout=30)) as live:
            live.execute("VACUUM INTO ?", [str(scratch)])
    except sqlite3.Error as error:
        raise Refusal(f"{path} cannot be copied: {error}.") from None
    with scratch.open("rb") as file:
        _add(archive, name, file)
    scratch.unlink()
