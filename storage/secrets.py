"""Finds secrets, and keeps them and characters that no database takes out of stored and logged text."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from os.path import commonprefix
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, quote_plus, unquote

from storage.free_text import rewritten

T = TypeVar("T")
HIDDEN = "[secret]"
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_IN_A_TOKEN = re.compile(r"[\w-]", re.ASCII)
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


def storable(text: str) -> str:
    """The text with the characters replaced that no database takes."""
    return text if text.isascii() and "\0" not in text else _UNSTORABLE.sub("\ufffd", text)


class Secrets:
    def __init__(self, values: Iterable[str] = (), *, addresses: Iterable[str] = ()) -> None:
        """Take the values to hide. `addresses` are no secrets themselves, but any password in them is."""
        self._shown_as: dict[str, str] = {}
        """Each spelling of each secret, the longest first, with what takes its place."""
        self._tokens: list[str] = []
        """The secrets that are not plain words, and so are known by a part of them too."""
        self._in_json = {"\\u0000"}
        self.add(*values)
        for address in addresses:
            self._add_passwords(address)

    def add(self, *values: str) -> None:
        for value in values:
            self._add(value)
            self._add_passwords(value)

    def _add_passwords(self, address: str) -> None:
        for value, before, after, common in passwords_in(address):
            if common:
                self._replace(before + value + after, before + HIDDEN + after)
            else:
                self._add(value)
                self._add(unquote(value))

    def _add(self, value: str) -> None:
        if len(value) < SHORTEST:
            return
        encoded = (encode(value, safe="", errors="replace") for encode in (quote, quote_plus))
        for spelling in {value, json.dumps(value)[1:-1], _in_json(value), *encoded}:
            self._replace(spelling, HIDDEN)
        if not is_plain(value) and not any(passwords_in(value)) and value not in self._tokens:
            self._tokens.append(value)
            self._in_json |= {_in_json(value[:SHORTEST]), _in_json(value[-SHORTEST:])}

    def _replace(self, spelling: str, shown: str) -> None:
        pairs = [*self._shown_as.items(), (spelling, shown)]
        self._shown_as = dict(sorted(pairs, key=lambda pair: -len(pair[0])))
        self._in_json = self._in_json | {_in_json(spelling)}

    def show_in(self, encoded: str) -> bool:
        """Whether this JSON may hold anything that `hide` would change."""
        return any(value in encoded for value in self._in_json)

    def hide(self, text: str) -> str:
        """Replace each secret in a text, and what is left of a token that was cut. Call it before cutting."""
        for spelling, shown in self._shown_as.items():
            text = text.replace(spelling, shown)
        for token in self._tokens:
            if token[:SHORTEST] in text:
                text = _without_beginnings(text, token)
            if token[-SHORTEST:] in text:
                text = _without_beginnings(text, token, backwards=True)
        return storable(text)

    def hide_so_far(self, text: str) -> str:
        """Hide the secrets in text that is still arriving, and hold back an end that may begin one."""
        held = 0
        for spelling in self._shown_as:
            for size in range(min(len(spelling) - 1, len(text)), held, -1):
                begins_a_word = not text[-size - 1 : -size].isalnum()
                if text[-size] == spelling[0] and text.endswith(spelling[:size]):
                    held = size if size > 3 or begins_a_word else held
                    break
        whole = self.hide(text)
        return whole if whole.endswith(HIDDEN) else self.hide(text[: len(text) - held])

    def hide_in(self, record: T) -> T:
        """A step or a message, with its free text passed through `hide` and its structure as it was."""
        return rewritten(record, self.hide)

    def hide_within(self, value: Any) -> Any:
        """Hide the secrets in JSON that no code follows. Its keys lose only tokens, and never plain words."""
        return _changed(value, self._hide_tokens, self.hide)

    def storable_within(self, value: Any) -> Any:
        """The same JSON, fit for any database and with no token for a key."""
        return _changed(value, self._hide_tokens, storable)

    def _hide_tokens(self, text: str) -> str:
        for token in self._tokens:
            text = text.replace(token, HIDDEN)
        return storable(text)


def _in_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _without_beginnings(text: str, token: str, *, backwards: bool = False) -> str:
    """Replace each beginning of the token that breaks off. One that goes on differently is another token."""
    way = -1 if backwards else 1
    text, token, pieces, done, at = text[::way], token[::way], [], 0, 0
    while (at := text.find(token[:SHORTEST], at)) >= 0:
        part = commonprefix([token, text[at : at + len(token)]])  # noqa: RUF071 - it is no path.
        if not _IN_A_TOKEN.match(text, end := at + len(part)) and not is_plain(part[::way]):
            pieces += [text[done:at], HIDDEN[::way]]
            done = end
        at = end
    return "".join([*pieces, text[done:]])[::way]


def _changed(value: Any, keys: Callable[[str], str], values: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return values(value)
    if isinstance(value, dict):
        return {keys(key): _changed(item, keys, values) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_changed(item, keys, values) for item in value]
    return value
