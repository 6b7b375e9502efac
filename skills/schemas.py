"""Whether a schema from outside is fit to check arguments with, and to show to a model."""

import re

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.validators import validator_for

from storage.chat import Json

_REFUSED_AT_THE_TOP = ("$ref", "allOf", "anyOf", "enum", "not", "oneOf")


def flaw(schema: Json) -> str | None:
    """A provider refuses a whole request over one tool's schema, so this is as strict as they are."""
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
    return None
