"""Markdown as `rich_text` and `table` blocks.

Slack parses nothing inside these, so every character shows as written and none can ping. Its own
`markdown` block does parse mentions, and has no way to escape them inside code.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from markdown_it.token import Token

from adapters.markdown import PARSER
from storage.chat import Json

MOST_ROWS, MOST_COLUMNS, DEEPEST_INDENT = 100, 20, 8
_STYLES = {"strong": "bold", "em": "italic", "s": "strike"}
_SAFE_LINK = re.compile(r"(https?://|mailto:)\S{1,2900}", re.IGNORECASE)
_BARE_LINK = re.compile(r"(https?://(?:[^\s<>()]|\([^\s<>()]*\))+(?<![.,;:!?'\"]))")


def span(text: str, *styles: str, url: str = "") -> Json:
    element: Json = {"type": "link", "url": url} if url else {"type": "text"}
    return element | {"text": text} | ({"style": dict.fromkeys(sorted(styles), True)} if styles else {})


def section(spans: list[Json]) -> Json:
    # Slack refuses anything empty, such as a table's blank cell.
    return {"type": "rich_text_section", "elements": spans or [span(" ")]}


def rich_text(*elements: Json) -> Json:
    return {"type": "rich_text", "elements": list(elements)}


def to_blocks(markdown: str, *, one_block: bool = False) -> list[Json]:
    """Draw Markdown as blocks. With `one_block`, as for a modal, tables and rules become text."""
    canvas = _Canvas(markdown, one_block)
    tokens = iter(PARSER.parse(markdown))
    for token in tokens:
        canvas.draw(token, tokens)
    return canvas.blocks


@dataclass(slots=True)
class _List:
    style: str
    offset: int
    """How many items come before the next one."""


class _Canvas:
    """Collects rich text, which does not nest: an inner list is a further one with a deeper indent."""

    def __init__(self, markdown: str, one_block: bool) -> None:
        self.blocks: list[Json] = []
        self._markdown, self._one_block = markdown, one_block
        self._lists: list[_List] = []
        self._quotes = 0
        self._bullet_due = self._under_heading = False

    def draw(self, token: Token, rest: Iterator[Token]) -> None:
        match token.type:
            case "paragraph_open":
                self._paragraph(_spans(next(rest)))
            case "heading_open":
                self._paragraph(_spans(next(rest), "bold"))
                self._under_heading = True
            case "fence" | "code_block":
                self._code(token.content.removesuffix("\n"), token.info)
            case "table_open":
                self._table(token, rest)
            case "hr" if self._one_block:
                self._paragraph([span("───")])
            case "hr":
                self._bullet([])
                self.blocks.append({"type": "divider"})
            case "blockquote_open" | "blockquote_close":
                self._quotes += token.nesting
            case "bullet_list_open" | "ordered_list_open":
                self._bullet([])
                style = token.type.partition("_")[0]
                self._lists.append(_List(style, max(0, int(token.attrs.get("start", 1)) - 1)))
            case "bullet_list_close" | "ordered_list_close":
                self._lists.pop()
            case "list_item_open":
                self._bullet_due = True
            case "list_item_close":
                self._bullet([])

    @property
    def _last(self) -> Json:
        return self.blocks[-1].get("elements", [{}])[-1] if self.blocks else {}

    def _add(self, element: Json) -> None:
        if self._last:
            self.blocks[-1]["elements"].append(element)
        else:
            self.blocks.append(rich_text(element))

    def _paragraph(self, spans: list[Json]) -> None:
        kind = "rich_text_quote" if self._quotes else "rich_text_section"
        spacing, self._under_heading = "\n" if self._under_heading else "\n\n", False
        if self._bullet_due or not spans:
            self._bullet(spans)
        elif self._lists and self._last.get("indent") == len(self._lists) - 1:
            self._last["elements"][-1]["elements"] += [span("\n"), *spans]
        elif self._last.get("type") == kind:
            self._last["elements"] += [span(spacing), *spans]
        else:
            # Slack leaves no space under a list or a quote.
            cramped = self._last.get("type") in {"rich_text_list", "rich_text_quote"}
            gap = [span("\n")] if cramped and not (self._lists or self._quotes) else []
            self._add({"type": kind, "elements": [*gap, *spans]})

    def _bullet(self, spans: list[Json]) -> None:
        if not self._bullet_due:
            return
        self._bullet_due = False
        current, indent = self._lists[-1], min(len(self._lists) - 1, DEEPEST_INDENT)
        shape = {"style": current.style, "indent": indent, "border": min(self._quotes, 1)}
        last = self._last
        if shape.items() <= last.items() and last["offset"] + len(last["elements"]) == current.offset:
            last["elements"].append(section(spans))
        else:
            items = {"type": "rich_text_list", "offset": current.offset, "elements": [section(spans)]}
            self._add(items | shape)
        current.offset += 1

    def _code(self, code: str, info: str = "") -> None:
        self._bullet([])
        if not re.fullmatch(r"[\w+#.-]{0,20}", info := info.strip()):
            code = f"{info}\n{code}".rstrip("\n")  # More than a language's name, so it is worth showing.
        element = {"type": "rich_text_preformatted", "elements": [span(code or " ")]}
        language = {"language": info.lower()} if re.fullmatch(r"[A-Za-z0-9]{1,20}", info) else {}
        self._add(element | language | {"border": min(self._quotes, 1)})

    def _table(self, opening: Token, rest: Iterator[Token]) -> None:
        rows: list[list[Json]] = []
        columns = []
        while (token := next(rest)).type != "table_close":
            if token.type == "tr_open":
                rows.append([])
            elif token.type == "th_open":
                align = str(token.attrs.get("style", "left")).removeprefix("text-align:")
                columns.append({"align": align, "is_wrapped": True})
            elif token.type == "inline":
                spans = _spans(token, "bold") if len(rows) == 1 else _spans(token)
                rows[-1].append(rich_text(section(spans)))
        lines = re.split(r"\r\n?|\n", self._markdown)[slice(*opening.map or [0])]
        # Markdown drops the cells that a row has too many of, as when code in it holds a `|`.
        widest = max(len(re.findall(r"(?<!\\)\|", line.strip(" \t>").strip("|"))) + 1 for line in lines)
        if self._one_block or widest > len(columns) or len(columns) > MOST_COLUMNS:
            self._code("\n".join(lines))
            return
        self._bullet([])
        head, *body = rows
        for start in range(0, len(body) or 1, MOST_ROWS - 1):
            part = [head, *body[start : start + MOST_ROWS - 1]]
            self.blocks.append({"type": "table", "column_settings": columns, "rows": part})


def _spans(inline: Token, *styles: str, url: str = "") -> list[Json]:
    spans: list[Json] = []
    active, tokens = list(styles), iter(inline.children or [])
    for token in tokens:
        if token.tag in _STYLES:
            (active.append if token.nesting > 0 else active.remove)(_STYLES[token.tag])
        elif token.type == "link_open":
            spans += _link(str(token.attrs["href"]), _label(tokens), active)
        elif token.type == "image":
            spans += _link(url or str(token.attrs["src"]), token.children or [], active)
        elif token.type == "code_inline":
            spans.append(span(token.content, *active, "code", url=url))
        elif token.type in {"softbreak", "hardbreak"}:
            spans.append(span("\n"))
        else:
            # Slack does not link an address in rich text by itself.
            for part in filter(None, _BARE_LINK.split(token.content)):
                spans.append(span(part, *active, url=url or (part if _SAFE_LINK.fullmatch(part) else "")))
    return spans


def _label(tokens: Iterator[Token]) -> list[Token]:
    """The tokens up to the end of the link that was just opened."""
    label, depth = [], 1
    for token in tokens:
        if not (depth := depth + token.nesting):
            break
        label.append(token)
    return label


def _link(url: str, label: list[Token], styles: Sequence[str]) -> list[Json]:
    inline = Token("inline", "", 0, children=label)
    if _SAFE_LINK.fullmatch(url):
        return _spans(inline, *styles, url=url) or [span(url, *styles, url=url)]
    return _spans(inline, *styles) + ([span(f" ({url})", *styles)] if url else [])
