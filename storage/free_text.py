"""Rewriting the free text in a step, and never its structure. Pure.

Free text is what a person, a model or a tool wrote. Structure is what code follows: kinds, choices, ids,
keys, paths and fingerprints.
"""

from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

from storage import steps as s
from storage.chat import Attachment, Message, Person
from storage.parts import Call, Edit, Line, Opaque, Preview, Tag, Text, Thought

T = TypeVar("T")
Change = Callable[[str], str]

FREE_TEXT: dict[type, tuple[str, ...]] = {
    s.Said: ("text", "added"),
    s.Gathered: ("problems",),
    s.Prompted: ("text",),
    s.Replied: ("links",),
    s.Interrupted: ("error",),
    s.Asked: ("question",),
    s.Delegated: ("plan",),
    s.Waiting: ("what",),
    s.Unconfirmed: ("why",),
    s.Decided: ("reason",),
    s.EditFailed: ("why",),
    s.Finished: ("text", "links"),
    s.RunEnded: ("problem",),
    s.Compacted: ("summary",),
    s.Returned: ("text", "changes"),
    s.Noted: ("text",),
    Text: ("text",),
    Thought: ("text",),
    Call: ("arguments", "label"),
    Edit: ("arguments",),
    Opaque: ("data",),
    Line: ("text",),
    Preview: ("target", "facts", "diff"),
    Tag: ("text",),
    Person: ("name",),
    Attachment: ("name",),
    Message: ("text",),
}
"""A test fails until each field that can hold a string is either listed here or declared to be structure."""

_PROVIDERS_OWN = ("type", "id", "name", "role", "status", "signature")


def rewritten(step: T, change: Change, person: Callable[[Person], Person] = lambda same: same) -> T:
    """The step, or any part of one, with `change` applied to each text and `person` to everyone it names."""

    def walk(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(walk, value))
        if not is_dataclass(value) or isinstance(value, type):
            return value
        new = {field.name: walk(getattr(value, field.name)) for field in fields(value)}
        inside = _in_opaque if isinstance(value, Opaque) else in_values
        new |= {name: inside(new[name], change) for name in FREE_TEXT.get(type(value), ())}
        changed = replace(value, **new)
        return person(changed) if isinstance(changed, Person) else changed

    result: T = walk(step)
    return result


def in_values(value: Any, change: Change) -> Any:
    """The same JSON, with `change` applied to each string that is not a key."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: in_values(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(in_values(item, change) for item in value)
    return value


def _in_opaque(value: Any, change: Change) -> Any:
    """Change the text in a provider's block, such as a search's query, and keep the block's structure."""
    if isinstance(value, dict):
        texts = (key for key in value if key.rpartition("_")[2] not in _PROVIDERS_OWN)
        return value | {key: _in_opaque(value[key], change) for key in texts}
    if isinstance(value, list):
        return [_in_opaque(item, change) for item in value]
    return in_values(value, change)
