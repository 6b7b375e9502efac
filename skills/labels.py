"""A call of an outside tool in a few words, with the arguments that tell it from its neighbours. Pure."""

import json
import re

from storage.chat import Json

MOST_ARGUMENTS, LONGEST_VALUE = 3, 40
PLACE = re.compile(r"\{([\w.-]+)\}")
"""Where a title takes an argument."""


def label(name: str, title: str | None, schema: Json, arguments: Json) -> str:
    """The config's `title` filled in, or else the tool's name and short arguments, the required first."""
    properties = schema.get("properties", {})
    if title:
        given = {
            key: it["default"] for key, it in properties.items() if isinstance(it, dict) and "default" in it
        }
        return PLACE.sub(lambda place: _text((given | arguments).get(place[1], "–")), title)
    order = dict.fromkeys([*schema.get("required", ()), *properties, *arguments])
    short = (key for key in order if key in arguments and _is_telling(arguments[key]))
    values = [_text(it) if isinstance(it := arguments[key], str) else f"{key} {_text(it)}" for key in short]
    return f"{name}: {', '.join(values[:MOST_ARGUMENTS])}" if values else name


def _is_telling(value: object) -> bool:
    return not isinstance(value, dict | list | None) and 0 < len(_text(value)) <= LONGEST_VALUE


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
