"""The modal that asks why a proposal is rejected."""

import json

from adapters.slack.drawing import modal, plain
from storage.chat import Json

NAME = "reason"


def ask(click: Json) -> Json:
    """Make the modal. It carries the click, so that submitting it works after a restart too."""
    reason = {"type": "plain_text_input", "multiline": True, "max_length": 3000}
    option = {
        "text": plain("Remember this"),
        "description": plain("The agent keeps your reason in mind in later tasks."),
        "value": "yes",
    }
    fields = [
        _field("reason", "What should happen instead?", reason),
        _field("remember", "Next time", {"type": "checkboxes", "options": [option]}),
    ]
    buttons = {"submit": plain("Reject"), "close": plain("Cancel")}
    return modal("Reject", fields) | buttons | {"callback_id": NAME, "private_metadata": json.dumps(click)}


def submitted(view: Json) -> Json:
    """The click that opened the modal, with what was filled in."""
    fields = {name: block.get(name, {}) for name, block in view["state"]["values"].items()}
    reason = (fields.get("reason", {}).get("value") or "").strip()
    remember = bool(reason and fields.get("remember", {}).get("selected_options"))
    click: Json = json.loads(view["private_metadata"])
    return click | {"form": {"reason": reason, "remember": remember}}


def _field(name: str, label: str, element: Json) -> Json:
    shape = {"type": "input", "block_id": name, "optional": True}
    return shape | {"label": plain(label), "element": element | {"action_id": name}}
