"""What every sandbox is told and gives back, and what all of them let a command read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from skills.processes import Watch
from skills.settings import Shell

ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8"}
PROXY_PORT = 3128
"""Where a command finds the proxy, at 127.0.0.1."""

_SYSTEM = (
    # Not the whole of /usr: config files are often kept in /usr/src or /usr/local/etc.
    *(f"{top}/{name}" for top in ("", "/usr", "/usr/local") for name in ("bin", "sbin", "lib", "lib64")),
    *(f"{top}/{name}" for top in ("/usr", "/usr/local") for name in ("include", "libexec", "share")),
    *(f"/etc/{name}" for name in ("alternatives", "fonts", "ld.so.cache")),
)


@cache
def system_paths() -> tuple[Path, ...]:
    """The system's programs and libraries, and the settings without which Java does not start."""
    return (*(path for path in map(Path, _SYSTEM) if path.exists()), *Path("/etc").glob("java-*"))


@dataclass(frozen=True, slots=True)
class Access:
    """What one command may use."""

    folder: Path
    inside: Path
    """Where the command finds `folder`."""
    readable: tuple[Path, ...]
    settings: Shell
    channel: int | None = None
    """A socket on which the proxy takes a listening socket, or connections one by one."""


@dataclass(frozen=True, slots=True)
class Launch:
    words: list[str]
    """What goes before a program and its arguments to confine it."""
    stdin: bytes
    env: Mapping[str, str]
    """Variables that the command needs in this sandbox."""
    watches: tuple[Watch, ...] = ()


@dataclass(frozen=True, slots=True)
class Sandbox:
    name: str
    launch: Callable[[Access], Launch]
    unfit: Callable[[], str | None]
    """Why it is not worth trying on this machine, if it is not."""
    needs: str
    """What an admin should check when it fails."""
    folder_at: Path | None = None
    """Where it shows a command's folder, if it can show it elsewhere than at its own path."""
    caveat: str = ""
    """What the model must know to work in it."""
