"""Block Kit as Slack checks it and as a person sees it."""

import html
import json
import re


class Refusal(Exception):
    """Becomes `{"ok": false, "error": code}`."""

    def __init__(self, code, **details):
        super().__init__(code, details)
        self.code, self.details = code, details


INLINE = {"text", "link", "user", "channel", "usergroup", "broadcast", "emoji"}
TEXT = {"plain_text", "mrkdwn"}
EVERYWHERE = {"actions", "context", "divider", "header", "rich_text", "section"}
SURFACES = {
    "message": (50, EVERYWHERE | {"plan", "table", "task_card"}),
    "modal": (100, EVERYWHERE | {"input"}),
    "home": (100, EVERYWHERE),
}


def string(most, least=1):
    return lambda value: isinstance(value, str) and least <= len(value) <= most


def one_of(*choices):
    return lambda value: value in choices


def node(types, most=None):
    return lambda value: _valid(value, types) and (most is None or len(value["text"]) <= most)


def several(check, most=10_000, least=1):
    return lambda value: isinstance(value, list) and least <= len(value) <= most and all(map(check, value))


def flag(value):
    return isinstance(value, bool)


def style(value):
    return set(value) <= {"bold", "italic", "strike", "code"} and all(map(flag, value.values()))


def column(value):
    return set(value) <= {"align", "is_wrapped"} and value.get("align", "left") in {"left", "center", "right"}


def option(value):
    labels = [value["text"], value.get("description", value["text"])]
    known = set(value) <= {"text", "value", "description"}
    return known and string(150)(value["value"]) and all(map(node(TEXT, 75), labels))


ID, BORDER, PLAIN = string(255), one_of(0, 1), {"plain_text"}
RICH = {"rich_text_section", "rich_text_list", "rich_text_quote", "rich_text_preformatted"}
# Each type's required fields, then its optional ones. Any other field is an error.
SHAPES = {
    "plain_text": ({"text": string(3000)}, {"emoji": flag}),
    "mrkdwn": ({"text": string(3000)}, {"verbatim": flag}),
    "raw_text": ({"text": string(10_000)}, {}),
    "text": ({"text": string(12_000)}, {"style": style}),
    "link": ({"url": string(3000)}, {"text": string(12_000), "style": style}),
    "user": ({"user_id": ID}, {"style": style}),
    "channel": ({"channel_id": ID}, {"style": style}),
    "usergroup": ({"usergroup_id": ID}, {"style": style}),
    "broadcast": ({"range": one_of("here", "channel", "everyone")}, {}),
    "emoji": ({"name": ID}, {}),
    "rich_text_section": ({"elements": several(node(INLINE))}, {}),
    "rich_text_quote": ({"elements": several(node(INLINE))}, {"border": BORDER}),
    "rich_text_preformatted": (
        {"elements": several(node({"text", "link"}))},
        {"border": BORDER, "language": ID},
    ),
    "rich_text_list": (
        {"style": one_of("bullet", "ordered"), "elements": several(node({"rich_text_section"}))},
        {"indent": one_of(*range(9)), "offset": lambda value: value >= 0, "border": BORDER},
    ),
    "button": (
        {"text": node(PLAIN, 75), "action_id": ID},
        {"value": string(2000), "style": one_of("primary", "danger")},
    ),
    "plain_text_input": (
        {"action_id": ID},
        {"multiline": flag, "max_length": lambda value: 0 < value <= 3000, "placeholder": node(PLAIN, 150)}
        | {"initial_value": string(3000)},
    ),
    "checkboxes": (
        {"action_id": ID, "options": several(option, 10)},
        {"initial_options": several(option, 10)},
    ),
    "static_select": (
        {"action_id": ID, "options": several(option, 100)},
        {"placeholder": node(PLAIN, 150), "initial_option": option},
    ),
    "rich_text": ({"elements": several(node(RICH))}, {"block_id": ID}),
    "divider": ({}, {"block_id": ID}),
    "header": ({"text": node(PLAIN, 150)}, {"block_id": ID}),
    "section": ({"text": node(TEXT)}, {"fields": several(node(TEXT, 2000), 10), "block_id": ID}),
    "context": ({"elements": several(node(TEXT), 10)}, {"block_id": ID}),
    "actions": ({"elements": several(node({"button", "static_select"}), 25)}, {"block_id": ID}),
    "input": (
        {"label": node(PLAIN, 2000), "element": node({"plain_text_input", "checkboxes", "static_select"})},
        {"optional": flag, "hint": node(PLAIN, 2000), "block_id": ID},
    ),
    "table": (
        {"rows": several(several(node({"raw_text", "rich_text"}), 20), 100)},
        {"column_settings": several(column, 20), "block_id": ID},
    ),
    "task_card": (
        {"task_id": ID, "title": string(256), "status": one_of("in_progress", "complete", "error")},
        {"details": node({"rich_text"}), "output": node({"rich_text"}), "block_id": ID},
    ),
    "plan": ({"title": string(256), "tasks": several(node({"task_card"}), 50)}, {"block_id": ID}),
}


