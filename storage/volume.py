"""The volume that holds `data_dir`, and the part of it that is kept for the database. Everything blocks."""

import logging
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

log = logging.getLogger(__name__)

KEPT_BYTES = 256_000_000
KEPT_FILES = 1000
"""Of a small volume, a quarter is kept instead."""
SPARE_BYTES = 16_000_000


@dataclass(frozen=True, slots=True)
class Volume:
    free: int
    kept: int
    """The bytes that tasks' files must leave free."""
    free_files: int
    kept_files: int
    """How many more files it can hold, and how many of those are kept. Zero if it has no such limit."""

    @classmethod
    def at(cls, path: Path) -> "Volume":
        """Measure the volume that holds `path`, which need not exist yet."""
        found = os.statvfs(next(each for each in (path, *path.parents) if each.exists()))
        kept = min(KEPT_BYTES, found.f_blocks * found.f_frsize // 4)
        return cls(found.f_bavail * found.f_frsize, kept, found.f_favail, min(KEPT_FILES, found.f_files // 4))

    @property
    def room(self) -> int:
        """The bytes that tasks' files may still take. Below zero if they are too large or too many."""
        return min(self.free - self.kept, -1) if self.free_files < self.kept_files else self.free - self.kept

    @property
    def shortage(self) -> str:
        """What is left, in words, once half of the database's share has gone. Until then it is empty."""
        if self.free < self.kept // 2:
            return f"{self.free // 10**6} MB free"
        return f"room for {self.free_files} more files" if self.free_files < self.kept_files // 2 else ""


class Spare:
    """Space that is held back, and given to the database when something else fills the volume.

    It is a file with no name, so no backup holds it, and it is freed however the process ends.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file: BinaryIO | None = None

    def adjust(self) -> None:
        volume = Volume.at(self._folder)
        size = min(SPARE_BYTES, volume.kept // 4)
        if self._file and volume.free < size:
            log.error("The volume of %s is full. The database is using its spare space.", self._folder)
            self.close()
        elif not self._file and volume.free > volume.kept and size and sys.platform == "linux":
            self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
            os.posix_fallocate(self._file.fileno(), 0, size)

    def close(self) -> None:
        if file := self._file:
            self._file = None
            file.close()
