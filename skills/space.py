"""How much a task's folder holds, and how much more it may take. Everything blocks."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from storage import trees
from storage.volume import Volume

DEFAULT_MEGABYTES = 2000
SMALLEST = 4096
"""What even an empty file or folder counts for."""
NEARLY_FULL = "the bot's disk is nearly full. Delete files that are no longer needed, or tell an admin"

_LOCKS = [threading.Lock() for _ in range(64)]
"""A folder always has the same one, so that two saves cannot both take the last of its room."""


class NoSpace(OSError):
    """A file does not fit. Both `strerror` and the text say why, and what to do."""

    def __init__(self, why: str) -> None:
        super().__init__(why)
        self.strerror = why

    def __str__(self) -> str:
        return f"{self.strerror}."


def counted(found: os.stat_result) -> int:
    """The bytes that count toward the limit. Sparse files count in full, and hard links each time."""
    return max(found.st_size, found.st_blocks * 512, SMALLEST)


@dataclass(frozen=True, slots=True)
class Space:
    folder: Path
    megabytes: float = DEFAULT_MEGABYTES

    @property
    def most(self) -> int:
        return int(self.megabytes * 1_000_000)

    @property
    def too_much(self) -> str:
        limit = f"{self.megabytes:,g} MB (limits.task_megabytes)"
        return f"this task's files would pass {limit}. Delete those that are no longer needed"

    def used(self) -> int:
        return sum(counted(entry.stat) for entry in trees.walk(self.folder))

    @contextmanager
    def taking(self, size: int, target: Path) -> Iterator[None]:
        """Write `size` bytes to `target` in this block. Raises `NoSpace` if they do not fit."""
        size = -(-max(size, 1) // SMALLEST) * SMALLEST
        with _LOCKS[hash(self.folder) % len(_LOCKS)]:
            new_folders = SMALLEST * sum(not parent.exists() for parent in target.parents)
            growth = size + new_folders - (counted(target.stat()) if target.is_file() else 0)
            if growth > 0 and self.used() + growth > self.most:
                raise NoSpace(self.too_much)
            leave_room(self.folder, size + new_folders)
            yield


def leave_room(path: Path, size: int) -> None:
    """Raise `NoSpace` if this many more bytes would take what is kept for the database."""
    if size and size > Volume.at(path).room:
        raise NoSpace(NEARLY_FULL)
