"""The sandbox that needs no privileges and no namespaces: Landlock, a seccomp filter and a supervisor."""

import asyncio
import platform
import secrets
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

from skills.memory_use import SCRATCH_ON_DISK
from skills.processes import OverLimit
from skills.sandbox.interface import PROXY_PORT, Access, Launch, Sandbox, system_paths
from skills.sandbox.system_calls import MACHINES, filter_for_landlock
from skills.settings import Shell
from skills.space import Space

_OLDEST = 6
"""The first version of Landlock that keeps a command from signalling other processes."""
_EXPECTED = (
    # A program that finds one of these and cannot read it fails, where it would do without a missing one.
    *(f"etc/{name}" for name in ("debian_version", "localtime", "mime.types", "python3*", "ssl/openssl.cnf")),
    *(f"proc/{name}" for name in ("cpuinfo", "meminfo", "stat")),
    "sys/devices/system/cpu",
)
_IN_FRONT = '"$@" $$; exit'
"""The bot kills this shell, and the supervisor, which is given its id, outlives it to end the command."""
_SUPERVISOR = "import sys; sys.path.append(sys.argv[1]); from supervisor.main import main; main(sys.argv[2:])"


def _launch(access: Access) -> Launch:
    scratch = Path(tempfile.gettempdir(), SCRATCH_ON_DISK + secrets.token_hex(8))
    readable = [*system_paths(), *_expected(), *access.readable]
    words = ["/bin/sh", "-c", _IN_FRONT, "sh", sys.executable, "-I", "-S", "-c", _SUPERVISOR]
    words += map(str, (Path(__file__).parent, access.folder, scratch, access.channel or "", PROXY_PORT))
    env = {"HOME": str(scratch), "TMPDIR": str(scratch)}
    # Git gives up at a config file or an outer repository that it can see and cannot read.
    env |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CEILING_DIRECTORIES": str(access.folder.parent)}
    watch = partial(_watch_scratch, scratch, access.settings)
    return Launch([*words, *map(str, readable), "--"], filter_for_landlock(platform.machine()), env, (watch,))


@cache
def _expected() -> tuple[Path, ...]:
    return tuple(path for pattern in _EXPECTED for path in Path("/").glob(pattern))


async def _watch_scratch(scratch: Path, settings: Shell, pid: int) -> None:
    """The system's temporary folder may be in memory, so the smaller of the two limits holds."""
    megabytes = min(settings.file_megabytes, settings.memory_megabytes)
    while True:
        await asyncio.sleep(0.1)
        if await asyncio.to_thread(Space(scratch).used) > megabytes * 2**20:
            raise OverLimit(f"used more than {megabytes} MB in $TMPDIR")


def _unfit() -> str | None:
    if sys.platform != "linux" or platform.machine() not in MACHINES:
        return "needs Linux on x86-64 or ARM64"
    from skills.sandbox.supervisor import restrictions

    if not (version := restrictions.landlock_version()):
        return "is turned off in this kernel"
    return None if version >= _OLDEST else "needs Linux 6.12 or later"


LANDLOCK = Sandbox(
    "Landlock",
    _launch,
    _unfit,
    needs="seccomp, and kernel.yama.ptrace_scope at 1 or less",
    caveat="This sandbox has $TMPDIR in place of /tmp, no /dev/shm or /proc, and cannot run servers.",
)
