"""A wrong setting, told as its key and its fix."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from bot.core.config.schema import Config
from bot.core.refusals import suggestion


class ConfigError(Exception):
    def __init__(self, *problems: tuple[str, str]) -> None:
        super().__init__(*problems)
        self.problems = problems
        """Pairs of a key, which may be empty, and what to do about it."""


def check_network() -> None:
    """Refuse a proxy or an authority in the environment that no client could use."""
    from storage.network import environment

    try:
        environment.check()
    except environment.BadVariable as error:
        raise ConfigError(("", str(error))) from None


def problems_in(error: ValidationError) -> list[tuple[str, str]]:
    return [(_key(details["loc"]), _fix(details)) for details in error.errors()]


def toml_fix(text: str, error: ValueError) -> str:
    """Say how to fix a file that is not TOML, naming any pasted character that only looks right."""
    if place := re.search(r"line (\d+), column (\d+)", str(error)):
        found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
        if not found.isascii():
            name = unicodedata.name(found, "special character").lower()
            return f"it is not valid TOML; retype the {name} at {place[0]}"
    return f"it is not valid TOML; fix this: {error}"


@contextmanager
def extra_needed(key: str, extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError:
        fix = f'this needs an extra; install again with it, as in uv tool install ".[{extra}]"'
        raise ConfigError((key, fix)) from None


def _key(path: tuple[int | str, ...]) -> str:
    return ".".join(str(part) for part in path if part != "[key]")


_FIXES = {
    "missing": "it is missing; add it",
    "list_type": 'write a list, such as ["one", "two"]',
    "string_type": "put the value in quotes",
    "bool_parsing": "write true or false",
    "model_type": "make it a table, with its own [heading]",
    "dict_type": "make it a table, with its own [heading]",
    "too_short": "it is empty; add at least one",
}


def _fix(details: ErrorDetails) -> str:
    """Say how to fix one setting, without quoting its value, which may be a secret."""
    if details["type"] == "extra_forbidden":
        *table, name = details["loc"]
        return f"there is no such key; {suggestion(str(name), _keys_of(table))}"
    message = details["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return _FIXES.get(details["type"], message)


def _keys_of(path: list[int | str]) -> Iterable[str]:
    kind: object = Config
    for part in [*path, None]:
        while type(None) in (choices := get_args(kind)):
            kind = choices[0]
        if not (isinstance(kind, type) and issubclass(kind, BaseModel)):
            kind = get_args(kind)[-1]  # A table of named tables.
        elif part is None:
            return kind.model_fields
        else:
            kind = kind.model_fields[str(part)].annotation
    return ()
