"""Markdown as every platform reads it, and how a long text is split into messages."""

import re
from bisect import bisect_left
from collections.abc import Callable
from itertools import accumulate

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, paragraph
from markdown_it.token import Token


def _too_deep(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """The parser drops whatever is nested past its limit, so just short of that, markers become text."""
    return state.level >= state.md.options["maxNesting"] - 2 and paragraph(state, first, end, silent)


PARSER = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
PARSER.block.ruler.before("blockquote", "too_deep", _too_deep)

_BLOCKS = MarkdownIt("commonmark", {"html": False}).enable("table").disable("inline")
_LABEL = re.compile(r"\[[^\[\]\n]{1,100}\]")
_DEFINITION = re.compile(rf"^ {{0,3}}({_LABEL.pattern}): *\S{{1,500}} *$", re.MULTILINE)


def literal(text: str) -> str:
    """Plain text as one line of Markdown that reads the same."""
    return re.sub(r"([\\`*_\[\]<>&|~#])", r"\\\1", " ".join(text.split()))


def fenced(text: str, language: str = "") -> str:
    """Text as a code block that nothing inside it can close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"


def split(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Cut Markdown into pieces that each fit, between blocks where it can.

    A code block or table that has to be cut is opened again in the next piece, and a piece keeps
    the link definitions it uses. `fits` must hold for any text of a few hundred characters.
    """
    text = re.sub(r"\r\n?", "\n", text)
    definitions = {match[1].lower(): match[0] for match in _DEFINITION.finditer(text)}

    def whole(piece: str) -> str:
        labels = dict.fromkeys(_LABEL.findall(piece.lower()) if definitions else ())
        used = (definitions[label] for label in labels if label in definitions)
        return "\n\n".join([piece, *(line for line in used if line not in piece)])

    pieces = []
    while (room := _longest_fit(text, lambda start: fits(whole(start)))) < len(text):
        # Closing a block adds to a piece, and a shorter text can draw larger, so check the cut itself.
        while not fits(whole((cut := _cut(text, room))[0])) and room > 1:
            room = room * 9 // 10
        pieces.append(whole(cut[0]))
        text = cut[1]
    return [piece for piece in [*pieces, whole(text)] if piece.strip()] or [""]


def _longest_fit(text: str, fits: Callable[[str], bool]) -> int:
    """To within a sixteenth, without ever trying much more than one piece's worth."""
    size = 4096
    while fits(text[:size]):
        if size >= len(text):
            return len(text)
        size *= 2
    size = min(size, len(text))
    while size > 2 and not fits(text[: size // 2]):
        size //= 2
    sizes = range(max(1, size // 2), size, max(1, size // 32)) or range(1, 2)
    return sizes[bisect_left(sizes, True, lo=1, key=lambda n: not fits(text[:n])) - 1]


def _cut(text: str, room: int) -> tuple[str, str]:
    """The first piece, of at most `room` characters of `text`, and the rest."""
    lines = text[:room].split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    blocks = [(token, token.map[0], token.map[1]) for token in _BLOCKS.parse(text[:room]) if token.map]
    between_blocks = [starts[first] for token, first, _ in blocks if token.level == 0]
    between_items = [starts[first] for token, first, _ in blocks if token.type == "list_item_open"]
    choices = (between_blocks, between_items, starts[:-1], [text.rfind(" ", 0, room) + 1])
    at = next((choice[-1] for choice in choices if choice and choice[-1] > room // 4), room)
    head, rest = text[:at].removesuffix("\n"), text[at:]
    for token, first, end in blocks:
        opening = _opening(token, lines[first:end])
        if opening and starts[first] + len(opening) < at < starts[end] and len(opening) < at // 2:
            closing = f"\n{token.markup}" if token.type == "fence" and token.level == 0 else ""
            return head + closing, opening + rest
    return head, rest


def _opening(token: Token, lines: list[str]) -> str:
    """The lines that open a block again after a cut."""
    count = {"fence": 1, "table_open": 2}.get(token.type, 0)
    return "".join(f"{line}\n" for line in lines[:count])
