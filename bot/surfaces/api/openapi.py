"""The OpenAPI description, drawn from the operations' signatures."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter

from bot.operations.caller import Caller
from bot.operations.operation import Operation
from bot.surfaces.api.catalogue import OPERATIONS
from bot.surfaces.api.harness_polls import Harness, Holder
from storage.chat import Json

TOKENS = {Caller: "personal", Harness: "agent", Holder: "task"}
_FILE: Json = {"content": {"application/octet-stream": {}}}


@dataclass(frozen=True, slots=True)
class Error:
    error: str


@cache
def description() -> Json:
    returned = {each.name: each.signature.return_annotation for each in OPERATIONS} | {"error": Error}
    schemas, shared = TypeAdapter.json_schemas(
        [(name, "serialization", TypeAdapter(kind)) for name, kind in returned.items()],
        ref_template="#/components/schemas/{model}",
    )
    paths: dict[str, Json] = {}
    for each in OPERATIONS:
        done = _FILE if returned[each.name] is bytes else _content(schemas[each.name, "serialization"])
        paths.setdefault(each.path, {})[each.method.lower()] = {
            "operationId": each.name,
            "summary": each.description,
            "security": [{TOKENS[each.caller]: []}],
            **_request(each),
            "responses": {
                "200": {"description": "Done.", **done},
                "default": {"description": "Why not.", **_content(schemas["error", "serialization"])},
            },
        }
    bearers = {name: {"type": "http", "scheme": "bearer"} for name in TOKENS.values()}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Threadwork", "version": version("threadwork")},
        "paths": paths,
        "components": {"schemas": shared["$defs"], "securitySchemes": bearers},
    }


def _request(operation: Operation[..., Any]) -> Json:
    schema = operation.arguments.model_json_schema()
    fields, required, parameters = schema["properties"], schema.get("required", []), []
    for name in list(fields):
        if (in_path := f"{{{name}}}" in operation.path) or not operation.has_body:
            place = "path" if in_path else "query"
            parameters.append(
                {"name": name, "in": place, "required": name in required, "schema": fields.pop(name)}
            )
    schema["required"] = [name for name in required if name in fields]
    body = {"required": bool(schema["required"]), **_content(schema)}
    return {"parameters": parameters} | ({"requestBody": body} if fields else {})


def _content(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}
