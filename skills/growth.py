"""Holding a running command to the room that its folder has.

Nothing can refuse the command's writes, so it is watched, stopped when it has written too much, and its
latest writes are taken back.
"""

import asyncio
import os
import stat
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import NamedTuple

from skills.processes import OverLimit
from skills.space import NEARLY_FULL, SMALLEST, Space, counted
from storage import trees
from storage.volume import Volume

_OTHER_WRITES = 1_000_000
"""What the database may take of a volume that was nearly full already, without a command being blamed."""


class Item(NamedTuple):
    """A file, link or folder, as it was found."""

    place: int
    inode: int
    size: int
    length: int
    is_folder: bool
    changed: int


class Growth:
    """What a folder gains from now on. One that is too full already may only shrink. Making this blocks."""

    def __init__(self, space: Space) -> None:
        self._space, self._before = space, _survey(space)
        self._began_at, self._volume = _total(self._before), Volume.at(space.folder)
        self._most = max(space.most, self._began_at)

    async def watch_folder(self, pid: int) -> None:
        took = 0.0
        while True:
            await asyncio.sleep(max(0.1, took))
            began = time.monotonic()
            if why := await asyncio.to_thread(lambda: self._too_large(self._space.used())):
                raise OverLimit(f"wrote too much: {why}")
            took = time.monotonic() - began

    async def watch_volume(self, pid: int) -> None:
        """Watch the volume's free space. That is cheap, and sees deleted files that still grow."""
        most_room = self._volume.room
        while True:
            await asyncio.sleep(0.02)
            room = (await asyncio.to_thread(Volume.at, self._space.folder)).room
            if room < min(0, most_room - _OTHER_WRITES):
                raise OverLimit(f"wrote too much: {NEARLY_FULL}")
            most_room = max(most_room, room)

    def _too_large(self, size: int) -> str:
        """Why the folder may not be this large, if it may not."""
        if size > self._most:
            return self._space.too_much
        return NEARLY_FULL if size > self._began_at and Volume.at(self._space.folder).room < 0 else ""

    def take_back_excess(self) -> str:
        """Remove what an ended command wrote past the limit. Returns why, if anything was."""
        space, after = self._space, _survey(self._space)
        if not (why := self._too_large(size := _total(after))):
            return ""
        # Half of the room comes free again, so that the next file can be saved.
        room = max(0, min(self._most - self._began_at, self._volume.room))
        volume = Volume.at(space.folder)
        may_stay = 0 if volume.free_files < volume.kept_files else room // 2
        cuts = _cuts(self._before, after, size - self._began_at - may_stay)
        _cut(space, cuts)
        return why if cuts else ""


def _survey(space: Space) -> list[Item]:
    return [
        Item(_place(it), it.stat.st_ino, counted(it.stat), it.stat.st_size, it.is_folder, it.stat.st_ctime_ns)
        for it in trees.walk(space.folder, folders_last=True)
    ]


def _place(entry: trees.TreeEntry) -> int:
    """A short stand-in for an item's path, which may be very long."""
    return hash((os.fstat(entry.place.folder).st_ino, entry.name))


def _total(items: Sequence[Item]) -> int:
    return sum(item.size for item in items)


def _cuts(before: Sequence[Item], after: Sequence[Item], excess: int) -> dict[int, int | None]:
    """By place, the length to cut a file back to, or None to remove what is new. The latest go first."""
    earlier, cuts = _earlier_selves(before, after), dict[int, int | None]()
    for item in sorted(after, key=lambda item: (item.is_folder, 0 if item.is_folder else -item.changed)):
        if excess <= 0:
            break
        if not (was := earlier.get(item.place)):
            cuts[item.place], excess = None, excess - item.size
        elif item.size > was.size and not item.is_folder:
            cuts[item.place], excess = was.length, excess - (item.size - max(was.length, SMALLEST))
    return cuts


def _earlier_selves(before: Sequence[Item], after: Sequence[Item]) -> dict[int, Item]:
    """By place, what each item was before the command, which may have kept, moved or replaced it."""
    found, unmatched = dict[int, Item](), list(before)
    for key in (attrgetter("place", "inode"), attrgetter("inode", "is_folder"), attrgetter("place")):
        candidates = defaultdict[object, list[Item]](list)
        for item in unmatched:
            candidates[key(item)].append(item)
        for item in after:
            if item.place not in found and (same := candidates.get(key(item))):
                found[item.place] = same.pop()
        unmatched = [item for same in candidates.values() for item in same]
    return found


def _cut(space: Space, cuts: Mapping[int, int | None]) -> None:
    for entry in trees.walk(space.folder, folders_last=True):
        if (place := _place(entry)) not in cuts:
            continue
        with suppress(OSError):  # A new folder stays if an older file was moved into it.
            if (length := cuts[place]) is None:
                entry.place.do(os.rmdir if entry.is_folder else os.unlink, entry.name)
            else:
                _shorten(entry, length)


def _shorten(entry: trees.TreeEntry, length: int) -> None:
    if (readable := entry.open()) is None:
        return
    with os.fdopen(readable, "rb"):
        os.fchmod(readable, stat.S_IMODE(entry.stat.st_mode) | stat.S_IWUSR)
        writable = entry.place.open(entry.name, os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        with os.fdopen(writable, "wb") as file:
            file.truncate(min(length, entry.stat.st_size))
