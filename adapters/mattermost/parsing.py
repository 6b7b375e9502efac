"""What a post says, and whom it names."""

import re
from collections.abc import Iterator, Mapping

from adapters.markdown import PARSER
from adapters.mattermost.defusing import GAP
from adapters.mattermost.escaping import CODE_SPAN
from adapters.mattermost.lists import Row
from storage.chat import Json

_MENTION = r"(?<![\w@])(?P<lead>_*)@(?P<word>[\w.-]+)(?![\w@])"
_ADDRESS = r"https?://[^\s<]+"
_CODE = rf"{CODE_SPAN}|^~~~.*?^~~~"
_IN_PROSE = re.compile(f"{_ADDRESS}|{_MENTION}")
_IN_SOURCE = re.compile(f"{_CODE}|{_ADDRESS}|{_MENTION}", re.DOTALL | re.MULTILINE)
_MARKUP = re.compile(r"[`~>*_\\&<\[|\t]|    ")
_USERNAME = re.compile("[a-z0-9][a-z0-9._-]{0,63}")

_BLOCKS = ("mm_blocks", "blocks", "cards")
"""The props that hold Mattermost Blocks, Block Kit and Adaptive Cards."""
_DEEPEST = 40
_CONTROLS = ("actions", "ActionSet", "button", "input", "static_select")
_PARTS = (
    *("header", "title", "text", "value", "alt_text", "altText", "image_url", "url"),
    *("body", "content", "columns", "items", "fields", "elements", "facts", "inlines", "rows", "cells"),
)
"""Where the three formats keep what they show, in reading order. The server does not keep keys in order."""


def content(row: Row) -> str:
    """The message with its blocks and attachments, and any post that it forwards as a quote."""
    if row.type == "burn_on_read":  # It comes blank until it is opened, which starts its fuse.
        return "[a burn-on-read message, which was not opened]"
    parts = [_written(row)]
    for embed in row.extras("embeds"):
        preview = embed.get("data") or {}
        if embed.get("type") == "permalink" and preview.get("post"):
            forwarded = Row.model_validate(preview["post"])
            # The preview is made with the bot's access, which may be wider than the sender's.
            if preview.get("channel_type") == "O" or forwarded.channel_id == row.channel_id:
                parts.append("\n".join(f"> {line}" for line in _written(forwarded).splitlines()))
    return "\n\n".join(filter(None, parts))


def _written(row: Row) -> str:
    attachments = row.prop("attachments")
    parts = [row.message, *("\n".join(_block_text(row.prop(name))) for name in _BLOCKS)]
    if isinstance(attachments, list):
        parts += [_attachment_text(each) for each in attachments if isinstance(each, dict)]
    return "\n\n".join(filter(None, parts))


def _block_text(node: object, depth: int = 0) -> Iterator[str]:
    """The text of a post's blocks. Whatever has an unknown shape is passed over."""
    if depth > _DEEPEST:
        return
    match node:
        case str() if node.strip():
            yield node
        case list():
            for item in node:
                yield from _block_text(item, depth + 1)
        case {"title": str(title), "value": str() | int() | float() as value}:
            yield f"{title}: {value}"
        case dict() if node.get("type") not in _CONTROLS:
            for part in _PARTS:
                yield from _block_text(node.get(part), depth + 1)


def _attachment_text(attachment: Json) -> str:
    lines = [attachment.get(name) for name in ("pretext", "author_name", "title", "title_link", "text")]
    fields = [field for field in attachment.get("fields") or [] if isinstance(field, dict)]
    lines += [f"{field.get('title', '')}: {field.get('value', '')}" for field in fields]
    lines += [attachment.get("image_url"), attachment.get("footer")]
    return "\n".join(str(line) for line in lines if line) or str(attachment.get("fallback") or "")


def named(text: str) -> list[str]:
    """The word after each @, in order, outside code and quotes."""
    if "@" not in text:
        return []
    words = (match["word"] for prose in _prose(text) for match in _IN_PROSE.finditer(prose))
    return list(dict.fromkeys(word.lower() for word in words if word))


def _prose(text: str) -> Iterator[str]:
    if not _MARKUP.search(text):  # Most messages, and parsing is most of what reading one costs.
        yield text
        return
    quotes = 0
    for token in PARSER.parse(text):
        quotes += token.nesting if token.tag == "blockquote" else 0
        if token.children and not quotes:
            yield "".join(child.content if child.type == "text" else " " for child in token.children)


def usernames(word: str) -> list[str]:
    """Whom a word may name, best first: the server peels punctuation off its end until a user fits."""
    peeled = (word[:end] for end in range(min(len(word), 64), len(word.rstrip(".-_")) - 1, -1))
    return [name for name in peeled if _USERNAME.fullmatch(name) and name not in ("all", "channel", "here")]


def readable(text: str, names: Mapping[str, str]) -> str:
    """The text with each username in `names` replaced, except in code and addresses."""

    def rename(match: re.Match[str]) -> str:
        word = match["word"] or ""
        username = next((name for name in usernames(word.lower()) if name in names), None)
        return f"{match['lead']}@{names[username]}{word[len(username) :]}" if username else match[0]

    return _IN_SOURCE.sub(rename, text).replace(GAP, "")


def links_to(text: str) -> tuple[str, ...]:
    """The ids of the posts that a text links to. Forwarding a post writes such a link."""
    return tuple(re.findall(r"/pl/([a-z0-9]{26})\b", text))


def says_nothing(text: str) -> bool:
    """Whether a text holds no more than mentions."""
    return not re.sub(_MENTION, "", text).strip()
