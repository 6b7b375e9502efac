"""The modals behind a card: a reason for rejecting it, an edit of one call, and a pick among several.

The click travels in the modal, so submitting it works after a restart too.
"""

import json
from collections.abc import Sequence

from adapters.posts import Field, ShownCall
from adapters.slack.drawing import modal, note, option, plain
from storage.chat import Json

NAME = "reason"
"""The callback id of them all."""
MOST_CHECKBOXES = 10


def reason(click: Json) -> Json:
    text = {"type": "plain_text_input", "multiline": True, "max_length": 3000}
    description = plain("The agent keeps your reason in mind in later tasks.")
    tick = {"type": "checkboxes", "options": [option("Remember this", "yes") | {"description": description}]}
    fields = [_input("reason", "What should happen instead?", text), _input("remember", "Next time", tick)]
    return _form("Reject", "Reject", fields, click)


def edit(click: Json, call: ShownCall) -> Json:
    about = note(f"{call.label}. Saving brings a new card, and runs nothing yet.")
    blocks = [about, *map(_argument, call.fields)]
    return _form("Edit", "Save", blocks, click | {"control": "edit", "call": call.number})


def pick(click: Json, calls: Sequence[ShownCall]) -> Json:
    options, blocks = [option(f"{call.number}. {call.label}", str(call.number)) for call in calls], []
    for start in range(0, len(options), MOST_CHECKBOXES):
        some = options[start : start + MOST_CHECKBOXES]
        boxes = {"type": "checkboxes", "options": some, "initial_options": some}
        blocks.append(_input(f"calls{start}", "More calls" if start else "Calls to run", boxes))
    return _form("Pick", "Approve these", blocks, click | {"control": "approve"})


def submitted(view: Json) -> Json:
    """The click that opened the modal, with what was filled in."""
    fields = {name: block.get(name, {}) for name, block in view["state"]["values"].items()}
    click: Json = json.loads(view["private_metadata"])
    if click["control"] == "edit":
        texts = {name.removeprefix("argument:"): _text(field) for name, field in fields.items()}
        return click | {"form": {"calls": [click["call"]], "texts": texts}}
    if click["control"] == "approve":
        ticked = (each for field in fields.values() for each in field.get("selected_options") or ())
        return click | {"form": {"calls": [int(each["value"]) for each in ticked]}}
    why = _text(fields.get("reason", {})).strip()
    remember = bool(why and fields.get("remember", {}).get("selected_options"))
    return click | {"form": {"reason": why, "remember": remember}}


def _text(field: Json) -> str:
    return str((field.get("selected_option") or field).get("value") or "")


def _argument(field: Field) -> Json:
    element: Json
    if field.choices:
        element = {"type": "static_select", "options": [option(it, it) for it in field.choices]}
        element |= {"initial_option": option(field.value, field.value)} if field.value else {}
    else:
        element = {"type": "plain_text_input", "multiline": field.is_long}
        element |= {"initial_value": field.value} if field.value else {}
    block = _input(f"argument:{field.name}", field.name, element) | {"optional": not field.required}
    return block | ({"hint": plain(field.hint)} if field.hint else {})


def _form(title: str, submit: str, blocks: list[Json], click: Json) -> Json:
    buttons = {"submit": plain(submit), "close": plain("Cancel")}
    return modal(title, blocks) | buttons | {"callback_id": NAME, "private_metadata": json.dumps(click)}


def _input(name: str, label: str, element: Json) -> Json:
    shape = {"type": "input", "block_id": name, "optional": True}
    return shape | {"label": plain(label), "element": element | {"action_id": name}}
