"""Calling a tool, and turning whatever happens into a step."""

import asyncio
import logging
import time

from bot.core.refusals import Refusal
from skills.folder import put
from skills.tool import Context, FailedPartway, Result, Tool, ToolError, Unsure
from storage import steps as s
from storage.parts import Call, Preview

log = logging.getLogger(__name__)

LONGEST_RESULT = 30_000
SHOWN_START, SHOWN_END = 20_000, 8_000
"""What is left of a longer one. A failed command says why at its end."""
LARGEST_SAVED = 20_000_000
Ending = s.Finished | s.Unconfirmed | s.Wait


async def run(tool: Tool, context: Context, call: Call) -> Ending:
    began = time.monotonic()
    outcome: s.Outcome = "failed"
    partway = False
    try:
        returned = await tool.run(context, call.arguments)
        if isinstance(returned, s.Wait):
            return returned
        outcome, result = "succeeded", Result(returned) if isinstance(returned, str) else returned
    except (ToolError, Refusal) as error:
        result, partway = Result(str(error)), isinstance(error, FailedPartway)
    except Exception as error:
        if tool.effect != "read":
            return await check(tool, context, call, _explained(error, call))
        result = Result(_explained(error, call))
    text = await _bounded(context.store.secrets.hide(result.text), context, call)
    took = int((time.monotonic() - began) * 1000)
    extras = result.tag, result.attachment, result.links, result.media
    return s.Finished(call.id, outcome, text, took, *extras, partway=partway, quotes=result.quotes)


async def inspect(tool: Tool, context: Context, call: Call, gated: bool) -> Preview | s.Finished | None:
    try:
        if not gated and not (tool.asks and await tool.asks(context, call.arguments)):
            return None
        return await tool.preview(context, call.arguments) if tool.preview else Preview(call.label)
    except Exception as error:
        return s.Finished(call.id, "failed", f"Not run. {_explained(error, call)}")


async def check(tool: Tool | None, context: Context, call: Call, why: str) -> Ending:
    """Settle a call whose outcome is not known: ask its tool, and failing that a person."""
    try:
        happened = await tool.check(context, call.arguments) if tool and tool.check else None
    except Exception as error:
        log.warning("Could not check on %s: %s", call.tool, _explained(error, call))
        happened = None
    if happened is None:
        return s.Unconfirmed(call.id, why)
    if happened:
        return s.Finished(call.id, "succeeded", f"{why} A check shows that it took effect.")
    return s.Finished(call.id, "failed", f"{why} A check shows that it did not take effect.")


def _explained(error: Exception, call: Call) -> str:
    if isinstance(error, ToolError | Refusal | Unsure):
        return str(error)
    log.error("%s broke", call.tool, exc_info=error)
    return f"The tool broke: {type(error).__name__}: {error}"


async def _bounded(text: str, context: Context, call: Call) -> str:
    if len(text) <= LONGEST_RESULT:
        return text
    path, kept = s.overflow_path(call.id), text[:LARGEST_SAVED]
    try:
        await asyncio.to_thread(put, context.space, path, kept.encode())
        whole, line = "All of it" if kept == text else "Its first 20 MB", text.count("\n", 0, SHOWN_START) + 1
        rest = f"{whole} is in {path}: search it, or read on with line={line}."
    except (OSError, ToolError) as error:
        rest = f"It could not be saved: {error}"
    return f"{text[:SHOWN_START]}\n[Cut, from {len(text):,} characters. {rest}]\n{text[-SHOWN_END:]}"
