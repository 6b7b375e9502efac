"""Markdown as the HTML that Matrix clients draw, with nothing in it that loads or pings."""

import re
from collections.abc import Iterator, Sequence
from html import escape

from markdown_it.renderer import RendererHTML
from markdown_it.rules_block.table import escapedSplit
from markdown_it.token import Token

from adapters.markdown import PARSER

# A link to a person is drawn as a mention, so it is written out instead.
_LINKABLE = re.compile(r"(?!https?://matrix\.to/#/(@|%40))(https?://|mailto:)", re.I)


def to_html(markdown: str) -> str:
    definitions: dict[str, object] = {}
    tokens = PARSER.parse(markdown, definitions)
    if any(token.level >= PARSER.options["maxNesting"] - 1 for token in tokens):
        # The parser drops whatever lies deeper.
        return f"<pre><code>{escape(markdown)}</code></pre>"
    _keep_extra_cells(tokens, re.split(r"\r\n?|\n", markdown), definitions)
    for token in tokens:
        token.attrs.pop("style", None)
        if token.type in ("fence", "code_block"):
            # Some clients draw the last newline as an empty line.
            token.content = token.content.removesuffix("\n")
        if token.children:
            token.children = list(_inline(token.children))
    return RendererHTML().render(tokens, PARSER.options, {}).strip()


def _keep_extra_cells(tokens: list[Token], lines: list[str], definitions: dict[str, object]) -> None:
    """Put the cells that a stray `|` adds to a row into its last one, or the parser drops them."""
    cells: list[Token] = []
    for token in tokens:
        if token.type == "tr_open":
            cells = []
        elif token.type == "inline":
            cells.append(token)
        elif token.type == "tr_close" and cells[-1].map:
            row = escapedSplit(lines[cells[-1].map[0]].strip("> \t").removeprefix("|").removesuffix("|"))
            if len(row) > len(cells):
                rest = "|".join(row[len(cells) - 1 :])
                cells[-1].children = PARSER.parseInline(rest, definitions)[0].children


def _inline(tokens: Sequence[Token]) -> Iterator[Token]:
    closings: list[str] = []
    for token in tokens:
        if token.type in ("link_open", "image"):
            address = str(token.attrs.get("href", token.attrs.get("src")))
            linked = _LINKABLE.match(address) and "</a>" not in closings
            closings.append("</a>" if linked else f" ({escape(address)})" if address else "")
            yield _html(f'<a href="{escape(address)}">' if linked else "")
            if token.type == "image":
                yield from _inline(token.children) if token.children else [_html("image")]
                yield _html(closings.pop())
        elif token.type == "link_close":
            yield _html(closings.pop())
        elif token.type in ("softbreak", "hardbreak"):
            yield _html("<br>")
        elif token.type in ("s_open", "s_close"):
            yield token.copy(tag="del")
        elif token.type == "text_special":
            yield token.copy(type="text")
        else:
            yield token


def _html(content: str) -> Token:
    return Token("html_inline", "", 0, content=content)
