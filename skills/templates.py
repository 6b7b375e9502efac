"""Putting a model's arguments into a command, a URL or a JSON body, where they stay data. Pure.

The checks are for a template in the config, and the fillers for a call. Both raise ValueError.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any
from urllib.parse import quote, urlsplit

PLACE = re.compile(r"\{([A-Za-z_][\w-]*)\}")


def names(template: Any) -> set[str]:
    """The arguments that a string, or anything inside a list or table, has places for."""
    if isinstance(template, str):
        return set(PLACE.findall(template))
    if isinstance(template, dict):
        template = list(template.values())
    return {name for part in template for name in names(part)} if isinstance(template, list) else set()


def text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _filled(template: str, arguments: Mapping[str, Any], escape: Callable[[str], str] = str) -> str:
    return PLACE.sub(lambda place: escape(text(arguments.get(place[1], ""))), template)


def check_present(template: str, optional: Set[str], otherwise: str) -> None:
    if missing := names(template) & optional:
        raise ValueError(f"{min(missing)} may be left out; make it required, give it a default, {otherwise}")


def command(words: Sequence[str], arguments: Mapping[str, Any]) -> list[str]:
    """Fill in a command. A word goes if its argument was left out, and is repeated for a list."""
    result = []
    for at, word in enumerate(words):
        if not (used := names(word)) <= arguments.keys():
            continue
        listed = next((name for name in sorted(used) if isinstance(arguments[name], list)), None)
        for values in [{**arguments, listed: item} for item in arguments[listed]] if listed else [arguments]:
            filled = _filled(word, values)
            if filled.startswith("-") and not word.startswith("-") and "--" not in words[:at]:
                raise ValueError(f"{min(used)} cannot start with -, which would make it an option")
            if "\0" in filled:
                raise ValueError("an argument cannot hold a NUL character")
            result.append(filled)
    return result


def check_url(template: str, optional: Set[str]) -> None:
    parts = urlsplit(template)
    if names(parts.scheme + parts.netloc):
        raise ValueError("an argument cannot choose the host; use it in the url's path or query")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("write a url that starts with https:// or http://")
    check_present(parts.path, optional, "or move it to the query")


def url(template: str, arguments: Mapping[str, Any]) -> str:
    """Fill in an address, percent-encoded. A query parameter goes if its argument was left out."""

    def encoded(part: str) -> str:
        return _filled(quote(part, safe="%{}!$&'()*+,;=:@/?"), arguments, lambda value: quote(value, safe=""))

    parts = urlsplit(template)
    for segment in filter(names, parts.path.split("/")):
        # Some servers decode a slash before they resolve the dots.
        if {"", ".", ".."} & set(re.split(r"[/\\]", _filled(segment, arguments))):
            name = min(names(segment))
            raise ValueError(f"{name} goes into a path, so no part of it can be empty, . or ..")
    query = "&".join(encoded(pair) for pair in parts.query.split("&") if names(pair) <= arguments.keys())
    return parts._replace(path=encoded(parts.path), query=query, fragment="").geturl()


def body(template: Any, arguments: Mapping[str, Any]) -> Any:
    """Fill in a body. A string that is one place alone takes its argument's type, or goes with it."""

    def whole(value: Any) -> str | None:
        return place[1] if isinstance(value, str) and (place := PLACE.fullmatch(value)) else None

    def kept(value: Any) -> bool:
        return whole(value) in (None, *arguments)

    if isinstance(template, dict):
        return {key: body(value, arguments) for key, value in template.items() if kept(value)}
    if isinstance(template, list):
        return [body(value, arguments) for value in template if kept(value)]
    if name := whole(template):
        return arguments[name]
    return _filled(template, arguments) if isinstance(template, str) else template
