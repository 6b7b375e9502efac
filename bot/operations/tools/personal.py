"""Lets a model offer to keep a line or change a setting. A person confirms each call."""

from functools import partial
from typing import Annotated

from pydantic import Field

from bot.core import personal_settings
from bot.engine.agents.context import BotContext
from bot.operations import memory
from bot.operations.caller import Caller
from bot.operations.settings import change_settings
from skills.tool import tool
from storage import memory as stored
from storage import tasks
from storage.parts import Preview

confirmed = partial(tool, "irreversible", personal=True, listed=False)
"""Makes a tool whose every call a person confirms."""


async def _line_preview(context: BotContext, line: str) -> Preview:
    room = await memory.scope_of(context.workspace, context.task)
    return Preview(f"{context.task.agent}'s memory, for {memory.where(room)}")


async def _was_kept(context: BotContext, line: str) -> bool:
    async with context.store.reading() as tx:
        return bool(await stored.get(tx, tasks.short_id(context.key)))


@confirmed("Remember a line", preview=_line_preview, check=_was_kept)
async def remember(
    context: BotContext, line: Annotated[str, Field(min_length=1, max_length=memory.LONGEST_LINE)]
) -> str:
    """Keep one line for all later tasks. Only when a person asks you to."""
    task = context.task
    room = await memory.scope_of(context.workspace, task)
    kept = memory.drafted(context.key, task.account, room, task.id, context.confirmer, line)
    async with context.store.transaction() as tx:
        return await memory.keep(tx, kept, "tool")


async def _setting_preview(context: BotContext, name: personal_settings.Name, value: str) -> Preview:
    new = personal_settings.checked(name, value) or "none"
    return Preview(f"{context.task.requester.name}'s {name}", (("New value", new),))


@confirmed("Change the {name} setting", preview=_setting_preview)
async def change_setting(context: BotContext, name: personal_settings.Name, value: str) -> str:
    """Change one of the requester's own settings. An empty value clears it."""
    await change_settings(Caller(context.workspace, context.task.requester, "tool"), {name: value})
    return "Changed."


TOOLS = (remember, change_setting)
