"""Telling which settings are secrets, and finding the passwords inside addresses. Pure."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

SHORTEST = 8
"""Anything shorter is a placeholder, and hiding it would blot out ordinary words."""

_SECRET_NAME = re.compile(
    "(?:key|token|secret|pass(?:word|wd|phrase|code)?|pwd|credential|auth(?:orization)?|cookie|dsn)s?",
    re.IGNORECASE,
)
_IN_ADDRESS = re.compile(r"://[^\s:/]*:(?!\d+/)(?P<value>[^\s/]+|\S+?)@")
_IN_GO_DSN = re.compile(r"^\w+:(?P<value>\S+)@(?:tcp|unix)\(")
_TOKEN_AS_USER = re.compile(r"://(?P<value>[^\s:/@]+)@")
_PAIR = re.compile(r"""\b(?P<name>\w+) ?= ?(?P<value>'[^']*'|"[^"]*"|\{[^}]*\}|[^\s;&]+)""")
_STANDS_FOR_ANOTHER = re.compile(r"\{\w+\}|\$\w+")


class Password(NamedTuple):
    value: str
    before: str
    after: str
    """What stands on either side of it."""
    common: bool = False
    """It is also an everyday word, so it gives itself away only in its place."""


def is_plain(value: str) -> bool:
    """Whether it reads as words and small numbers, as a name, a path or an address does."""
    words = re.findall(r"[^\W_]+", value)
    return not re.search(r"[^\w\s.,:/@'-]", value) and all(map(_is_word, words))


def _is_word(word: str) -> bool:
    letters = re.sub(r"\d{1,2}$", "", word)
    one_case = letters[1:].islower() or letters.isupper()
    return len(word) < SHORTEST or (len(letters) <= 20 and letters.isalpha() and one_case)


def is_secret(name: str, value: str) -> bool:
    """Whether a setting's name marks it as secret. A plain value needs a whole word: AUTH, but not AUTHOR."""
    name = re.sub("(?<=[a-z])(?=[A-Z])", "_", name)
    ends = [match.end() for match in _SECRET_NAME.finditer(name)]
    return any(not name[end : end + 1].isalpha() for end in ends) or (bool(ends) and not is_plain(value))


def passwords_in(text: str) -> Iterator[Password]:
    """The passwords in an address, or in a connection string such as `host=db password=...`."""
    found = [*_IN_ADDRESS.finditer(text), *_IN_GO_DSN.finditer(text)]
    found += [match for match in _TOKEN_AS_USER.finditer(text) if not is_plain(match["value"])]
    found += [match for match in _PAIR.finditer(text) if is_secret(match["name"], match["value"])]
    for match in found:
        start, end = match.span("value")
        if match.re is _PAIR and re.fullmatch(r"'.*'|\".*\"|\{.*\W.*\}", match["value"]):
            start, end = start + 1, end - 1
        if (value := text[start:end]) and not _STANDS_FOR_ANOTHER.fullmatch(value):
            word = unquote(value)
            everyday = _SECRET_NAME.fullmatch(word) or (is_plain(word) and text.count(value) > 1)
            common = len(word) < SHORTEST or bool(everyday)
            yield Password(value, text[match.start() : start], text[end : match.end()], common)
