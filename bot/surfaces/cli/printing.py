"""Text, tables and JSON. Nothing that a person, model or tool wrote can steer the terminal."""

import json
import shutil
import sys
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Annotated, TypeVar

from cyclopts import Parameter
from pydantic_core import to_jsonable_python

from bot.core.words import clipped, unmasked

T = TypeVar("T")

AsJson = Annotated[bool, Parameter(help="Print JSON, for scripts.")]


def say(text: str) -> None:
    print(unmasked(text), flush=True)


def remark(text: str) -> None:
    """For the person, and not for a script that reads the output."""
    print(unmasked(text), file=sys.stderr)


def dump(value: object, indent: int | None = 2) -> None:
    print(json.dumps(to_jsonable_python(value), indent=indent), flush=True)


def table(items: Sequence[T], as_json: bool, empty: str, **columns: Callable[[T], object]) -> None:
    """On a terminal, the last column is cut to fit."""
    if as_json:
        return dump(items)
    if not items:
        return remark(empty)
    rows = [[name.replace("_", " ").upper() for name in columns]]
    rows += [[" ".join(unmasked(str(cell(item))).split()) for cell in columns.values()] for item in items]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][:-1]
    room = shutil.get_terminal_size().columns - sum(widths) - 2 * len(widths)
    for *cells, last in rows:
        last = clipped(last, max(room, 20)) if sys.stdout.isatty() else last
        print("  ".join([*map(str.ljust, cells, widths), last]).rstrip())


def when(at: int | None) -> str:
    return datetime.fromtimestamp(at / 1000).strftime("%Y-%m-%d %H:%M") if at else "-"
