"""Finds the line of a config file that sets a key. Pure."""

from collections.abc import Sequence

from bot.core.config.errors import ConfigError
from bot.core.config.pasted import tables_in


def line_of(text: str, key: Sequence[str]) -> int | None:
    """The number of the line on which a key is set or its table begins, in whichever way TOML spells it.

    The parser keeps no positions, so this reads ever longer beginnings of the file until one holds the key.
    """
    lines, whole_until = text.split("\n"), 0
    for end in range(1, len(lines) + 1):
        try:
            found: object = tables_in("\n".join(lines[:end]))
        except ConfigError:  # It ends inside a value of several lines.
            continue
        for part in key:
            found = found.get(part) if isinstance(found, dict) else None
        if found is not None:
            return whole_until + 1
        whole_until = end
    return None