def _need(condition, problem):
    if not condition:
        raise Refusal("invalid_blocks", response_metadata={"messages": [problem]})


def _valid(value, types):
    _need(isinstance(value, dict) and value.get("type") in types, f"expected one of {types}: {value}")
    required, optional = SHAPES[value["type"]]
    _need(required.keys() <= value.keys(), f"missing field: {value}")
    for name, field in value.items():
        check = required.get(name) or optional.get(name)
        _need(name == "type" or (check and check(field)), f"bad {value['type']}.{name}: {field!r}")
    return True


def walk(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from walk(item)


def of_type(blocks, *types):
    return [item for item in walk(blocks) if item.get("type") in types]


def check_blocks(blocks, surface="message"):
    most, types = SURFACES[surface]
    _need(several(node(types), most)(blocks), f"a {surface} holds 1 to {most} blocks")
    groups = [[block["block_id"] for block in blocks if "block_id" in block]]
    groups += [[item["action_id"] for item in row["elements"]] for row in of_type(blocks, "actions")]
    _need(all(len(ids) == len(set(ids)) for ids in groups), "an id is used twice")
    tables = of_type(blocks, "table")
    _need(len(tables) <= 1, "only one table is allowed")
    _need(len(visible(tables)) <= 10_000, "the table is too long")
    if surface == "message" and len(visible(blocks)) > 13_200:
        raise Refusal("msg_blocks_too_long")


def check_view(view, surface):
    labels = [view[name] for name in ("title", "submit", "close") if name in view]
    if view.get("type") != surface or len(view.get("private_metadata", "")) > 3000:
        raise Refusal("invalid_arguments")
    if surface == "modal" and ("title" not in view or not all(map(node(PLAIN, 24), labels))):
        raise Refusal("invalid_arguments")
    if of_type(view["blocks"], "input") and "submit" not in view:
        raise Refusal("invalid_arguments")
    if len(json.dumps(view)) > 250_000:
        raise Refusal("view_too_large")
    check_blocks(view["blocks"], surface)


def from_mrkdwn(text, name=str):
    text = re.sub(r"<@(\w+)>", lambda match: f"@{name(match[1])}", text)
    return html.unescape(re.sub(r"<(?:[^<>|]*\|)?([^<>]*)>", r"\1", text))


def visible(value, name=str):
    """The text on the screen, leaving out buttons. `name` gives a user's display name."""
    if isinstance(value, list):
        return "\n".join(filter(None, (visible(item, name) for item in value)))
    match value["type"]:
        case "mrkdwn":
            return from_mrkdwn(value["text"], name)
        case "plain_text" | "raw_text" | "text" | "link":
            return value.get("text") or value["url"]
        case "user":
            return f"@{name(value['user_id'])}"
        case "rich_text_section" | "rich_text_quote" | "rich_text_preformatted":
            return "".join(visible(item, name) for item in value["elements"])
        case "table":
            return "\n".join(" ".join(row) for row in cells(value))
        case "plan" | "task_card":
            return value["title"] + "\n" + visible(value.get("tasks") or value.get("details") or [], name)
        case "actions":
            return ""
    parts = [value[field] for field in ("text", "label", "fields", "elements", "hint") if field in value]
    return visible(parts, name)


def cells(table):
    return [[visible(cell).strip() for cell in row] for row in table["rows"]]


def pings(message):
    """The user ids that a message notifies, with "room" for a broadcast or a group."""
    blocks = message.get("blocks", [])
    marked_up = of_type(blocks, "mrkdwn")
    parsed = "\n".join([message.get("text", ""), *(item["text"] for item in marked_up)])
    guessed = [item["text"] for item in marked_up if not item.get("verbatim")]
    if message.get("link_names") or message.get("parse") == "full":
        guessed.append(message.get("text", ""))
    found = {*re.findall(r"<@(\w+)", parsed), *(item["user_id"] for item in of_type(blocks, "user"))}
    if (
        re.search(r"<!(here|channel|everyone|group|subteam)", parsed)
        or re.search(r"@(here|channel|everyone)", "\n".join(guessed))
        or of_type(blocks, "broadcast", "usergroup")
    ):
        found.add("room")
    return found
