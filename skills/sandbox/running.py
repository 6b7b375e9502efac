"""Running a shell command within its limits, in a sandbox or without one."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path

from skills import processes
from skills.sandbox import network
from skills.sandbox.choice import sandbox_in_use, sandbox_problem
from skills.sandbox.interface import ENVIRONMENT, Access, Launch, Sandbox
from skills.sandbox.proxy import Proxy
from skills.settings import Shell
from skills.tool import ToolError

_LIMITED = (
    'ulimit -c 0 && ulimit -d "$1" && ulimit -f "$2" && shell=$(command -v bash || echo /bin/sh) && '
    'command=$3 && shift 3 && export "$@" && exec "$shell" -c -- "$command" </dev/null'
)
"""The command's variables are set only here, since one such as LD_PRELOAD would steer the sandbox itself."""


def path_inside(folder: Path) -> Path:
    """Where a command finds the folder that it is run in. The first call blocks."""
    sandbox = sandbox_in_use()
    return (sandbox and sandbox.folder_at) or folder.resolve()


async def run_sandboxed(
    command: str,
    folder: Path,
    settings: Shell,
    *,
    mounts: Sequence[Path] = (),
    env: Mapping[str, str] | None = None,
    allowed_hosts: Sequence[str] = (),
    at_own_path: bool = False,
    watches: Sequence[processes.Watch] = (),
    printed: bytearray | None = None,
) -> processes.Ran:
    """Run a command that can write only to `folder`, and reach only `allowed_hosts`.

    It can read `mounts` and those of `settings`, each at its own path. It finds `folder` at
    `path_inside(folder)`, or with `at_own_path`, where a later command would find it as a mount.
    """
    sandbox, access = await asyncio.to_thread(_prepare, folder, settings, mounts, at_own_path)
    variables, proxy = {"PATH": search_path(settings)}, Proxy(allowed_hosts, settings.private_hosts)
    async with AsyncExitStack() as stack:
        if allowed_hosts:
            bundle = await asyncio.to_thread(stack.enter_context, network.authorities_file())
            channel = await stack.enter_async_context(proxy.serving())
            access = replace(access, readable=(*access.readable, bundle), channel=channel)
            variables |= network.variables(allowed_hosts, bundle)
        launch = sandbox.launch(access)
        launch = replace(launch, env={**variables, **launch.env, **(env or {})})
        ran = await _run(command, access, launch, watches, printed)
    return ran.with_notes(proxy.refusals)


async def run_unconfined(
    command: str,
    folder: Path,
    settings: Shell,
    *,
    watches: Sequence[processes.Watch] = (),
    printed: bytearray | None = None,
) -> processes.Ran:
    """Run a command that someone has approved, with the same limits and as bare an environment."""
    launch = Launch(
        [], b"", {"PATH": search_path(settings), "HOME": str(await asyncio.to_thread(folder.absolute))}
    )
    return await _run(command, Access(folder, folder, (), settings), launch, watches, printed)


def search_path(settings: Shell) -> str:
    return ":".join([*(str(mount / "bin") for mount in settings.mounts), ENVIRONMENT["PATH"]])


def _prepare(
    folder: Path, settings: Shell, mounts: Sequence[Path], at_own_path: bool
) -> tuple[Sandbox, Access]:
    if not (sandbox := sandbox_in_use()):
        raise ToolError(f"There is no sandbox: {sandbox_problem()}.")
    folder, readable = folder.resolve(), tuple(path.absolute() for path in (*settings.mounts, *mounts))
    for path in readable:
        if folder.is_relative_to(path.resolve()):
            raise ToolError(f"The mount {path} would show other tasks' files. An admin must narrow it.")
    return sandbox, Access(folder, folder if at_own_path else path_inside(folder), readable, settings)


async def _run(
    command: str,
    access: Access,
    launch: Launch,
    watches: Sequence[processes.Watch],
    printed: bytearray | None,
) -> processes.Ran:
    settings = access.settings
    limits = (str(settings.memory_megabytes * 1024), str(settings.file_megabytes * 2048))
    variables = (f"{name}={value}" for name, value in launch.env.items())
    return await processes.run(
        [*launch.words, "/bin/sh", "-c", _LIMITED, "sh", *limits, command, *variables],
        ENVIRONMENT,
        access.folder,
        seconds=settings.timeout_seconds,
        megabytes=settings.memory_megabytes,
        watches=(*watches, *launch.watches),
        stdin=launch.stdin,
        pass_fds=() if access.channel is None else (access.channel,),
        printed=printed,
    )
