"""Shell commands in the task's folder: in a sandbox, or else each one approved."""

import asyncio
import os
import platform
import shutil
import subprocess
from functools import cache
from pathlib import Path
from typing import Annotated

from pydantic import Field

from skills import processes
from skills.growth import Growth
from skills.memory_use import SCRATCH
from skills.settings import Shell
from skills.system_calls import seccomp_filter
from skills.tool import Context, FailedPartway, Tool, ToolError, tool
from storage.parts import Preview

_ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8"}
_SYSTEM = (
    # Not the whole of /usr: config files are often kept in /usr/src or /usr/local/etc.
    *(f"{top}/{name}" for top in ("", "/usr", "/usr/local") for name in ("bin", "sbin", "lib", "lib64")),
    *(f"{top}/{name}" for top in ("/usr", "/usr/local") for name in ("include", "libexec", "share")),
    *(f"/etc/{name}" for name in ("alternatives", "fonts", "ld.so.cache")),
)
_LIMITED = (
    'ulimit -c 0 && ulimit -d "$1" && ulimit -f "$2" && '
    'exec "$(command -v bash || echo sh)" -c -- "$3" </dev/null'
)
_FILTER = seccomp_filter(platform.machine())


def _sandbox(settings: Shell, folder: Path | None) -> list[str]:
    """What goes before a command to confine it. It reads `_FILTER` from its input."""
    words = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    words += [word for path in _SYSTEM for word in ("--ro-bind-try", path, path)]
    words += ["--seccomp", "0", "--hostname", "sandbox", "--proc", "/proc", "--dev", "/dev"]
    for scratch in SCRATCH:
        words += ["--size", str(settings.file_megabytes * 2**20), "--tmpfs", scratch]
    words += ["--bind", str(folder.absolute()), "/task", "--chdir", "/task"] if folder else []
    return [*words, "--remount-ro", "/dev", "--remount-ro", "/proc", "--remount-ro", "/"]


@cache
def sandbox_problem() -> str | None:
    """Why commands cannot be confined here, if they cannot. The first call blocks while it tries one."""
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed; install it (Linux only), or approve each command"
    try:
        trial = [*_sandbox(Shell(), None), "true"]
        tried = subprocess.run(trial, env=_ENVIRONMENT, input=_FILTER, capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"bubblewrap could not be run ({type(error).__name__}); install it again"
    if tried.returncode:
        said = tried.stderr.decode(errors="replace").strip()[:200]
        return f"bubblewrap does not work here ({said}); it needs version 0.7 or later, and user namespaces"
    return None


async def _unconfined(context: Context, command: str) -> bool:
    return bool(await asyncio.to_thread(sandbox_problem))


async def _preview(context: Context, command: str) -> Preview:
    if await _unconfined(context, command):
        reach = "No sandbox: it can reach the network and every file that the bot can"
        return Preview("The bot's own machine", (("Reach", reach),))
    return Preview("This task's folder", (("Reach", "In a sandbox, with no network"),))


def shell_tool(settings: Shell) -> Tool:
    @tool("write", "Run a command: {command:.120}", preview=_preview, asks=_unconfined, stoppable=True)
    async def shell(context: Context, command: Annotated[str, Field(min_length=1)]) -> str:
        """Run a shell command in this task's folder. No network."""
        if "\0" in command:
            raise ToolError("A command cannot hold a NUL character.")
        await asyncio.to_thread(os.makedirs, context.folder, exist_ok=True)
        if not await _unconfined(context, command):
            sandbox, home = _sandbox(settings, context.folder), "/tmp"
        elif context.approved:
            sandbox, home = [], str(context.folder.absolute())
        else:
            raise ToolError("There is no sandbox, and nobody approved this command.")
        kilobytes, blocks = settings.memory_megabytes * 1024, settings.file_megabytes * 2048
        growth = await asyncio.to_thread(Growth, context.space)
        try:
            ran = await processes.run(
                [*sandbox, "/bin/sh", "-c", _LIMITED, "sh", str(kilobytes), str(blocks), command],
                _ENVIRONMENT | {"HOME": home},
                context.folder,
                seconds=settings.timeout_seconds,
                megabytes=settings.memory_megabytes,
                watches=(growth.watch_folder, growth.watch_volume),
                stdin=_FILTER if sandbox else b"",
            )
        finally:
            why = await asyncio.to_thread(growth.take_back_excess)
        if why:
            reason = "" if why in ran.limit else f": {why}"
            raise FailedPartway(f"{ran.report.rstrip()}\n[Its latest writes were taken back{reason}.]")
        if ran.status != 0:
            raise FailedPartway(ran.report)
        return ran.report

    return shell
