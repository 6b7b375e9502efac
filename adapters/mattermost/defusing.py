"""Markdown that pings nobody, loads no image and links only to the web and to mail.

Mattermost draws Markdown itself, so the text is changed as little as possible: mostly by a
zero-width space, and not inside code. The server, which finds mentions, and the client, which
draws, have different parsers, so only what both would take for code is left alone.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.token import Token

from adapters.markdown import PARSER, for_threads
from adapters.mattermost.escaping import CODE_SPAN, respelt

GAP = "\u200b"

_SERVER = MarkdownIt("commonmark", {"html": False}).disable(["heading", "lheading", "hr", "autolink"])
for_threads(_SERVER)
_SAFE = r"(?:https?://|mailto:)"
_HAZARDS = re.compile(
    rf"""(?:
      (?<![a-z0-9])@(?=[^\s`]) | &(?:\#0*64|\#x0*40|commat);  # a mention, however it is spelt
    | !(?=\[)                                                 # an image
    | \](?=[(:](?![ ]*<?{_SAFE}))                             # a link, or its definition, to anywhere else
    | <(?=[a-z][a-z0-9+.-]+:)(?!{_SAFE}) | \bftp:(?=//) | \btel:(?=[^\s`])
    )(?!{GAP})""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_IMAGE = re.compile(r"(?<![!\\\]])!\[(?:(?=[^\[\]\n]+\][(\[])|(?P<unnamed>(?=\][(\[])))")
_ADDRESS = re.compile(r"https?://[^\s<>\[\]()`|]+")
# The server reads an address up to the next space, and so can miss the backtick that opens code.
_INLINE = re.compile(rf"\\.|(?P<code>{CODE_SPAN})|(?P<address>(?:://|(?i:www)\d*\.)[^\s`]*+`?)")


@lru_cache(maxsize=32)
def defuse(markdown: str) -> str:
    """Make Markdown harmless. It is cached, so that a repaint parses only the piece that changed."""
    markdown = re.sub(r"\r\n?", "\n", markdown).replace("\0", "\ufffd")
    if "\\" in markdown:
        markdown = _outside(_code_lines(PARSER, markdown), markdown, respelt)
    if not _HAZARDS.search(markdown):
        return markdown
    blocks = _code_lines(PARSER, markdown) & _code_lines(_SERVER, markdown)
    # Where it is unclear what is code, safety comes before leaving it as written.
    for treat in (_around_spans, _prose):
        if _is_harmless(text := _outside(blocks, markdown, treat)):
            return text
    return _prose(markdown)


def longest(markdown: str) -> int:
    """A length that the text cannot pass once defused, found without parsing it."""
    return len(markdown) + 5 * (len(_HAZARDS.findall(markdown)) + markdown.count("\\"))


def label(text: str) -> str:
    """Plain text, for a footer or a button: some clients look for links there, and others show escapes."""
    line = " ".join(text.replace("\0", "\ufffd").split())
    return _HAZARDS.sub(rf"\g<0>{GAP}", line.replace("](", f"]{GAP}("))


def _outside(blocks: set[int], markdown: str, treat: Callable[[str], str]) -> str:
    lines = enumerate(markdown.split("\n"))
    return "\n".join(line if number in blocks else treat(line) for number, line in lines)


def _prose(text: str) -> str:
    text = _IMAGE.sub(lambda image: "[" if image["unnamed"] is None else "[image", text)
    # A gap would break an address such as example.org/@ann.
    text = _ADDRESS.sub(lambda address: re.sub(r"(?<=[/=])@(?=\w)", "%40", address[0]), text)
    return _HAZARDS.sub(rf"\g<0>{GAP}", text)


def _around_spans(line: str) -> str:
    parts, done = [], 0
    for span in _INLINE.finditer(line):
        if span["code"]:
            parts += [_prose(line[done : span.start()]), span[0]]
            done = span.end()
    return "".join([*parts, _prose(line[done:])])


def _code_lines(parser: MarkdownIt, markdown: str) -> set[int]:
    tokens: list[Token] = []
    parser.block.parse(markdown, parser, {}, tokens)
    blocks = (token.map for token in tokens if token.type in ("fence", "code_block"))
    return {number for block in blocks if block for number in range(*block)}


def _is_harmless(markdown: str) -> bool:
    """Whether each hazard that is left lies in code, for both parsers."""
    left = len(_HAZARDS.findall(markdown))
    in_code = (len(_HAZARDS.findall("\n".join(_code(parser, markdown)))) for parser in (PARSER, _SERVER))
    return not left or all(count == left for count in in_code)


def _code(parser: MarkdownIt, markdown: str) -> Iterator[str]:
    for token in parser.parse(markdown):
        if token.type in ("fence", "code_block"):
            yield from (token.info, token.content)
        elif not any((part["address"] or "").endswith("`") for part in _INLINE.finditer(token.content)):
            yield from (child.content for child in token.children or [] if child.type == "code_inline")
