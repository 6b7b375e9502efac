"""The text of a post that an integration laid out in Mattermost Blocks, Block Kit or Adaptive Cards."""

from collections.abc import Iterator

PROPS = ("mm_blocks", "blocks", "cards")
DEEPEST = 40

_CONTROLS = ("actions", "ActionSet", "button", "input", "static_select")
_PARTS = (
    *("header", "title", "text", "value", "alt_text", "altText", "image_url", "url"),
    *("body", "content", "columns", "items", "fields", "elements", "facts", "inlines", "rows", "cells"),
)
"""Where the three formats keep what they show, in reading order. The server does not keep keys in order."""


def lines(node: object, depth: int = 0) -> Iterator[str]:
    """The text of a post's blocks. Whatever has an unknown shape is passed over."""
    if depth > DEEPEST:
        return
    match node:
        case str() if node.strip():
            yield node
        case list():
            for item in node:
                yield from lines(item, depth + 1)
        case {"title": str(title), "value": str() | int() | float() as value}:
            yield f"{title}: {value}"
        case dict() if node.get("type") not in _CONTROLS:
            for part in _PARTS:
                yield from lines(node.get(part), depth + 1)
