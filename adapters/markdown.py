"""Markdown as every platform reads it, and how a long text is split into messages."""

import re
from bisect import bisect_left
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, paragraph
from markdown_it.token import Token


def _too_deep(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """Turn markers into text just short of the depth past which the parser drops everything."""
    return state.level >= state.md.options["maxNesting"] - 2 and paragraph(state, first, end, silent)


def for_threads(parser: MarkdownIt) -> MarkdownIt:
    """Fill a parser's tables now, or another thread could meet them half filled."""
    parser.parse("*a* [b](/%20) <https://example.org/%20>")
    return parser


PARSER = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
PARSER.block.ruler.before("blockquote", "too_deep", _too_deep)
for_threads(PARSER)

_BLOCKS = for_threads(MarkdownIt("commonmark", {"html": False}).enable("table").disable("inline"))
_LABEL = re.compile(r"\[[^\[\]\n]{1,100}\]")
_DEFINITION = re.compile(rf"^ {{0,3}}({_LABEL.pattern}): *\S{{1,500}} *$", re.MULTILINE)
_ROOMS = [int(1.06**step) for step in range(200)]
"""The lengths at which a cut is tried. They are fixed, so a text that grows keeps its earlier cuts."""


def literal(text: str) -> str:
    """Plain text as one line of Markdown that reads the same."""
    return re.sub(r"([\\`*_\[\]<>&|~#])", r"\\\1", " ".join(text.split()))


def fenced(text: str, language: str = "") -> str:
    """Text as a code block that nothing inside it can close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"


def split(text: str, fits: Callable[[str], bool], likely: Callable[[str], bool] | None = None) -> list[str]:
    """Cut Markdown into pieces that each fit, between blocks where it can.

    A code block or table that has to be cut is opened again in the next piece, and a piece keeps
    the link definitions it uses. `fits` must hold for any text of a few hundred characters. If it
    is slow, `likely` is a quick guess at it, and as long as that is right it is asked once a piece.
    """
    text = re.sub(r"\r\n?", "\n", text)
    definitions = {match[1].lower(): match[0] for match in _DEFINITION.finditer(text)}

    def whole(piece: str) -> str:
        labels = dict.fromkeys(_LABEL.findall(piece.lower()) if definitions else ())
        used = (definitions[label] for label in labels if label in definitions)
        return "\n\n".join([piece, *(line for line in used if line not in piece)])

    def too_much(room: int) -> bool:
        return not (likely or fits)(whole(text[:room]))

    pieces = []
    while text:
        for room in _ROOMS[bisect_left(_ROOMS, True, lo=1, key=too_much) - 1 :: -4]:
            head, carried = _cut(text[:room]) if room < len(text) else (text, "")
            if fits(piece := whole(head)):
                break
        pieces.append(piece)
        text = carried + text[room:]
    return [piece for piece in pieces if piece.strip()] or [""]


@lru_cache(maxsize=64)
def _cut(text: str) -> tuple[str, str]:
    """A piece made of most of `text`, and how the next one starts."""
    lines = text.split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    blocks = [(token, token.map[0], token.map[1]) for token in _BLOCKS.parse(text) if token.map]
    between_blocks = [starts[first] for token, first, _ in blocks if token.level == 0]
    between_items = [starts[first] for token, first, _ in blocks if token.type == "list_item_open"]
    choices = (between_blocks, between_items, starts[:-1], [text.rfind(" ") + 1])
    at = next((choice[-1] for choice in choices if choice and choice[-1] > len(text) // 4), len(text))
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
