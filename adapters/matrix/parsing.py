"""What an event's content says. Anyone can put anything in it, so no field is taken on trust."""

import re
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import unquote

from bs4 import BeautifulSoup, ParserRejectedMarkup
from markdownify import MarkdownConverter

from adapters.posts import BUTTON_EMOJI
from storage.chat import Attachment, Control, Json

STAMP = "threadwork.post"
"""The content key of an agent's post: its mark, key, buttons and code. It is never encrypted."""
MESSAGE_TYPES = ["m.room.message", "m.room.encrypted", "m.sticker"]

_FILE_TYPES = ("m.file", "m.image", "m.audio", "m.video")
_CONTROLS = {emoji: control for control, emoji in BUTTON_EMOJI.items()}
_EMOJI_VARIANTS = re.compile("[\ufe0e\ufe0f\U0001f3fb-\U0001f3ff]")
_PILL = re.compile(r"(?:https://matrix\.to/#/(?:@|%40)|matrix:u/)([^/?]+)(?:\?.*)?")
_PERMALINK = re.compile(r"#/(?:room/)?[^/\s]+/((?:\$|%24)[\w%-]{1,200})")
_VOICE = "org.matrix.msc3245.voice"
_CODE_OR_QUOTE = r"```.*?```|`[^`\n]*`|^>[^\n]*"
_CODE_OR_USER = re.compile(rf"{_CODE_OR_QUOTE}|(?<![\w/])(@[\w.=/+-]+:[\w.-]*\w(?::\d+)?)", re.S | re.M)
_REPLY_QUOTE = re.compile(r"\A> (\* )?<@.*\n(>.*\n)*\n?")
_TO_MARKDOWN = MarkdownConverter(
    escape_asterisks=False,
    escape_underscores=False,
    heading_style="atx",
    bullets="-",
    table_infer_header=True,
)


def text(fields: Json, key: str) -> str:
    value = fields.get(key)
    return value if isinstance(value, str) else ""


def table(fields: Json, key: str) -> Json:
    value = fields.get(key)
    return value if isinstance(value, dict) else {}


def related(event: Json, relation: str) -> str | None:
    """The root that an event replies under, or the event that it edits or reacts to."""
    relates = table(event["content"], "m.relates_to")
    return (text(relates, "event_id") or None) if relates.get("rel_type") == relation else None


def replied_to(event: Json) -> str | None:
    relates = table(event["content"], "m.relates_to")
    target = text(table(relates, "m.in_reply_to"), "event_id")
    return target if target and not relates.get("is_falling_back") else None


def stamp(event: Json) -> Json:
    return table(event["content"], STAMP)


def from_bot(event: Json) -> bool:
    """Whether a bot wrote it. Matrix has no bot accounts, but bots write notices or stamp posts."""
    return event["content"].get("msgtype") == "m.notice" or STAMP in event["content"]


def control(event: Json) -> Control | None:
    """The button that a reaction stands for."""
    return _CONTROLS.get(_EMOJI_VARIANTS.sub("", text(table(event["content"], "m.relates_to"), "key")))


def matters(event: Json, me: str) -> bool:
    """Whether a timeline event is worth storing and reading."""
    if event["sender"] == me or "state_key" in event:
        return False
    if event["type"] == "m.reaction":
        return control(event) is not None
    progress_of_an_agent = stamp(event) and related(event, "m.replace")
    return event["type"] in (*MESSAGE_TYPES, "m.room.redaction") and not progress_of_an_agent


def edits(edit: Json, original: Json) -> bool:
    """Whether an edit is valid. The homeserver relays those that are not."""
    alike = all(edit[field] == original[field] for field in ("sender", "type"))
    editable = original["content"] and "state_key" not in original and not related(original, "m.replace")
    return bool(alike and editable and related(edit, "m.replace") == original["event_id"])


def attachments(content: Json) -> tuple[Attachment, ...]:
    file = table(content, "file")
    url = text(file, "url") or text(content, "url")
    if not url or content.get("msgtype") not in _FILE_TYPES:
        return ()
    name = text(content, "filename") or text(content, "body") or "file"
    return (Attachment(name, {"url": url, "encryption": file}, voice=_VOICE in content),)


def links_to(words: str) -> tuple[str, ...]:
    """The ids of the events that a text links to."""
    return tuple(unquote(id) for id in _PERMALINK.findall(words))


def readable(content: Json, name_of: Callable[[str], str]) -> tuple[str, tuple[str, ...]]:
    """A message's text, with people as `@Name`, and the ids that it mentions in order."""
    body, kind = text(content, "body"), content.get("msgtype")
    html = text(content, "formatted_body") if content.get("format") == "org.matrix.custom.html" else ""
    if kind in _FILE_TYPES and text(content, "filename") in ("", body):
        body = html = ""
    elif table(table(content, "m.relates_to"), "m.in_reply_to"):
        body = _REPLY_QUOTE.sub("", body)
    source, linked, quoted = body, list[str](), set[str]()
    if html:
        with suppress(ParserRejectedMarkup, RecursionError, ValueError):
            source, linked, quoted = _from_html(html, name_of)
    named = [*linked, *filter(None, _CODE_OR_USER.findall(source))]
    words = _CODE_OR_USER.sub(lambda match: f"@{name_of(match[1])}" if match[1] else match[0], source)

    if "m.mentions" in content:
        listed = table(content, "m.mentions").get("user_ids")
        meant = [user for user in listed if isinstance(user, str)] if isinstance(listed, list) else []
        named = [*(user for user in named if user in meant), *(user for user in meant if user not in quoted)]
    if named and words.startswith(address := f"@{name_of(named[0])}:"):
        # Clients add this colon themselves, and it would hide a control word.
        words = address[:-1] + words.removeprefix(address)
    if kind == "m.emote":
        words = f"/me {words}"
    if kind == "m.location":
        words = f"{words} {text(content, 'geo_uri')}"
    return words.strip(), tuple(dict.fromkeys(named))


def _from_html(html: str, name_of: Callable[[str], str]) -> tuple[str, list[str], set[str]]:
    """Turn HTML into Markdown, with the people it links to, and those linked in code or quotes."""
    page = BeautifulSoup(html, "html.parser")
    for reply in page.find_all("mx-reply"):
        reply.extract()
    linked, quoted = [], set()
    for link in page.find_all("a"):
        if pill := _PILL.fullmatch(str(link.get("href"))):
            user = f"@{unquote(pill[1])}"
            if link.find_parent(["blockquote", "code", "pre"]):
                quoted.add(user)
            else:
                linked.append(user)
            link.replace_with(f"@{name_of(user)}")
    for line_break in page.find_all("br"):
        line_break.replace_with("\n")
    return _TO_MARKDOWN.convert_soup(page), linked, quoted
