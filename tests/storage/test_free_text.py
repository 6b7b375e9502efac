from dataclasses import fields, is_dataclass, replace
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin, get_type_hints

import pytest

from storage import steps as s
from storage.chat import Message, Person
from storage.free_text import FREE_TEXT, rewritten
from storage.parts import Call, Opaque

STRUCTURE = {
    "Said": "refers_to room message thread account via",
    "Erased": "message files",
    "Replied": "model",
    "Proposed": "call fingerprint above schema",
    "Asked": "call",
    "Delegated": "call",
    "Waiting": "call event",
    "Woken": "call",
    "Unconfirmed": "call",
    "Decided": "route room message dropped",
    "Edit": "call",
    "Started": "call granted_by",
    "Finished": "call attachment",
    "StopAsked": "route",
    "Branched": "source",
    "Spawned": "call node child",
    "Halted": "child",
    "Returned": "child",
    "Thought": "signature",
    "Call": "id tool",
    "Line": "message",
    "SavedFile": "path media_type message",
    "MessageFile": "path",
    "Quote": "room message",
    "Preview": "pin",
    "Copy": "account room",
    "Person": "platform id",
    "Attachment": "source transcript",
    "Message": "room id thread mentions reply_to code links_to",
}
"""The strings that code follows. A new field goes either here or in `FREE_TEXT`."""


def examples(kind):
    """Values of a type that between them fill every field, with "old" wherever any string may stand."""
    origin, inner = get_origin(kind), get_args(kind)
    if is_dataclass(kind):
        hints = get_type_hints(kind)
        return [kind(**{field.name: examples(hints[field.name])[0] for field in fields(kind)})]
    if origin in (Union, UnionType):
        return [value for choice in inner if choice is not NoneType for value in examples(choice)]
    if origin is tuple:
        return [tuple(value for item in inner if item is not ... for value in examples(item))]
    if origin is Annotated:
        return examples(inner[0])
    if origin is Literal:
        return [inner[0]]
    return [{"old": ["old", 1]}] if origin is dict else [{str: "old", int: 1, float: 1.0, bool: True}[kind]]


def leaves(value):
    """Each field that holds no further record, as its class's name, its own name and its value."""
    for field in fields(value):
        held = getattr(value, field.name)
        records = [item for item in (held if isinstance(held, tuple) else [held]) if is_dataclass(item)]
        if not records:
            yield type(value).__name__, field.name, held
        for record in records:
            yield from leaves(record)


@pytest.mark.parametrize("step", examples(s.Step | Message), ids=lambda step: type(step).__name__)
def test_every_string_of_every_step_is_either_rewritten_or_declared_to_be_structure(step):
    changed = rewritten(step, lambda text: "new")
    for (owner, name, old), (_, _, new) in zip(leaves(step), leaves(changed), strict=True):
        if name in STRUCTURE.get(owner, "").split() or "'old'" not in repr(old):
            assert new == old, f"{owner}.{name} is structure"
        else:
            assert "'old'" not in repr(new).replace("{'old':", ""), (
                f"list {owner}.{name} in FREE_TEXT, or in this file's STRUCTURE"
            )
    if not isinstance(step, Message):
        assert s.CODEC.validate_json(s.CODEC.dump_json(changed)) == changed


def test_the_list_names_only_fields_that_exist():
    for kind, names in FREE_TEXT.items():
        assert set(names) <= {field.name for field in fields(kind)}


def test_arguments_keep_their_keys_and_a_providers_block_keeps_its_own_structure():
    search = {"type": "search", "tool_use_id": "search", "input": {"search": "search"}}
    step = s.Replied((Call("search", "search", {"search": ["search", 2]}), Opaque(search)), "tools")
    assert rewritten(step, str.upper).blocks == (
        Call("search", "search", {"search": ["SEARCH", 2]}),
        Opaque(search | {"input": {"search": "SEARCH"}}),
    )


def test_a_person_can_be_replaced_wherever_a_step_names_them():
    ann, nobody = Person("slack", "U1", "Ann"), Person("slack", "deleted", "Someone")
    step = s.Briefed(5, 1, (ann, replace(ann, id="U2")))
    changed = rewritten(step, str, lambda person: nobody if person.id == "U1" else person)
    assert changed.speakers == (nobody, step.speakers[1])
