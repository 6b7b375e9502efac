"""Shell commands in the task's folder: in a sandbox, or else each one approved."""

import asyncio
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import Field

from skills.growth import Growth
from skills.processes import Ran
from skills.sandbox import run_sandboxed, run_unconfined, sandbox_in_use
from skills.sandbox.interface import system_paths
from skills.sandbox.running import search_path
from skills.settings import Shell
from skills.tool import Context, FailedPartway, Tool, ToolError, tool
from storage.parts import Preview

_WORTH_NAMING = "git python3 pip uv node npm go cargo java ruby php gcc make curl jq rg sqlite3"
_HOSTS_NAMED = 5


def shell_tool(settings: Shell, skill_folders: Sequence[Path] = ()) -> Tool:
    async def preview(context: Context, command: str) -> Preview:
        if await _unconfined(context, command):
            reach = "No sandbox: it can reach the network and every file that the bot can"
            return Preview("The bot's own machine", (("Reach", reach),))
        hosts = ", ".join(settings.allowed_hosts)
        reach = f"In a sandbox that can reach {hosts}" if hosts else "In a sandbox, with no network"
        return Preview("This task's folder", (("Reach", reach),))

    async def run(context: Context, command: str, growth: Growth) -> Ran:
        watches, folder = (growth.watch_folder, growth.watch_volume), context.folder
        if sandbox := await asyncio.to_thread(sandbox_in_use):
            ran = await run_sandboxed(
                command,
                folder,
                settings,
                mounts=await asyncio.to_thread(_with_files, skill_folders),
                allowed_hosts=settings.allowed_hosts,
                watches=watches,
                printed=context.printed,
            )
            return ran.with_notes([sandbox.caveat] if ran.status and sandbox.caveat else [])
        if not context.approved:
            raise ToolError("There is no sandbox, and nobody approved this command.")
        return await run_unconfined(command, folder, settings, watches=watches, printed=context.printed)

    @tool("write", "Run a command: {command:.120}", preview=preview, asks=_unconfined, stoppable=True)
    async def shell(context: Context, command: Annotated[str, Field(min_length=1)]) -> str:
        if "\0" in command:
            raise ToolError("A command cannot hold a NUL character.")
        await asyncio.to_thread(os.makedirs, context.folder, exist_ok=True)
        growth = await asyncio.to_thread(Growth, context.space)
        try:
            ran = await run(context, command, growth)
        finally:
            why = await asyncio.to_thread(growth.take_back_excess)
        if why:
            reason = "" if why in ran.limit else f": {why}"
            raise FailedPartway(f"{ran.report.rstrip()}\n[Its latest writes were taken back{reason}.]")
        if ran.status != 0:
            raise FailedPartway(ran.report)
        return ran.report

    reach = " ".join(map(str, (*settings.allowed_hosts, *settings.private_hosts, *settings.mounts)))
    return replace(shell, description=_description(settings), config=reach)


async def _unconfined(context: Context, command: str) -> bool:
    return not await asyncio.to_thread(sandbox_in_use)


def _description(settings: Shell) -> str:
    programs, hosts = _installed(settings), settings.allowed_hosts
    named = ", ".join(hosts[:_HOSTS_NAMED]) + " and more" * (len(hosts) > _HOSTS_NAMED)
    sentences = [
        "Run a shell command in this task's folder.",
        f"Has {', '.join(programs)}." if programs else "",
        f"Reaches only {named}." if hosts else "No network.",
        f"Limits: {settings.timeout_seconds:g} s, {settings.memory_megabytes} MB.",
    ]
    return " ".join(filter(None, sentences))


def _installed(settings: Shell) -> list[str]:
    """A link to a place that the sandbox cannot read does not count."""
    path = search_path(settings)
    readable = tuple(f"{place.resolve()}/" for place in (*system_paths(), *settings.mounts))
    found = ((name, shutil.which(name, path=path)) for name in _WORTH_NAMING.split())
    return [name for name, file in found if file and os.path.realpath(file).startswith(readable)]


def _with_files(skill_folders: Sequence[Path]) -> list[Path]:
    """Those that hold more than their SKILL.md, since every mount slows a command's start."""
    found = []
    for folder in skill_folders:
        with suppress(OSError):
            found += [folder] if len(list(folder.iterdir())) > 1 else []
    return found
