"""Whether a schema from outside is fit to check arguments with, and to show to a model."""

import re
from copy import deepcopy
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from skills import patterns
from storage.chat import Json

_REFUSED_AT_THE_TOP = ("$ref", "allOf", "anyOf", "enum", "not", "oneOf")


def flaw(schema: Json) -> str | None:
    """What is wrong with a tool's schema. A provider would refuse a whole request over it."""
    try:
        Draft202012Validator.check_schema(schema)
        if (dialect := validator_for(schema, Draft202012Validator)) is not Draft202012Validator:
            dialect.check_schema(schema)
    except SchemaError as error:
        return f"at {error.json_path}, {error.message[:200]}"
    except RecursionError:
        return "it is nested too deeply"
    if schema.get("type") != "object":
        return 'its type is not "object"'
    if keyword := next((word for word in _REFUSED_AT_THE_TOP if word in schema), None):
        return f"model providers refuse {keyword} at its top"
    for name in schema.get("properties", {}):
        if not re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name):
            return f"model providers refuse an argument called {name!r}"
    return _loose_reference(schema)


def _loose_reference(schema: Json) -> str | None:
    """A reference that leads nowhere. None is fetched, so one that leaves the schema counts."""
    top = Resource.from_contents(schema, DRAFT202012)
    parts = [(top, Registry[Any]().resolver_with_root(top))]
    while parts:
        part, resolver = parts.pop()
        for keyword in ("$ref", "$dynamicRef") if isinstance(part.contents, dict) else ():
            try:
                resolver.lookup(reference := part.contents.get(keyword, "#"))
            except (Unresolvable, TypeError, ValueError):
                return f"the reference {reference[:200]} leads nowhere"
        parts += ((inner, resolver.in_subresource(inner)) for inner in part.subresources())
    return None


def complaint(schema: Json, arguments: Json) -> str | None:
    """What is wrong with these arguments, if anything."""
    # An empty registry keeps a schema's references from being fetched.
    validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    try:
        with patterns.limited():
            error = best_match(validator.iter_errors(arguments))
    except TimeoutError:
        return "Bad arguments: a value takes too long to match against its pattern. Give a plainer one."
    except RecursionError:
        return "The arguments cannot be checked: they, or the tool's schema, are nested too deeply."
    return error and f"Bad arguments at {error.json_path}: {error.message[-500:]}"


def with_items(schema: Json) -> Json:
    """A valid schema in which every array names its items, if only as anything. OpenAI insists."""
    parts: list[Json | bool] = [schema := deepcopy(schema)]
    while parts:
        if isinstance(part := parts.pop(), dict):
            if (kinds := part.get("type")) == "array" or (isinstance(kinds, list) and "array" in kinds):
                part.setdefault("items", {})
            parts += DRAFT202012.subresources_of(part)
    return schema
