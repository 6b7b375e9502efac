"""The dialogs behind a card: a reason for rejecting it, an edit of one call, and a pick among several."""

from collections.abc import Sequence

from adapters.mattermost.escaping import plain
from adapters.posts import Field, ShownCall
from storage.chat import Json

REASON: Json = {
    "title": "Reject this?",
    "submit_label": "Reject",
    "elements": [
        {
            "name": "reason",
            "display_name": "Reason",
            "type": "textarea",
            "optional": True,
            "max_length": 3000,
            "help_text": "The agent reads this and goes on from there.",
        },
        {
            "name": "remember",
            "display_name": "Remember this",
            "type": "bool",
            "optional": True,
            "placeholder": "Keep the reason in mind in later tasks",
        },
    ],
}


def edit(call: ShownCall) -> Json:
    about = f"{plain(call.label)}. Saving brings a new card, and runs nothing yet."
    elements = list(map(_argument, call.fields))
    return {"title": "Edit", "introduction_text": about, "submit_label": "Save", "elements": elements}


def pick(calls: Sequence[ShownCall]) -> Json:
    box = {"type": "bool", "optional": True, "default": "true"}
    elements = [
        box | {"name": str(it.number), "display_name": f"Call {it.number}", "placeholder": it.label}
        for it in calls
    ]
    return {"title": "Pick the calls to run", "submit_label": "Approve these", "elements": elements}


def submitted(action: str, form: Json) -> Json:
    """What a dialog's fields come to, by the control that it stands for."""
    if action == "edit":
        return {"texts": {name: "" if value is None else str(value) for name, value in form.items()}}
    if action == "approve":
        return {"calls": [int(name) for name, value in form.items() if _is_ticked(value)]}
    return {
        "reason": str(form.get("reason") or "").strip()[:3000],
        "remember": _is_ticked(form.get("remember")),
    }


def _is_ticked(value: object) -> bool:
    """Some clients send a checkbox as a string."""
    return value in (True, "true")


def _argument(field: Field) -> Json:
    """A label may have 24 bytes, so a longer name is given in full below the field."""
    label = field.name.encode()[:24].decode(errors="ignore")
    hint = field.hint if label == field.name else f"{field.name}. {field.hint}"
    element = {
        "name": field.name,
        "display_name": label,
        "default": field.value,
        "optional": not field.required,
    }
    element |= {"help_text": plain(hint)[:150], "type": "textarea" if field.is_long else "text"}
    options = [{"text": choice, "value": choice} for choice in field.choices]
    return element | {"type": "select", "options": options} if options else element
