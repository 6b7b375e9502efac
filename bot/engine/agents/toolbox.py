"""Which tools a prompt describes in full. The rest cost a signature, or nothing until they are looked up."""

import asyncio
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bot.engine.agents.tool_search import best_fits, signature
from skills.arguments import converted
from skills.tool import Context, Tool, ToolError, tool
from storage.chat import Json
from storage.parts import Block, Call
from storage.record import Record

ROOM_FOR_OUTSIDE_TOOLS = 12_000
"""Characters. If the tools from MCP servers and the config need more, none of them is listed."""
ROOM_FOR_SIGNATURES = 3000


@dataclass(frozen=True)
class Toolbox:
    tools: dict[str, Tool]
    listed: list[Tool]

    @classmethod
    def of(cls, own: Sequence[Tool], outside: Sequence[Tool]) -> "Toolbox":
        listed = [each for each in own if each.listed]
        if sum(len(_described(each)) for each in outside) <= ROOM_FOR_OUTSIDE_TOOLS:
            listed += [each for each in outside if each.name not in {other.name for other in own}]
        tools = {each.name: each for each in (*outside, *own)}
        shown = {each.name for each in listed}
        if unlisted := [each for each in (*own, *outside) if each.name not in shown]:
            tools["find_tools"] = _finder(unlisted, tuple(listed))
            listed += [tools["find_tools"], _doorway(unlisted)]
        return cls(tools, listed)


def labelled(blocks: Sequence[Block], record: Record, tools: Mapping[str, Tool]) -> tuple[Block, ...]:
    """A reply with each call's label, its arguments as the tool means them, and an id that is this task's
    alone: models reuse theirs."""
    result, ids = list(blocks), set[str]()
    for position, block in enumerate(blocks):
        if isinstance(block, Call):
            call = _unwrapped(block)
            if call.id in ids or call.id in record.uses or not re.fullmatch(r"[A-Za-z0-9_-]{1,40}", call.id):
                call = replace(call, id=f"renamed_{len(record.steps)}_{position}")
            ids.add(call.id)
            if known := tools.get(call.tool):
                call = replace(call, arguments=converted(call.arguments, known.schema))
            label = call.tool if not known or known.complaint(call.arguments) else known.label(call.arguments)
            result[position] = replace(call, label=label[:200])
    return tuple(result)


def _unwrapped(call: Call) -> Call:
    """A call through `use_tool`, as the call that it stands for. The gate sees only this."""
    if call.tool != "use_tool" or not isinstance(name := call.arguments.get("name"), str):
        return call
    schema = {"properties": {"arguments": {"type": "object"}}}
    arguments = converted(call.arguments, schema).get("arguments", {})
    if not isinstance(arguments, dict):
        return replace(call, garbled=True)
    return replace(call, tool=name, arguments=arguments, unlisted=True)


def _described(each: Tool) -> str:
    description: Json = {"name": each.name, "description": each.description, "schema": each.schema}
    return json.dumps(description, ensure_ascii=False, separators=(",", ":"))


def _finder(unlisted: Sequence[Tool], listed: Sequence[Tool]) -> Tool:
    shown = {each.name for each in listed}

    @tool("read", "Look for tools")
    async def find_tools(context: Context, query: str) -> str:
        """Get the description and schema of tools for use_tool, by name or keywords."""
        found = await asyncio.to_thread(best_fits, [*listed, *unlisted], query)
        rows = (
            f"[{each.name} is a tool that you call directly.]" if each.name in shown else _described(each)
            for each in found
        )
        return "\n".join(rows) or "[No tool fits. Try other words, or say that you have no tool for this.]"

    return find_tools


def _doorway(unlisted: Sequence[Tool]) -> Tool:
    signatures: list[str] = []
    for each in unlisted:
        signatures.append(signature(each))
        if sum(map(len, signatures)) > ROOM_FOR_SIGNATURES:
            break
    rest = unlisted[len(signatures) :]
    sources = ", ".join(sorted({each.name.partition("__")[0] for each in rest})[:20])
    more = f" and {len(rest)} more ({sources})" if rest else ""
    hints = "".join(f"\n{hint}" for hint in dict.fromkeys(each.hint for each in unlisted) if hint)

    @tool("read", "Use a tool")
    async def use_tool(context: Context, name: str, arguments: Json) -> str:
        raise ToolError("Give the tool's name, and its arguments as an object.")

    text = f"Call a further tool. ? is optional; find_tools explains. {' '.join(signatures)}{more}{hints}"
    return replace(use_tool, description=text)
