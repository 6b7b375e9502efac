"""A file of any known format as text. Its bytes say what it is, since names are often wrong."""

import io
import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import anydoc

from skills.reading.child import MOST_CHARACTERS, PROTECTED, Refused, pages, shortened

DEEPEST = 3
"""Levels of zips and mails within each other."""
LARGEST_PART = 50_000_000
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
"""How old Office files, protected Office files and Outlook's mails begin."""

Part = tuple[str, Callable[[], bytes]]
"""The name of a file within another, and how to get its content."""


def convert(content: bytes, name: str) -> str:
    return shortened(_text(content, name, DEEPEST))


def _text(content: bytes, name: str, depth: int) -> str:
    kind = anydoc.format_from_bytes(content)
    if kind == "pdf":
        return pages.pdf(content)[0]
    if kind in ("xlsx", "ods"):
        from skills.reading.child import spreadsheets

        return spreadsheets.text(content)
    if kind:
        return _office(content)
    if content.startswith((b"PK\3\4", b"PK\5\6")):
        return _with_parts("", _zipped(content), depth)
    if content.startswith(_COMPOUND_FILE) or name.lower().endswith(".eml"):
        from skills.reading.child import mail

        if not content.startswith(_COMPOUND_FILE):
            return _with_parts(*mail.internet(content), depth)
        return _with_parts(*mail.outlook(content), depth) if mail.is_outlook(content) else _office(content)
    return _decoded(content)


def _office(content: bytes) -> str:
    try:
        return anydoc.to_markdown_bytes(content, anydoc.format_from_bytes(content) or "docx")
    except anydoc.EncryptedError:
        raise Refused(PROTECTED) from None
    except anydoc.ResourceLimitError:
        raise Refused("it is too large once it is unpacked") from None


def _decoded(content: bytes) -> str:
    import chardet

    found = chardet.detect(content, max_bytes=len(content) or 1, prefer_superset=True)
    if not found["encoding"]:
        raise Refused("it is neither text nor a kind of document that I know")
    text = content.decode(found["encoding"], "replace")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _zipped(content: bytes) -> Iterator[Part]:
    archive = zipfile.ZipFile(io.BytesIO(content))

    def unpacked(entry: zipfile.ZipInfo) -> bytes:
        if entry.flag_bits & 1:
            raise Refused(PROTECTED)
        if entry.file_size > LARGEST_PART:
            raise Refused(f"it is larger than {LARGEST_PART // 10**6} MB")
        return archive.read(entry)

    for entry in archive.infolist():
        if not entry.is_dir() and not entry.filename.startswith("__MACOSX/"):
            yield entry.filename, partial(unpacked, entry)


def _with_parts(text: str, parts: Iterable[Part], depth: int) -> str:
    """The text, and then each part's under its name. One that cannot be read does not spoil the others."""
    if not depth:
        raise Refused("it lies within too many other files")
    sections, size = [text] if text else [], len(text)
    for name, content in parts:
        try:
            inner = _text(content(), name, depth - 1)
        except Exception as error:
            inner = f"[It could not be read: {Refused.because_of(error)}.]"
        sections.append(f"# File: {name}\n\n{inner.strip() or '[It has no text.]'}")
        if (size := size + len(sections[-1])) > MOST_CHARACTERS:
            break
    return "\n\n".join(sections)
