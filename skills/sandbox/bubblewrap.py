"""The sandbox made of namespaces, in which a command has files, processes and a network of its own."""

import platform
import shutil
import sys
import sysconfig
from pathlib import Path

from skills.memory_use import SCRATCH
from skills.sandbox.interface import PROXY_PORT, Access, Launch, Sandbox, system_paths
from skills.sandbox.system_calls import filter_for_bubblewrap

_LISTENER = Path(__file__).with_name("listener.py")


def _launch(access: Access) -> Launch:
    readable, first = [*system_paths(), *access.readable], []
    if access.channel is not None:
        python = Path(sys.base_prefix, "bin", f"python{sysconfig.get_config_var('LDVERSION')}")
        readable += [python, Path(sys.base_prefix, "lib"), Path(sysconfig.get_path("stdlib")), _LISTENER]
        first = [str(python), "-I", "-S", str(_LISTENER), str(access.channel), str(PROXY_PORT)]
    words = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    words += ["--seccomp", "0", "--hostname", "sandbox", "--proc", "/proc", "--dev", "/dev"]
    for scratch in SCRATCH:
        words += ["--size", str(access.settings.file_megabytes * 2**20), "--tmpfs", scratch]
    words += [word for path in _outermost(readable) for word in ("--ro-bind-try", path, path)]
    words += ["--bind", str(access.folder), str(access.inside), "--chdir", str(access.inside)]
    words += ["--remount-ro", "/dev", "--remount-ro", "/proc", "--remount-ro", "/", *first]
    return Launch(words, filter_for_bubblewrap(platform.machine()), {"HOME": "/tmp", "TMPDIR": "/tmp"})


def _outermost(paths: list[Path]) -> list[str]:
    """Leaves out each path that another one shows already, since every mount takes time."""
    names = dict.fromkeys(map(str, paths))
    folders = tuple(f"{name}/" for name in names)
    return [name for name in names if not name.startswith(folders)]


BUBBLEWRAP = Sandbox(
    "bubblewrap",
    _launch,
    unfit=lambda: None if shutil.which("bwrap") else "is not installed",
    needs="version 0.7 or later, and user namespaces",
    folder_at=Path("/task"),
)
