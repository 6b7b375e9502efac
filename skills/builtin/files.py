"""Files in the task's own folder."""

import difflib
from asyncio import to_thread
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated

from pydantic import Field

from skills.folder import existing_file, files_under, path_within, put
from skills.reading.converting import Unreadable
from skills.reading.copies import PICTURES, as_picture, as_text, described, is_plain_file, may_hold_text
from skills.tool import Context, Result, ToolError, tool
from storage.parts import COPIES, Preview

PAGE = 24_000
"""Characters that one call returns."""
LONG_LINE = 2_000
MOST_ROWS = 200


def _lines(file: Path) -> Iterator[str]:
    """A file's lines. One that is very long comes in parts, so that every part can be paged to."""
    with file.open(encoding="utf-8-sig", errors="replace") as text:
        yield from iter(lambda: text.readline(LONG_LINE), "")


def _page(file: Path, first: int) -> str:
    page: list[str] = []
    size = 0
    for line in islice(_lines(file), first - 1, None):
        if (size := size + len(line)) > PAGE:
            return "".join([*page, f"\n[There is more. Read on with line={first + len(page)}.]"])
        page.append(line)
    return "".join(page) or ("[The file is empty.]" if first == 1 else f"[There is no line {first}.]")


def _rows(rows: Iterable[str], nothing: str) -> str:
    shown = list(islice(rows, MOST_ROWS + 1))
    more = ["[There are more. Narrow it down.]"] if len(shown) > MOST_ROWS else []
    return "\n".join(shown[:MOST_ROWS] + more) or nothing


def _files(folder: Path, path: str) -> Iterator[tuple[str, Path]]:
    return (found for found in files_under(folder, path) if not found[0].startswith(f"{COPIES}/"))


def _matches(name: str, file: Path, text: str) -> Iterator[str]:
    wanted = text.lower()
    tail = ""  # A match may straddle two parts of one long line.
    for number, line in enumerate(_lines(file), 1):
        if (at := (tail + line).lower().find(wanted)) >= 0:
            yield f"{name}:{number}: {(tail + line)[max(0, at - 60) : at + 140].strip()}"
        tail = "" if line.endswith("\n") else line[len(line) - len(text) + 1 :]


def _searching(folder: Path, path: str, text: str) -> Iterator[str | Path]:
    """The matches in plain files, and in order among them the files that must be converted first."""
    for name, file in _files(folder, path):
        if is_plain_file(file):
            yield from _matches(name, file, text)
        elif may_hold_text(folder, name):
            yield Path(name)


def _exact(folder: Path, path: str) -> str:
    """A file's text, in a form that encodes back to the same bytes. Empty if there is no file."""
    target = path_within(folder, path)
    return target.read_bytes().decode(errors="surrogateescape") if target.is_file() else ""


def _as_in(content: str, text: str) -> str:
    """The text with a file's own line ends. The model sees each as a bare newline."""
    return text if text in content or "\r\n" not in content else text.replace("\n", "\r\n")


def _edited(folder: Path, path: str, old: str, new: str) -> str:
    existing_file(folder, path)
    content = _exact(folder, path)
    if (count := content.count(old := _as_in(content, old))) != 1:
        raise ToolError(f"`old` occurs {count} times in {path}. It must occur exactly once.")
    return content.replace(old, new.replace("\r\n", "\n").replace("\n", "\r\n") if "\r\n" in content else new)


def _change(folder: Path, path: str, content: str) -> Preview:
    lines = difflib.unified_diff(_exact(folder, path).splitlines(), content.splitlines(), lineterm="")
    return Preview(f"{path} in this task's folder", diff="\n".join(islice(lines, 2, None)))


async def _store(context: Context, path: str, content: str) -> str:
    if (target := path_within(context.folder, path)) == path_within(context.folder, ".") or target.is_dir():
        raise ToolError(f"{path} is a folder. Name a file.")
    try:
        await to_thread(put, context.space, path, content.encode(errors="surrogateescape"))
    except OSError as error:
        raise ToolError(f"{path} could not be written: {error.strerror}.") from error
    return f"Saved {path}."


@tool("read", "Read {path}")
async def read_file(context: Context, path: str, line: Annotated[int, Field(ge=1)] = 1) -> Result | str:
    """Read a text, document or image in this task's folder, from `line` on. Attachments are in inbox/."""
    file = await to_thread(described, context.folder, path)
    try:
        if file.media_type in PICTURES:
            return Result(f"[The image {file.path} follows.]", media=(await as_picture(context.space, file),))
        text = await as_text(context.space, path)
    except Unreadable as error:
        raise ToolError(f"{path} could not be read: {error}.") from None
    if file.size and not text.stat().st_size:
        return "[It has no text. It may be a scan.]"
    return await to_thread(_page, text, line)


@tool("read", "List files")
async def list_files(context: Context, path: str = ".") -> str:
    """List the files under a path in this task's folder, with their sizes in bytes."""
    rows = (f"{name} {file.stat().st_size}" for name, file in _files(context.folder, path))
    return await to_thread(_rows, rows, "[There are no files.]")


@tool("read", "Search files for “{text}”")
async def search_files(context: Context, text: Annotated[str, Field(min_length=1)], path: str = ".") -> str:
    """Find the lines that contain this text, in any letter case, in this task's files."""
    rows, notes = list[str](), list[str]()
    search = _searching(context.folder, path, text)
    while len(rows) <= MOST_ROWS and (found := await to_thread(next, search, None)):
        if isinstance(found, str):
            rows.append(found)
            continue
        try:
            matches = _matches(str(found), await as_text(context.space, str(found)), text)
            rows += await to_thread(list, islice(matches, MOST_ROWS + 1))
        except Unreadable as error:
            notes.append(f"[{found} was not searched: {error}.]")
    return f"{_rows(rows, '[No line has that.]')}\n{_rows(notes, '')}".rstrip("\n")


async def _write_preview(context: Context, path: str, content: str) -> Preview:
    return await to_thread(_change, context.folder, path, content)


async def _was_written(context: Context, path: str, content: str) -> bool:
    there = path_within(context.folder, path).is_file()
    return there and await to_thread(_exact, context.folder, path) == content


@tool("write", "Write {path}", preview=_write_preview, check=_was_written)
async def write_file(context: Context, path: str, content: str) -> str:
    """Create or replace a text file in this task's folder."""
    return await _store(context, path, content)


async def _edit_preview(context: Context, path: str, old: str, new: str) -> Preview:
    return await _write_preview(context, path, await to_thread(_edited, context.folder, path, old, new))


async def _was_edited(context: Context, path: str, old: str, new: str) -> bool | None:
    content = await to_thread(_exact, context.folder, path)
    has_old, has_new = (_as_in(content, text) in content for text in (old, new))
    return None if has_old == has_new else has_new


@tool("write", "Edit {path}", preview=_edit_preview, check=_was_edited)
async def edit_file(context: Context, path: str, old: Annotated[str, Field(min_length=1)], new: str) -> str:
    """Replace the one occurrence of `old` in a file with `new`."""
    return await _store(context, path, await to_thread(_edited, context.folder, path, old, new))


TOOLS = (read_file, list_files, search_files, write_file, edit_file)
