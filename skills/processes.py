"""Programs that the bot runs. None outlives it, and none inherits its secrets."""

import asyncio
import os
from asyncio.subprocess import DEVNULL, STDOUT, Process, SubprocessStreamProtocol
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from skills import memory_use
from skills.tool import ToolError

MOST_OUTPUT = 2_000_000
MOST_PROCESSES = 256
_INHERITED = ("HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "USER")
_WATCH = 'read group && { read _; kill -s KILL -- "-$group"; }'
"""Kills a process group when its input ends, which the kernel sees to however the bot dies."""


def environment(given: Mapping[str, str]) -> dict[str, str]:
    return {name: os.environ[name] for name in _INHERITED if name in os.environ} | dict(given)


class _Watched(SubprocessStreamProtocol):
    def __init__(self, lifeline: BinaryIO, longest_line: int) -> None:
        super().__init__(longest_line, asyncio.get_running_loop())
        self._lifeline = lifeline

    def process_exited(self) -> None:
        self._lifeline.close()  # What it left running would hold its pipes open.
        super().process_exited()


def _before_it_runs(lifeline: int, pass_fds: Sequence[int]) -> None:
    """Runs in the child, which names itself, since the bot may die before it learns the child's id."""
    os.write(lifeline, b"%d\n" % os.getpid())
    # uvloop would pass on whatever files the bot itself was started with.
    for descriptor in map(int, os.listdir("/dev/fd")):  # noqa: PTH208
        if descriptor > 2 and descriptor not in pass_fds:
            with suppress(OSError):
                os.set_inheritable(descriptor, False)


@asynccontextmanager
async def child(
    command: Sequence[str],
    env: Mapping[str, str],
    cwd: Path | None,
    *,
    stderr: int,
    longest_line: int = 2**16,
    pass_fds: Sequence[int] = (),
) -> AsyncIterator[Process]:
    """A process that is killed, with all that it started, when the block or the bot ends."""
    loop, transport = asyncio.get_running_loop(), None
    watched, held = os.pipe()
    lifeline = os.fdopen(held, "wb", buffering=0)
    with os.fdopen(watched) as input:
        watcher = await asyncio.create_subprocess_exec(
            "/bin/sh",
            "-c",
            _WATCH,
            stdin=input,
            stdout=DEVNULL,
            stderr=DEVNULL,
            env={},
            start_new_session=True,
        )
    protocol = _Watched(lifeline, longest_line)
    try:
        try:
            transport, _ = await loop.subprocess_exec(
                lambda: protocol,
                *command,
                stderr=stderr,
                env=env,
                cwd=cwd,
                pass_fds=pass_fds,
                start_new_session=True,
                preexec_fn=lambda: _before_it_runs(held, pass_fds),
            )
        except (OSError, ValueError) as error:
            raise ToolError(f"{command[0]} could not be run: {getattr(error, 'strerror', error)}.") from None
        process = Process(transport, protocol, loop)
        yield process
    finally:
        lifeline.close()
        try:
            await watcher.wait()
            with suppress(TimeoutError):
                async with asyncio.timeout(2):
                    # Its output ends when the last process that holds the pipe is gone.
                    while protocol.stdout and await protocol.stdout.read(2**16):
                        pass
                    if transport:
                        await process.wait()
        finally:
            if transport:
                transport.close()


def feed(stdin: asyncio.StreamWriter, content: bytes) -> None:
    """Write to a program, unless it has ended or closed its input. uvloop would raise then."""
    if not stdin.is_closing():
        stdin.write(content)


@dataclass(frozen=True, slots=True)
class Ran:
    output: str
    status: int | None
    """None if it was stopped at a limit."""
    limit: str = ""

    @property
    def report(self) -> str:
        if self.status == 0:
            return self.output or "[Done, with no output.]"
        ending = f"Stopped: it {self.limit}" if self.limit else f"Exit status {self.status}"
        return f"{self.output.rstrip()}\n[{ending}.]".lstrip("\n")

    def with_notes(self, notes: Sequence[str]) -> "Ran":
        """With a line in brackets for each, after the output."""
        lines = [self.output.rstrip(), *(f"[{note}]" for note in notes)]
        return replace(self, output="\n".join(filter(None, lines))) if notes else self


class OverLimit(Exception):
    """A program must be stopped. The text goes on from "it", as in "printed too much"."""


Watch = Callable[[int], Coroutine[None, None, None]]
"""Runs beside a program, whose process id it is given, and may raise `OverLimit`."""


async def run(
    command: Sequence[str],
    env: Mapping[str, str],
    cwd: Path | None,
    *,
    seconds: float,
    megabytes: int | None = None,
    watches: Sequence[Watch] = (),
    stdin: bytes = b"",
    stderr: int = STDOUT,
    most_output: int = MOST_OUTPUT,
    pass_fds: Sequence[int] = (),
    printed: bytearray | None = None,
) -> Ran:
    """Run it to its end, or to a limit. `printed` gains a copy of the output as it comes."""
    output, status, limit = bytearray(), None, ""
    async with child(command, env, cwd, stderr=stderr, pass_fds=pass_fds) as process:
        assert process.stdin and process.stdout
        feed(process.stdin, stdin)
        process.stdin.close()
        try:
            async with asyncio.timeout(seconds), asyncio.TaskGroup() as group:
                watching = [group.create_task(watch(process.pid)) for watch in watches]
                watching.append(group.create_task(_weigh(process.pid, megabytes)))
                while chunk := await process.stdout.read(2**16):
                    output += chunk
                    if printed is not None:
                        printed += chunk
                    if len(output) > most_output:
                        raise OverLimit(f"printed more than {most_output / 1e6:g} MB")
                status = await process.wait()
                for watch in watching:
                    watch.cancel()
        except* TimeoutError:
            limit = f"took more than {seconds:g} s"
        except* OverLimit as over:
            limit = str(over.exceptions[0])
    return Ran(output[:most_output].decode(errors="replace"), status, limit)


async def _weigh(pid: int, megabytes: int | None) -> None:
    """The kernel's own limits hold for one process at a time, so the sum is checked here."""
    while megabytes:
        await asyncio.sleep(0.2)
        processes, size = await asyncio.to_thread(memory_use.of_family, pid)
        if processes > MOST_PROCESSES:
            raise OverLimit(f"ran more than {MOST_PROCESSES} processes at once")
        if size > megabytes * 2**20:
            raise OverLimit(f"used more than {megabytes} MB of memory")
