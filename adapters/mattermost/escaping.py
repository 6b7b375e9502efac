"""Text that reads the same in Mattermost's web app and its mobile app, whose parsers differ.

The mobile app follows CommonMark. The web app knows fewer escapes, shows the backslash of any other,
and takes none inside an address. Both show a code span character for character.
"""

import re
from itertools import groupby

CODE_SPAN = r"(?<!`)(?P<ticks>`++)(?s:.+?)(?<!`)(?P=ticks)(?!`)"

_MARKUP = re.compile(
    r"""[`*\\\[\]<>~|@]
    | (?<![a-z0-9])_ | _(?![a-z0-9])             # emphasis
    | &\#?\w+;                                   # an entity
    | :(?!$|\d+[^:\w]*$) | ;-?\) | ^x-d$         # an emoji, or a link's scheme
    | www\d*\. | \$.*\$
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_OPENS_BLOCK = re.compile(r"[-+=#]|\d+[.)]$")
_ADDRESS = re.compile(r"(https?://[\w.-]+[\w./:?&=%#+~-]*[\w/=])([.,]?)", re.ASCII)
_ESCAPES = re.compile(
    rf"""(?P<address>https?://(?:\\[_&\#~*]|[^\s<>\[\]()`|\\])+)
    | \\(?P<bare>&(?!\#?\w+;)|\\(?=[a-zA-Z0-9]))
    | \\(?P<entity>["$%&',/:;<=?@^]|\\(?=_))
    | \\. | {CODE_SPAN}""",
    re.VERBOSE,
)
_ENTITIES = {"&": "&amp;", "<": "&lt;"}


def plain(text: str) -> str:
    """Plain text as one line of Markdown. Each word that an app might draw otherwise is set as code."""
    words = text.replace("\0", "\ufffd").split()
    formula = text.count("$") > 1

    def is_code(numbered: tuple[int, str]) -> bool:
        number, word = numbered
        risky = _MARKUP.search(word) or (formula and "$" in word) or (not number and _OPENS_BLOCK.match(word))
        return bool(risky) and not _ADDRESS.fullmatch(word)

    parts = []
    for code, run in groupby(enumerate(words), is_code):
        joined = " ".join(word for _, word in run)
        parts.append(_span(joined) if code else _ADDRESS.sub(r"<\1>\2", joined))
    return " ".join(parts)


def respelt(line: str) -> str:
    """A line of CommonMark, with each escape that the web app lacks written in a way that both apps know."""

    def respell(match: re.Match[str]) -> str:
        if match["address"]:
            return match["address"].replace("\\", "")
        if character := match["entity"]:
            return _ENTITIES.get(character, f"&#{ord(character)};")
        return match["bare"] or match[0]

    return _ESCAPES.sub(respell, line)


def _span(text: str) -> str:
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"
