"""How much memory a program and all that it started are holding, in their own pages and elsewhere."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

SCRATCH = ("/tmp", "/dev/shm")
"""The folders of a sandbox whose files are in memory."""
SCRATCH_ON_DISK = "threadwork-scratch-"
"""How the name of a sandbox's scratch folder begins, if it is in the system's temporary folder."""
_SHARED = ("/memfd:", "/SYSV", "/dev/zero")
"""How the kernel names shared memory that is in no folder."""
_AN_INODE = 1024
_A_SOCKET = 2**18
"""What the kernel lets one buffer, by default."""

Held = Iterator[tuple[object, int]]
"""Things that processes may share, each under a key that is the same for all of them, with their bytes."""


def of_family(pid: int) -> tuple[int, int]:
    """How many processes there are, and their bytes together. It blocks."""
    import psutil

    family, own, shared = list[psutil.Process](), 0, dict[object, int]()
    with suppress(psutil.Error):
        top = psutil.Process(pid)
        family = [top, *top.children(recursive=True)]
    for process in family:
        with suppress(psutil.Error):
            own += process.memory_info().rss
        about = Path(f"/proc/{process.pid}")
        with suppress(OSError):  # It has ended, or this is not Linux.
            for key, size in _open(about):
                shared[key] = max(size, shared.get(key, 0))
            mapped = dict(_mapped(about))
            for key, size in (*mapped.items(), *_scratch(about)):
                shared[key] = max(size, shared.get(key, 0))
            own -= min(_resident_shared(about), sum(mapped.values()))  # Those pages are counted once.
    return len(family), own + sum(shared.values())


def _in_no_folder(name: str) -> bool:
    return name.startswith(_SHARED) or (f"/{SCRATCH_ON_DISK}" in name and name.endswith(" (deleted)"))


def _open(process: Path) -> Held:
    for descriptor in (process / "fd").iterdir():
        with suppress(FileNotFoundError):
            if _in_no_folder(name := str(descriptor.readlink())):
                found = descriptor.stat()
                yield found.st_ino, found.st_blocks * 512
            elif name.startswith("socket:"):
                yield name, _A_SOCKET


def _mapped(process: Path) -> Held:
    """A process's memory. A shared mapping counts in full, since its pages outlive the process."""
    sizes = dict[int, int]()
    for line in (process / "maps").read_text(errors="replace").splitlines():
        span, access, _, _, inode, *name = line.split(maxsplit=5)
        if name and _in_no_folder(name[0]) and access.endswith("s"):
            start, end = (int(address, 16) for address in span.split("-"))
            sizes[int(inode)] = sizes.get(int(inode), 0) + end - start
    yield from sizes.items()


def _resident_shared(process: Path) -> int:
    lines = (process / "status").read_text(errors="replace").splitlines()
    return sum(1024 * int(line.split()[1]) for line in lines if line.startswith("RssShmem:"))


def _scratch(process: Path) -> Held:
    """The bytes in a sandboxed process's own temporary folders."""
    for name in SCRATCH:
        with suppress(FileNotFoundError):
            if (device := Path(f"{process}/root{name}").stat().st_dev) != Path(name).stat().st_dev:
                use = os.statvfs(f"{process}/root{name}")
                files = (use.f_files - use.f_ffree) * _AN_INODE
                yield (name, device), (use.f_blocks - use.f_bfree) * use.f_frsize + files
