"""Walking, measuring and removing a folder in which a sandboxed command may have made anything.

Nothing here recurses, follows a link or hands the system a whole path, so depth and names do not matter. The
bot owns every file, so a permission that is missing is lent for one system call. Everything blocks.
"""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

_AS_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_AS_FILE = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_GONE_OR_REPLACED = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENXIO)
_LENDING_TRIES = 20
"""Another walk may take back a permission that this one has just lent."""


class Cursor:
    """A place in a tree. It holds one folder open, however deep that is."""

    def __init__(self, base: Path) -> None:
        self.names: list[str] = []
        """The way from the base to here."""
        self._base = base
        self._above: list[os.stat_result] = []
        self.folder = os.open(base, os.O_RDONLY | os.O_DIRECTORY)

    def close(self) -> None:
        os.close(self.folder)

    def do(self, call: Callable[..., T], *arguments: object, **options: object) -> T:
        """Make a call of `os` that takes `dir_fd`, here."""
        return self.allowed(partial(call, *arguments, dir_fd=self.folder, **options))

    def allowed(self, act: Callable[[], T]) -> T:
        """Do something here, whatever this folder's permissions."""
        return _lending(act, lambda: _lent(partial(os.fchmod, self.folder), os.fstat(self.folder)))

    def open(self, name: str, flags: int) -> int:
        def lend() -> ExitStack:
            found = self.do(os.lstat, name)
            return _lent(partial(self._chmod, name), found)

        return _lending(partial(self._open_once, name, flags), lend)

    def down(self, name: str) -> None:
        here = os.fstat(self.folder)
        self._move(self.open(name, _AS_FOLDER))
        self._above.append(here)
        self.names.append(name)

    def up_to(self, depth: int) -> None:
        """Go up to this depth, or higher if a folder on the way has been moved meanwhile."""
        while len(self.names) > depth:
            self.names.pop()
            expected = self._above.pop()
            with suppress(FileNotFoundError, PermissionError):
                self._move(self._open_once("..", _AS_FOLDER))
            if not os.path.samestat(os.fstat(self.folder), expected):
                self._start_again(self.names[:depth])

    def _start_again(self, names: list[str]) -> None:
        self._move(os.open(self._base, os.O_RDONLY | os.O_DIRECTORY))
        del self.names[:], self._above[:]
        with unless_gone():
            for name in names:
                self.down(name)

    def _open_once(self, name: str, flags: int) -> int:
        return self.do(os.open, name, flags)

    def _chmod(self, name: str, mode: int) -> None:
        with suppress(ValueError, NotImplementedError):  # How Python says that it has become a link.
            self.do(os.chmod, name, mode, follow_symlinks=False)

    def _move(self, folder: int) -> None:
        os.close(self.folder)
        self.folder = folder


def _lending(act: Callable[[], T], lend: Callable[[], ExitStack]) -> T:
    with suppress(PermissionError):
        return act()
    for _ in range(_LENDING_TRIES):
        with suppress(PermissionError), lend():
            return act()
    return act()


def _lent(chmod: Callable[[int], None], found: os.stat_result) -> ExitStack:
    mode, until = stat.S_IMODE(found.st_mode), ExitStack()
    if (wider := mode | (stat.S_IRWXU if stat.S_ISDIR(found.st_mode) else stat.S_IRUSR)) != mode:
        chmod(wider)
        until.callback(chmod, mode)
    return until


@contextmanager
def unless_gone() -> Iterator[None]:
    """Pass over what a running command has removed or replaced since it was listed."""
    try:
        yield
    except OSError as error:
        if error.errno not in _GONE_OR_REPLACED:
            raise


@dataclass(frozen=True, slots=True)
class TreeEntry:
    """Something in a tree. Its `place` moves on with the walk, so use it before taking the next."""

    place: Cursor
    name: str
    stat: os.stat_result

    @property
    def depth(self) -> int:
        """How far down it is, with 0 for the top of the walk."""
        return len(self.place.names)

    @property
    def path(self) -> str:
        """Its path from the top of the walk, whose own name is left out."""
        return "/".join([*self.place.names, self.name][1:])

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.stat.st_mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.stat.st_mode)

    def open(self) -> int | None:
        """A descriptor to read a regular file from, which the caller closes. None for anything else."""
        if self.is_file:
            with unless_gone():
                if stat.S_ISREG(os.fstat(file := self.place.open(self.name, _AS_FILE)).st_mode):
                    return file
                os.close(file)
        return None


def walk(
    top: Path, *, folders_last: bool = False, skip: Callable[[TreeEntry], bool] | None = None
) -> Iterator[TreeEntry]:
    """`top` and all that is under it, by name, but for what `skip` picks. Nothing if it does not exist."""
    if not top.parent.is_dir():
        return
    with closing(Cursor(top.parent)) as place:
        left, entered = [[top.name]], list[TreeEntry]()
        while left[-1] or entered:
            if not left[-1]:
                place.up_to(len(entered) - 1)
                finished = entered[len(place.names)]
                del entered[len(place.names) :], left[len(place.names) + 1 :]
                yield from [finished] if folders_last else []
            elif (entry := _look_at(place, left[-1].pop())) and not (skip and skip(entry)):
                yield from [] if entry.is_folder and folders_last else [entry]
                if entry.is_folder and (names := _enter(entry)) is not None:
                    entered.append(entry)
                    left.append(names)


def _look_at(place: Cursor, name: str) -> TreeEntry | None:
    with unless_gone():
        return TreeEntry(place, name, place.do(os.lstat, name))
    return None


def _enter(folder: TreeEntry) -> list[str] | None:
    """Go into a folder, and return the names in it in reverse order."""
    place = folder.place
    with unless_gone():
        place.down(folder.name)
        with unless_gone():
            return sorted(place.allowed(partial(os.listdir, place.folder)), reverse=True)
        return []
    return None


def size(top: Path) -> int:
    """The bytes of disk that it takes. A hole takes none, and a file with several names counts once."""
    total, counted = 0, set[int]()
    for entry in walk(top):
        if entry.stat.st_ino not in counted:
            total += entry.stat.st_blocks * 512
        if entry.stat.st_nlink > 1 and not entry.is_folder:
            counted.add(entry.stat.st_ino)
    return total


def remove(top: Path) -> None:
    """Remove a file or a whole folder, or raise `OSError`."""
    for entry in walk(top, folders_last=True):
        with suppress(FileNotFoundError):
            entry.place.do(os.rmdir if entry.is_folder else os.unlink, entry.name)


def unlink(base: Path, path: str) -> None:
    """Remove the file at this path under `base`, if one is there and no link or `..` leads to it."""
    *folders, name = path.split("/")
    with unless_gone(), suppress(IsADirectoryError), closing(Cursor(base)) as place:
        if ".." not in folders:
            for folder in folders:
                place.down(folder)
            place.do(os.unlink, name)
