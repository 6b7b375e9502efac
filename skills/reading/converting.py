"""Converting a file in a child process, within limits on time and memory."""

import asyncio
import json
import sys
from asyncio.subprocess import DEVNULL
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

from skills import processes
from storage.chat import Json

SECONDS = 30
MEGABYTES = 512
LARGEST = 100_000_000
"""Bytes of a file that is converted."""
AT_ONCE = 4
BINARY_WITHIN = 8000
"""A zero byte after this many, as in a log that a crash cut short, leaves a text plain."""

_slots = WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore]()


class Unreadable(Exception):
    """A file cannot be converted. The text gives the cause, as in "it is protected with a password"."""


def check_size(size: int) -> None:
    if size > LARGEST:
        raise Unreadable(f"it is larger than {LARGEST // 10**6} MB")


async def in_child(
    job: str,
    content: bytes,
    options: Json,
    *,
    seconds: float = SECONDS,
    megabytes: int = MEGABYTES,
    env: Mapping[str, str] | None = None,
) -> Any:
    """What `convert` in the module `skills.reading.child.JOB` makes of the content."""
    async with _slots.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(AT_ONCE)):
        ran = await processes.run(
            [sys.executable, "-P", "-m", "skills.reading.child", job, json.dumps(options)],
            processes.environment(env or {}),
            None,
            seconds=seconds,
            megabytes=megabytes,
            stdin=content,
            stderr=DEVNULL,
            most_output=70_000_000,
        )
    if ran.status != 0:
        raise Unreadable(f"that {ran.limit}" if ran.limit else ran.output or "the converter crashed")
    return await asyncio.to_thread(json.loads, ran.output)


async def text_of(content: bytes, name: str) -> str:
    """The text of a document, spreadsheet, mail, zip or text file. Raises `Unreadable` for anything else.

    Plain UTF-8 needs no child process. The name matters only for mail, which looks like any other text.
    """
    check_size(len(content))
    if is_plain(content, name):
        return content.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
    return str(await in_child("documents", content, {"name": name}))


def is_plain(content: bytes, name: str) -> bool:
    """Whether the content is UTF-8 that is meant to be read as it stands, with at most a stray byte in it."""
    if (
        b"\0" in content[:BINARY_WITHIN]
        or content.startswith((b"%PDF-", b"{\\rtf"))
        or name.lower().endswith(".eml")
    ):
        return False
    text = content.decode(errors="ignore")
    strays, beyond_ascii = len(content) - len(text.encode()), len(text) - len(text.encode("ascii", "ignore"))
    return strays * 10 <= beyond_ascii
