"""The files of the data folder, into a zip file and out of it. Everything here blocks.

Most go by their own path. A zip file cannot say that a name is not UTF-8, that a path is very long, or that a
file has holes or several names. Such a file is stored by number under `unusual/`, where an index tells of it.
"""

import json
import operator
import os
import stat
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from itertools import takewhile
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from storage import tree_copies, trees
from storage.tree_copies import Builder, Extent

UNUSUAL = "unusual"
INDEX = f"{UNUSUAL}/index.jsonl"
LONGEST_PATH = 1000
LONGEST_NAME = 255


@dataclass(frozen=True, slots=True)
class _Unusual:
    """A line of the index."""

    shared: int
    """How many folders its path shares with the line before."""
    names: list[str]
    """The rest of its path."""
    number: int
    """Lines with the same number are names of one file."""
    mode: int
    size: int
    extents: list[Extent]


class Packer:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._index: list[str] = []
        self._numbers: dict[tuple[int, int], int] = {}
        self._shared = 0

    def add_file(self, name: str, path: Path) -> None:
        with path.open("rb") as file:
            found = os.fstat(file.fileno())
            self._add(name, found.st_mode, tree_copies.chunks(file.fileno(), [(0, found.st_size)]))

    def add_bytes(self, name: str, content: bytes) -> None:
        self._add(name, 0o600, [(0, content)])

    def add_entry(self, top: str, entry: trees.TreeEntry) -> None:
        """Pack an entry if it is a regular file. It must be given every entry of a walk, in order."""
        self._shared = min(self._shared, entry.depth)
        if (file := entry.open()) is None:
            return
        found = entry.stat
        with os.fdopen(file, "rb"):
            extents = tree_copies.extents_of(file, found.st_size)
            whole = sum(length for _, length in extents) == found.st_size
            if whole and found.st_nlink == 1 and _has_a_plain_path(entry):
                self._add(f"{top}/{entry.path}", found.st_mode, tree_copies.chunks(file, extents))
                return
            number = self._numbers.setdefault((found.st_dev, found.st_ino), len(self._index))
            if first := number == len(self._index):
                self._add(f"{UNUSUAL}/{number}", found.st_mode, tree_copies.chunks(file, extents))
        names = [*entry.place.names[self._shared :], entry.name]
        names = names if self._shared else [top, *names[1:]]
        line = _Unusual(self._shared, names, number, found.st_mode, found.st_size, extents if first else [])
        self._index.append(json.dumps(asdict(line)))
        self._shared = entry.depth

    def finish(self) -> None:
        if self._index:
            self._add(INDEX, 0o600, enumerate(f"{line}\n".encode() for line in self._index))

    def _add(self, name: str, mode: int, content: Iterable[tuple[int, bytes]]) -> None:
        member = ZipInfo(name, time.localtime()[:6])
        member.compress_type = ZIP_DEFLATED
        member.external_attr = (stat.S_IFREG | _private(mode)) << 16
        with self._archive.open(member, "w", force_zip64=True) as packed:
            packed.writelines(chunk for _, chunk in content)


def _has_a_plain_path(entry: trees.TreeEntry) -> bool:
    return entry.depth < LONGEST_PATH / 2 and len(path := entry.path) < LONGEST_PATH and path.isprintable()


def _private(mode: int) -> int:
    return 0o600 | mode & stat.S_IXUSR


def unpack(archive: ZipFile, folder: Path) -> None:
    named = [(member.filename.split("/"), member) for member in archive.infolist() if not member.is_dir()]
    with tree_copies.building(folder) as builder:
        # Backwards, so that a folder is made before a file that has come to have the same name.
        for number, (names, member) in enumerate(sorted(named, key=lambda pair: pair[0], reverse=True)):
            if names[0] != UNUSUAL:
                _unpack_named(archive, builder, member, [_fitting(name) for name in names], number)
        if INDEX in archive.namelist():
            with archive.open(INDEX) as index:
                _unpack_unusual(archive, builder, [_Unusual(**json.loads(line)) for line in index])


def _fitting(name: str) -> str:
    """Shorten a name that is too long because 0.2.0 wrote three bytes for each one that was not UTF-8."""
    return name if len(name.encode()) <= LONGEST_NAME else name.replace("\ufffd", "?")


def _unpack_named(archive: ZipFile, builder: Builder, member: ZipInfo, names: list[str], number: int) -> None:
    *folders, name = names
    shared = sum(takewhile(bool, map(operator.eq, builder.place.names, folders)))
    builder.go(shared, folders[shared:])
    mode, size = member.external_attr >> 16, member.file_size
    with archive.open(member) as packed:
        try:
            _write(builder, name, packed, mode, size, [(0, size)])
        except FileExistsError:  # In that release, two such names could come out the same.
            _write(builder, f"{name[:50]}~{number}", packed, mode, size, [(0, size)])


def _unpack_unusual(archive: ZipFile, builder: Builder, lines: list[_Unusual]) -> None:
    linked = {line.number for number, line in enumerate(lines) if line.number != number}
    for number, line in enumerate(lines):
        *folders, name = line.names
        builder.go(line.shared, folders)
        if line.number != number:
            builder.link(name, line.number)
            continue
        with archive.open(f"{UNUSUAL}/{number}") as packed:
            _write(builder, name, packed, line.mode, line.size, line.extents)
        if number in linked:
            builder.keep_as(name, number)


def _write(
    builder: Builder, name: str, packed: IO[bytes], mode: int, size: int, extents: list[Extent]
) -> None:
    content = ((at, packed.read(length)) for at, length in tree_copies.in_chunks(extents))
    with builder.file(name, _private(mode), size, content) as made:
        os.fsync(made)
