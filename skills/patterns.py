"""A time limit on the patterns in a schema, since one that backtracks can take years over a short string.

jsonschema matches with `re`, which has no limit, under four keywords and in every dialect. It has no setting
for that, so its modules are given a stand-in for `re`, which differs only inside `limited`.
"""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from importlib import import_module
from types import SimpleNamespace

import regex

SECONDS = 0.1
"""Of processor time, for all the patterns of one call."""
_TOKEN = re.compile(r"\\.|\[(\\.|[^\]\\])*\]|\$", re.DOTALL)

_seconds_left: ContextVar[float] = ContextVar("seconds_left")


@contextmanager
def limited() -> Iterator[None]:
    """Checking against a schema in this block raises TimeoutError once its patterns have had their time."""
    for name in ("_keywords", "_legacy_keywords", "_utils"):
        vars(import_module(f"jsonschema.{name}"))["re"] = SimpleNamespace(search=_search)
    token = _seconds_left.set(SECONDS)
    try:
        yield
    finally:
        _seconds_left.reset(token)


def _search(pattern: str, text: str) -> object:
    if (left := _seconds_left.get(None)) is None:
        return re.search(pattern, text)
    if left <= 0:
        raise TimeoutError
    compiled, began = _compiled(pattern), time.thread_time()
    try:
        return compiled.search(text, timeout=left, concurrent=False)
    finally:
        _seconds_left.set(left - (time.thread_time() - began))


@lru_cache(maxsize=512)
def _compiled(pattern: str) -> regex.Pattern[str]:
    """Compile a schema's pattern, in which `$` is the very end. Python's lets a final newline by."""
    return regex.compile(_TOKEN.sub(lambda token: r"\Z" if token[0] == "$" else token[0], pattern))
