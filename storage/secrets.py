"""Keeps configured secrets, and characters that no database takes, out of stored and logged text."""

import json
import re
from collections.abc import Iterable
from typing import Any

SHORTEST = 8
"""Anything shorter is a placeholder, and hiding it would blot out ordinary words."""

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class Secrets:
    def __init__(self, values: Iterable[str] = ()) -> None:
        self._values: list[str] = []
        self._in_json = ["\\u0000"]
        self.add(*values)

    def add(self, *values: str) -> None:
        new = {value for value in values if len(value) >= SHORTEST}
        self._values = sorted({*self._values, *new}, key=len, reverse=True)
        self._in_json += (json.dumps(value, ensure_ascii=False)[1:-1] for value in new)

    def show_in(self, encoded: str) -> bool:
        """Whether this JSON may hold anything that `hide` would change."""
        return any(value in encoded for value in self._in_json)

    def hide(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, "[secret]")
        return text if text.isascii() and "\0" not in text else _UNSTORABLE.sub("\ufffd", text)

    def hide_within(self, value: Any) -> Any:
        """The same JSON value, with every string passed through `hide`."""
        if isinstance(value, str):
            return self.hide(value)
        if isinstance(value, dict):
            return {self.hide(key): self.hide_within(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.hide_within(item) for item in value]
        return value
