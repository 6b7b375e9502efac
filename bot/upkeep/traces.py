"""Finding one person in stored JSON, and taking them out of it. Pure."""

import json
import re
from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from typing import Any

from adapters.markdown import literal
from bot.upkeep.deleting import GONE
from storage.chat import Json

SHORTEST = 12
"""A shorter line, such as "thanks", is as likely to be someone else's."""
NOBODY = {"id": "deleted", "name": "Someone"}
_EMPTIED = {"text": GONE, "reason": "", "attachments": [], "files": []}


@dataclass
class Traces:
    accounts: Set[str]
    names: set[str] = field(default_factory=set)
    lines: set[str] = field(default_factory=set)
    """What they wrote, in each form in which the bot repeats it."""

    def is_them(self, value: object) -> bool:
        return isinstance(value, dict) and f"{value.get('platform')}:{value.get('id')}" in self.accounts

    def speaker(self, value: Json) -> Json | None:
        return value.get("author") or value.get("by")

    def spoken(self, value: Any) -> Iterator[Json]:
        """Each message, line of context or decision of theirs."""
        if isinstance(value, dict) and self.is_them(self.speaker(value)):
            yield value
        elif isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                yield from self.spoken(item)

    def learn(self, value: Any) -> None:
        for said in self.spoken(value):
            self.names.add((self.speaker(said) or {})["name"])
            self.add(said.get("text") or said.get("reason") or "")

    def add(self, text: str) -> None:
        for line in (text, *text.splitlines(), re.sub(r"^@\S+", "", text)):
            if len(line := " ".join(line.split())) >= SHORTEST:
                self.lines |= {line, literal(line), json.dumps(line, ensure_ascii=False)[1:-1]}

    def without(self, value: Any) -> Any:
        """The same JSON with their words and name gone. What other people wrote themselves is untouched."""
        if isinstance(value, str):
            return self._text_without(value)
        if isinstance(value, list):
            return [self.without(item) for item in value]
        if not isinstance(value, dict):
            return value
        if self.is_them(value):
            return value | NOBODY
        speaker = self.speaker(value)
        if self.is_them(speaker):
            value = value | {key: empty for key, empty in _EMPTIED.items() if key in value}
        elif isinstance(speaker, dict) and speaker.get("standing", "member") != "bot":
            return value
        return {key: item if key in ("kind", "tool") else self.without(item) for key, item in value.items()}

    def _text_without(self, text: str) -> str:
        if len(text) < SHORTEST:
            return text
        for name in self.names:  # As `read_thread` quotes a message.
            start = json.dumps({"from": name}, ensure_ascii=False)[:-1]
            if start in text:
                text = re.sub(f"(?m)^{re.escape(start)},.*$", GONE, text)
        for line in sorted((line for line in self.lines if line in text), key=len, reverse=True):
            text = text.replace(line, GONE)
        return text
