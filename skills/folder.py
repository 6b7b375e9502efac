"""A task's folder, which no path or link leads out of."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from skills.space import Space
from skills.tool import ToolError
from storage.parts import SavedFile

_MADE = (".git", ".venv", "node_modules", "__pycache__")


def path_within(folder: Path, path: str) -> Path:
    """Where `path` leads once every link is followed, provided that it stays in the folder."""
    root = Path(os.path.realpath(folder))
    target = Path(os.path.realpath(root / path))
    # realpath gives up at a loop of links, and leaves any links after it unfollowed.
    if not target.is_relative_to(root) or any(map(os.path.islink, (target, *target.parents))):
        raise ToolError(f"{path} is outside this task's folder. Use a path relative to it.")
    return target


def existing_file(folder: Path, path: str) -> Path:
    if not (target := path_within(folder, path)).is_file():
        raise ToolError(f"There is no file {path}. {_advice(folder, path)}")
    return target


def _advice(folder: Path, path: str) -> str:
    """A path in a checkout or in the inbox is often given without its first folder."""
    with suppress(OSError):
        for name in sorted(place.name for place in folder.iterdir())[:50]:
            with suppress(ToolError):
                if name != path and path_within(folder, f"{name}/{path}").exists():
                    return f"Did you mean {name}/{path}?"
    return "list_files shows what there is."


def files_under(folder: Path, path: str) -> Iterator[tuple[str, Path]]:
    """The name and place of each regular file that can be read, in order.

    Links are passed over, and so are git's folder and installed packages unless `path` leads into them.
    """
    root, top = path_within(folder, "."), path_within(folder, path)
    if top != root and not top.exists():
        raise ToolError(f"There is no {path}. {_advice(folder, path)}")
    left = [top]
    while left:
        place = left.pop()
        with suppress(OSError):  # A command has shut it, or nested it deeper than a path can reach.
            if stat.S_ISDIR(mode := place.lstat().st_mode):
                with os.scandir(place) as entries:
                    found = [(entry.is_dir(follow_symlinks=False), entry.name) for entry in entries]
                left += (place / name for _, name in sorted(found, reverse=True) if name not in _MADE)
            elif stat.S_ISREG(mode) and os.access(place, os.R_OK):
                yield str(place.relative_to(root)), place


def save(target: Path, content: bytes) -> None:
    """Write all of it or none of it, and have it on disk before a step says so."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{os.urandom(8).hex()}.part")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.is_file():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def put(space: Space, path: str, content: bytes) -> None:
    """Save a file in a task's folder. Raises `NoSpace`, which is an OSError, if it does not fit."""
    with space.taking(len(content), target := path_within(space.folder, path)):
        save(target, content)


def free_name(folder: Path, subfolder: str, name: str, content: bytes) -> str:
    """A safe path for a file from outside: one that is unused, or already holds this very content."""
    tidy = Path(re.sub(r"[^\w .()+-]", "_", name).strip(". ")[-60:] or "file")
    for count in range(1, 1000):
        path = f"{subfolder}/{tidy if count == 1 else tidy.with_stem(f'{tidy.stem}-{count}')}"
        target = path_within(folder, path)
        if not target.exists() or _holds(target, content):
            return path
    raise ToolError(f"There are too many files called {tidy}.")


def _holds(target: Path, content: bytes) -> bool:
    return target.is_file() and target.stat().st_size == len(content) and target.read_bytes() == content


def take_in(space: Space, subfolder: str, name: str, content: bytes) -> SavedFile:
    """Save a file from outside, if it fits."""
    put(space, path := free_name(space.folder, subfolder, name, content), content)
    return SavedFile(path, media_type(content), len(content))


def keep(folder: Path, subfolder: str, name: str, content: bytes) -> SavedFile:
    """Save text that the bot has already accepted, and so must not lose, however full the folder is."""
    save(path_within(folder, path := free_name(folder, subfolder, name, content)), content)
    return SavedFile(path, media_type(content), len(content))


def media_type(content: bytes) -> str:
    """A file's type, by its bytes. A provider refuses a request whose image is not what it claims."""
    import puremagic

    if content[4:12] in (b"ftypheic", b"ftypheix", b"ftypmif1"):  # puremagic takes these for video.
        return "image/heic"
    try:
        kind = puremagic.from_string(content[:4096], mime=True)
    except (puremagic.PureError, ValueError):
        return "application/octet-stream"
    # A text can begin as a picture does, as with "I Inherited", but every picture has a zero byte early on.
    return "text/plain" if kind.startswith("image/") and b"\0" not in content[:4096] else kind
