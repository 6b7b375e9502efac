"""Reading a model's arguments as the tool's schema means them. Pure."""

import json
import math
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import getitem
from typing import Any

from storage.chat import Json

DEEPEST = 16
"""How many lists and objects may lie within each other where a string is read as JSON."""
_KINDS = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}


def converted(arguments: Json, schema: Json) -> Json:
    """The arguments, with each string that the schema has no use for read as the JSON that it holds."""
    result: Json = _converted(arguments, [schema], schema, DEEPEST)
    return result


def _converted(value: Any, schemas: Sequence[Any], root: Json, depth: int) -> Any:
    """One value, converted. `schemas` are those of which it must fit at least one."""
    if not depth or not isinstance(value, str | list | dict):
        return value
    choices = list(_choices(schemas, root))
    if isinstance(value, str):
        value = _read(value, {kind for choice in choices for kind in _kinds(choice)}, depth)
    fitting = [choice for choice in choices if {_kind(value), "any"} & _kinds(choice)]
    if isinstance(value, list) and fitting:
        return [
            _converted(item, [_of_item(choice, at) for choice in fitting], root, depth - 1)
            for at, item in enumerate(value)
        ]
    if isinstance(value, dict) and fitting:
        return {name: _converted(it, _of_field(fitting, name), root, depth - 1) for name, it in value.items()}
    return value


def _read(text: str, kinds: set[str], depth: int) -> Any:
    """The value that the text spells, if it is of a wanted kind and text is not. Otherwise the text."""
    if kinds & {"string", "any"}:
        return text
    try:
        value = json.loads(text.lower() if text in ("True", "False") else text)
    except (ValueError, RecursionError):
        return text
    if isinstance(value, float) and "number" not in kinds and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    wanted = _kind(value) in kinds or (_kind(value) == "integer" and "number" in kinds)
    return value if wanted and _is_storable(value, depth) else text


def _is_storable(value: Any, depth: int) -> bool:
    if isinstance(value, list | dict):
        inner = value.values() if isinstance(value, dict) else value
        return depth > 0 and all(_is_storable(each, depth - 1) for each in inner)
    return not isinstance(value, float) or math.isfinite(value)


def _choices(schemas: Sequence[Any], root: Json) -> Iterator[Json]:
    """The schemas, with each reference and each set of alternatives replaced by what it stands for."""
    left, seen = list(schemas), set[int]()
    while left:
        if (schema := left.pop()) is False or id(schema) in seen:
            continue
        seen.add(id(schema))
        if not isinstance(schema, dict):
            yield {}
        elif _kinds(schema) != {"any"} or "properties" in schema:
            yield schema
        elif "$ref" in schema:
            left.append(_referred(schema["$ref"], root))
        elif alternatives := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
            left += alternatives
        else:
            yield schema


def _referred(reference: str, root: Json) -> Any:
    """The schema that a reference leads to, or True, which anything fits, if it is no plain path."""
    start, *names = reference.split("/")
    try:
        return reduce(getitem, names, root) if start == "#" else True
    except (KeyError, TypeError):
        return True


def _kind(value: Any) -> str:
    return _KINDS.get(type(value), "null")


def _kinds(schema: Json) -> set[str]:
    if kinds := schema.get("type"):
        return set(kinds) if isinstance(kinds, list) else {kinds}
    values = [schema["const"]] if "const" in schema else schema.get("enum", ())
    return set(map(_kind, values)) or {"any"}


def _of_item(schema: Json, at: int) -> Any:
    first = schema.get("prefixItems", ())
    return first[at] if at < len(first) else schema.get("items", True)


def _of_field(schemas: Sequence[Json], name: str) -> list[Any]:
    named = [schema["properties"][name] for schema in schemas if name in schema.get("properties", ())]
    return named or ["patternProperties" in it or it.get("additionalProperties", True) for it in schemas]
