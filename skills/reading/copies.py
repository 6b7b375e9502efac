"""The text or the smaller picture that is made from a file in a task's folder, once, and kept beside it."""

import os
import re
from asyncio import to_thread
from base64 import b64decode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from skills.folder import existing_file, media_type, path_within, put
from skills.reading.converting import Unreadable, check_size, in_child, is_plain, text_of
from skills.space import Space
from storage.parts import SavedFile, picture_path, text_path

LARGEST_CHECKED = 10_000_000
"""A larger file counts as plain text if this much of it is."""
PICTURES = {f"image/{kind}" for kind in ("png", "jpeg", "gif", "webp", "heic", "avif", "tiff")}
_DOCUMENTS = (b"PK\3\4", b"\xd0\xcf\x11\xe0", b"%PDF-", b"\xff\xfe", b"\xfe\xff")
"""How zips, old Office files, PDFs and UTF-16 begin."""
_NOT_IN_TEXT = re.compile(rb"[\x01-\x08\x0e-\x19]")


def described(folder: Path, path: str) -> SavedFile:
    """A file in the folder, under its one real path. Blocks."""
    file = existing_file(folder, path)
    with file.open("rb") as content:
        kind = media_type(content.read(4096))
    return SavedFile(str(file.relative_to(path_within(folder, "."))), kind, file.stat().st_size)


async def as_text(space: Space, path: str) -> Path:
    """Where a file's text is, in UTF-8: in the file itself, or in its copy. Raises `Unreadable`."""

    async def convert(content: bytes) -> bytes:
        return (await text_of(content, path)).encode(errors="replace")

    file = existing_file(space.folder, path)
    return file if await to_thread(is_plain_file, file) else await made(space, file, text_path, convert)


async def as_picture(space: Space, file: SavedFile) -> SavedFile:
    """The picture, with an upright and smaller copy if a model needs one. Raises `Unreadable`."""

    async def convert(content: bytes) -> bytes:
        return b64decode(await in_child("pictures", content, {}))

    copy = await made(space, existing_file(space.folder, file.path), picture_path, convert)
    size = copy.stat().st_size  # An empty copy notes that the picture can be shown as it is.
    return replace(file, converted="to picture", converted_size=size) if size else file


async def made(
    space: Space, file: Path, path_of: Callable[[str], str], convert: Callable[[bytes], Awaitable[bytes]]
) -> Path:
    """A file's copy, converted anew only if the file has changed. The copy's time says when it last had."""
    path = path_of(str(file.relative_to(path_within(space.folder, "."))))
    copy, source = path_within(space.folder, path), await to_thread(file.stat)
    with suppress(OSError):
        if copy.is_file() and copy.stat().st_mtime_ns == source.st_ctime_ns:
            return copy
    check_size(source.st_size)
    content = await convert(await to_thread(file.read_bytes))

    def keep() -> None:
        put(space, path, content)
        os.utime(copy, ns=(source.st_ctime_ns, source.st_ctime_ns))
        if not file.exists():  # Its message was deleted meanwhile.
            copy.unlink(missing_ok=True)
            raise Unreadable("it has been deleted")

    try:
        await to_thread(keep)
    except OSError as error:
        raise Unreadable(str(error.strerror)) from None
    return copy


def is_plain_file(file: Path) -> bool:
    with file.open("rb") as content:
        return is_plain(content.read(LARGEST_CHECKED) + content.readline(LARGEST_CHECKED), file.name)


def may_hold_text(folder: Path, path: str) -> bool:
    """Whether a search should convert the file. A folder can hold thousands that are plainly binary."""
    with (folder / path).open("rb") as content:
        start = content.read(4096)
    if start.startswith(_DOCUMENTS) or not _NOT_IN_TEXT.search(start):
        return True
    with suppress(OSError):  # The name of its copy may be too long.
        return (folder / text_path(path)).is_file()
    return False
