"""A message's whole content as one text in Slack's own markup, and that markup made readable."""

import html
import re
from collections.abc import Mapping

from storage.chat import Json

MALFORMED = (AttributeError, KeyError, TypeError, ValueError)
"""What reading JSON of an unexpected shape raises."""
_TAG = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_CODE_OR_QUOTE = re.compile(
    r"```.*?```|`[^`\n]*`|^(?:&gt;|>){3}.*|^(?:&gt;|>)[^\n]*", re.DOTALL | re.MULTILINE
)
_WORD = re.compile(r"[^\W_]+")
_MARKS = {"code": "`", "strike": "~", "italic": "_", "bold": "*"}
_PARTS = ("title", "text", "fields", "elements", "tasks", "details", "output", "description", "alt_text")


def escape(text: str) -> str:
    return html.escape(text, quote=False)


def link_tag(url: str, label: str) -> str:
    return f"<{escape(url).replace('|', '%7C')}|{escape(label)}>"


def body(message: Json) -> str:
    """What its author wrote. `text` mostly repeats the blocks, but either can say more than the other."""
    text = message.get("text") or ""
    try:
        drawn = markup(message.get("blocks") or [])
    except MALFORMED:  # Slack adds kinds of block without notice.
        drawn = ""
    in_text, in_blocks = set(_WORD.findall(text)), set(_WORD.findall(drawn))
    if drawn and in_text <= in_blocks:
        return drawn
    return text if in_blocks <= in_text else f"{text}\n{drawn}"


def enclosures(message: Json) -> list[str]:
    """Forwards, previews and apps' attachments, each as a quote."""
    quotes = []
    for item in message.get("attachments") or []:
        fields = [f"{field.get('title')}: {field.get('value')}" for field in item.get("fields", [])]
        shared = [entry["message"] for entry in item.get("message_blocks", [])]
        blocks = [block for source in (item, *shared) for block in source.get("blocks", [])]
        parts = [
            *(item.get(name) for name in ("pretext", "author_name", "title", "title_link")),
            body({"text": item.get("text"), "blocks": blocks}),
            *fields,
        ]
        if text := "\n".join(filter(None, parts)) or item.get("fallback"):
            quotes.append(_quoted("\n".join(filter(None, [text, item.get("footer")]))))
    return quotes


def links_to(room: str, message: Json) -> tuple[str, ...]:
    """The ids of the messages in this room that it links to or forwards."""
    addresses = [body(message), *(str(item.get("from_url")) for item in message.get("attachments") or [])]
    found = re.findall(rf"/archives/{re.escape(room)}/p(\d{{10}})(\d{{6}})\b", " ".join(addresses))
    return tuple(map(".".join, found))


def spoken(vtt: str) -> str:
    """The words in a WebVTT transcript."""
    cues = re.findall(r"-->.*\n((?:.+\n?)*)", vtt.replace("\r\n", "\n"))
    lines = (line.removeprefix("- ") for cue in cues for line in cue.splitlines())
    return html.unescape(re.sub(r"<[^<>]*>", "", " ".join(lines)))


def mentions(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(re.findall(r"<@(\w+)[|>]", _CODE_OR_QUOTE.sub(" ", text))))


def unnamed(text: str) -> set[str]:
    """The people (`@U…`) and channels (`#C…`) whose names `readable` needs."""
    return {tag for tag, label in _TAG.findall(text) if tag[:1] == "@" or (tag[:1] == "#" and not label)}


def readable(text: str, names: Mapping[str, str]) -> str:
    def spelled(match: re.Match[str]) -> str:
        tag, label = match[1], match[2]
        if tag[:1] in {"@", "#"}:
            return tag[0] + (escape(names.get(tag, "")) or label or tag[1:])
        if tag[:1] == "!":
            return label or f"@{tag[1:].replace('subteam^', '')}"
        if label and label not in {tag, re.sub(r"^\w+:(//)?", "", tag)}:
            return f"[{label}]({tag})"
        return label or tag

    return _TAG.sub(spelled, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def markup(node: Json | list[Json] | str) -> str:
    """Any part of Block Kit as mrkdwn."""
    if isinstance(node, str):
        return escape(node)
    if isinstance(node, list):
        return "\n".join(filter(None, (markup(item).strip("\n") for item in node)))
    match node.get("type"):
        case "mrkdwn":
            return str(node["text"])
        case "rich_text_section":
            return _inline(node)
        case "rich_text_quote":
            return _quoted(_inline(node))
        case "rich_text_preformatted":
            return f"```\n{_inline(node)}\n```"
        case "rich_text_list":
            indent, ordered = "    " * node.get("indent", 0), node.get("style") == "ordered"
            numbered = enumerate(node["elements"], node.get("offset", 0) + 1)
            items = "\n".join(f"{indent}{f'{n}.' if ordered else '-'} {_inline(it)}" for n, it in numbered)
            return _quoted(items) if node.get("border") else items
        case "table" | "data_table":
            return "\n".join(" | ".join(markup(cell or "") for cell in row) for row in node["rows"])
        case "actions":
            return ""
    return markup([node[name] for name in _PARTS if node.get(name)])


def _inline(parent: Json) -> str:
    return "".join(map(_span, parent["elements"]))


def _span(node: Json) -> str:
    text = escape(node.get("text") or "")
    match node["type"]:
        case "user":
            text = f"<@{node['user_id']}>"
        case "channel":
            text = f"<#{node['channel_id']}>"
        case "usergroup":
            text = f"<!subteam^{node['usergroup_id']}>"
        case "broadcast":
            text = f"<!{node['range']}>"
        case "emoji":
            text = f":{node['name']}:"
        case "date":
            text = escape(node.get("fallback", ""))
        case _ if "url" in node:
            text = link_tag(node["url"], node.get("text") or "")
    for style, mark in _MARKS.items():
        if node.get("style", {}).get(style) and (core := text.strip()):
            text = text.replace(core, f"{mark}{core}{mark}")
    return text


def _quoted(text: str) -> str:
    return "\n".join(f"&gt; {line}" for line in text.split("\n"))
