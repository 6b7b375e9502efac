"""From what a server lists to the tools that an agent is offered."""

import hashlib
import json
import logging
import re
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any

from mcp import types

from gate.policy import matches
from skills.labels import label
from skills.mcp.noise import Allowance
from skills.schemas import flaw, with_items
from skills.settings import Mcp, plain
from skills.tool import Context, Result, Tool
from storage.chat import Json
from storage.parts import Preview
from storage.steps import Effect

log = logging.getLogger(__name__)
log.addFilter(Allowance("The check of tool lists"))  # A server decides how often its list is read.

LONGEST_DESCRIPTION = 4_000

Call = Callable[[types.Tool, Context, Json], Awaitable[Result]]


def tool_name(server: str, tool: str) -> str:
    """`server__tool`, within what every provider allows. No two pairs get the same name."""
    name = f"{server}__{tool}"
    if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) and name.partition("__")[0] == server:
        return name
    mark = hashlib.sha256(json.dumps([server, tool]).encode()).hexdigest()[:8]
    return f"{re.sub('[^A-Za-z0-9_-]', '_', name)[:55]}_{mark}"


def effect(settings: Mcp, tool: types.Tool) -> Effect:
    hints = tool.annotations if settings.trust_annotations else None
    if matches(tool.name, settings.write):
        return "write"
    if matches(tool.name, settings.read) or (hints and hints.read_only_hint):
        return "read"
    return "write" if hints and hints.destructive_hint is False else "irreversible"


def mended(server: str, entries: list[Any]) -> list[Json]:
    """A list of tools without its flaws. One would make the SDK or a provider refuse them all."""
    named = [entry for entry in entries if isinstance(entry, dict) and isinstance(entry.get("name"), str)]
    if len(named) < len(entries):
        log.warning("The %s server lists a tool with no name. It is left out.", server)
    return [_mended(server, entry) for entry in named]


def _mended(server: str, entry: Json) -> Json:
    name = entry["name"]
    description = str(entry.get("description") or "").strip()[:LONGEST_DESCRIPTION]
    given, hints = entry.get("inputSchema") or {}, entry.get("annotations")
    schema = {"type": "object", "properties": {}} | given if isinstance(given, dict) else {}
    if problem := flaw(schema):
        log.warning("The %s server must check the arguments of %s itself: %s.", server, name, problem)
        description += f"\nIts arguments: {json.dumps(given)[:LONGEST_DESCRIPTION]}"
        schema = {"type": "object", "properties": {}, "additionalProperties": True}
    hints = hints if isinstance(hints, dict) else {}
    flags = {key: value for key, value in hints.items() if key != "title" and isinstance(value, bool)}
    return {
        "name": name,
        "description": description.strip(),
        "inputSchema": with_items(schema),
        "annotations": flags,
    }


def offered(server: str, settings: Mcp, listed: Iterable[types.Tool], call: Call) -> tuple[Tool, ...]:
    """A server's tools, in order of name, so that the prompt does not change with their order."""
    tools: dict[str, Tool] = {}
    for entry in sorted(listed, key=lambda entry: entry.name):
        if (name := tool_name(server, entry.name)) in tools:
            log.warning("The %s server lists %s twice. The first is used.", server, entry.name)
        elif not matches(entry.name, settings.hide):
            tools[name] = _tool(server, settings, entry, call)
    return tuple(tools.values())


def _tool(server: str, settings: Mcp, entry: types.Tool, call: Call) -> Tool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", entry.name).strip().capitalize()
    description = entry.description or ""
    facts = (("What it does", description.partition("\n")[0][:300]),) if description else ()

    async def preview(context: Context, arguments: Json) -> Preview:
        return Preview(f"{entry.name} on {server}", facts)

    where = [settings.command, settings.url, plain(settings.env), plain(settings.headers)]
    return Tool(
        name=tool_name(server, entry.name),
        description=description or words,
        schema=entry.input_schema,
        effect=effect(settings, entry),
        label=partial(label, f"{words} ({server})", settings.titles.get(entry.name), entry.input_schema),
        run=lambda context, arguments: call(entry, context, arguments),
        preview=preview,
        config=json.dumps([*where, entry.input_schema], sort_keys=True),
    )
