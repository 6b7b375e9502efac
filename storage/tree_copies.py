"""Building a tree out of another's files, taking no more disk than they did. Everything blocks."""

import errno
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from storage import trees

Extent = tuple[int, int]
"""Where a stretch of a file that is not a hole starts, and how long it is."""

CHUNK = 2**20


def extents_of(file: int, size: int) -> list[Extent]:
    """The stretches of a file that hold data, up to `size` so that a growing file has an end."""
    found, end = [], 0
    with trees.unless_gone():  # Past the last data, the system answers as it does for a missing device.
        while end < size and (start := os.lseek(file, end, os.SEEK_DATA)) < size:
            end = min(os.lseek(file, start, os.SEEK_HOLE), size)
            found.append((start, end - start))
    return found


def chunks(file: int, extents: Iterable[Extent]) -> Iterator[tuple[int, bytes]]:
    """Read these stretches in pieces, each with its offset. Zeros stand in for what has been cut off."""
    for at, length in in_chunks(extents):
        yield at, os.pread(file, length, at).ljust(length, b"\0")


def in_chunks(extents: Iterable[Extent]) -> Iterator[Extent]:
    for start, length in extents:
        for at in range(start, start + length, CHUNK):
            yield at, min(CHUNK, start + length - at)


class Builder:
    """Makes files under a folder, wherever `go` last led."""

    def __init__(self, place: trees.Cursor, originals: Path) -> None:
        self.place, self._originals = place, originals

    def go(self, shared: int, names: Sequence[str]) -> None:
        """Keep so many folders of the present path, then go down through these, making what is missing."""
        self.place.up_to(shared)
        for name in names:
            with suppress(FileExistsError):
                self.place.do(os.mkdir, _checked(name), 0o700)
            self.place.down(name)

    @contextmanager
    def file(self, name: str, mode: int, size: int, content: Iterable[tuple[int, bytes]]) -> Iterator[int]:
        """Write a new file, and give its descriptor."""
        made = self.place.do(os.open, _checked(name), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with os.fdopen(made, "wb") as file:
            for at, chunk in content:
                file.seek(at)
                file.write(chunk)
            file.truncate(size)
            yield made
            os.fchmod(made, mode)

    def keep_as(self, name: str, number: int) -> None:
        """Let `link` give this file further names."""
        place = self.place
        place.allowed(lambda: os.link(name, self._originals / str(number), src_dir_fd=place.folder))

    def link(self, name: str, number: int) -> None:
        place, original = self.place, self._originals / str(number)
        try:
            place.allowed(lambda: os.link(original, _checked(name), dst_dir_fd=place.folder))
        except OSError as error:
            if error.errno != errno.EMLINK:
                raise
            # It has all the names that a file can have, so the one that was kept makes way for the last.
            place.allowed(lambda: os.rename(original, name, dst_dir_fd=place.folder))


@contextmanager
def building(base: Path) -> Iterator[Builder]:
    with TemporaryDirectory(prefix=".links-", dir=base) as originals, closing(trees.Cursor(base)) as place:
        yield Builder(place, Path(originals))


def _checked(name: str) -> str:
    if name in ("", ".", "..") or "/" in name:
        raise ValueError(f"{name!r} is not the name of a file")
    return name


def copy(original: Path, new: Path) -> None:
    """Copy folders, files and links with their permissions. Pipes and sockets are left out."""
    if not original.is_dir():
        return
    kept = set[int]()
    with building(new.parent) as builder:
        for entry in trees.walk(original):
            builder.go(entry.depth, [])
            if entry.is_folder:
                builder.go(entry.depth, [entry.name if entry.depth else new.name])
                os.fchmod(builder.place.folder, entry.stat.st_mode & 0o777)
                continue
            with suppress(FileExistsError):
                if entry.stat.st_ino in kept:
                    builder.link(entry.name, entry.stat.st_ino)
                elif copy_entry(entry, builder) and entry.stat.st_nlink > 1:
                    builder.keep_as(entry.name, entry.stat.st_ino)
                    kept.add(entry.stat.st_ino)


def copy_entry(entry: trees.TreeEntry, builder: Builder) -> bool:
    """Copy a file or a link to where the builder is. Returns whether it was a file."""
    if stat.S_ISLNK(entry.stat.st_mode):
        with trees.unless_gone():
            builder.place.do(os.symlink, entry.place.do(os.readlink, entry.name), entry.name)
    if (opened := entry.open()) is None:
        return False
    found = entry.stat
    with os.fdopen(opened, "rb"):
        content = chunks(opened, extents_of(opened, found.st_size))
        with builder.file(entry.name, found.st_mode & 0o777, found.st_size, content) as made:
            os.utime(made, ns=(found.st_atime_ns, found.st_mtime_ns))
    return True
