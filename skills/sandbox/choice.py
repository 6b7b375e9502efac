"""Which sandbox works on this machine. The first question blocks while each is tried."""

import subprocess
import tempfile
from functools import cache
from pathlib import Path

from skills.sandbox.bubblewrap import BUBBLEWRAP
from skills.sandbox.interface import ENVIRONMENT, Access, Sandbox
from skills.sandbox.landlock import LANDLOCK
from skills.settings import Shell


def sandbox_in_use() -> Sandbox | None:
    return tried()[0]


def sandbox_problem() -> str | None:
    """Why commands cannot be confined here, if they cannot."""
    sandbox, problems = tried()
    return None if sandbox else f"{', and '.join(problems)}; until one works, each command asks first"


@cache
def tried() -> tuple[Sandbox | None, tuple[str, ...]]:
    """The first that works, and what is wrong with those before it."""
    problems = list[str]()
    for sandbox in (BUBBLEWRAP, LANDLOCK):
        if not (problem := sandbox.unfit() or _failure(sandbox)):
            return sandbox, tuple(problems)
        problems.append(f"{sandbox.name} {problem}")
    return None, tuple(problems)


def _failure(sandbox: Sandbox) -> str | None:
    try:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name).resolve()
            launch = sandbox.launch(Access(folder, sandbox.folder_at or folder, (), Shell()))
            trial = subprocess.run(
                [*launch.words, "/bin/sh", "-c", "chmod 700 ."],
                env=ENVIRONMENT,
                cwd=folder,
                input=launch.stdin,
                capture_output=True,
                timeout=10,
            )
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"could not be run ({type(error).__name__})"
    said = trial.stderr.decode(errors="replace").strip().rpartition("\n")[2][:200]
    return f"does not work here ({said}); it needs {sandbox.needs}" if trial.returncode else None
