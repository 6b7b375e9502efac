"""The `[forges.NAME.setup."OWNER/REPO"]` table."""

from typing import Annotated

from pydantic import Field, PositiveFloat

from skills.settings import Host
from storage.settings import Table

_LOCK_FILES = (
    "*.lock *.lockfile *-lock.json *-lock.yaml requirements*.txt constraints*.txt "
    "pyproject.toml setup.py setup.cfg package.json go.sum pom.xml"
)


class Setup(Table):
    command: Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
    """A shell command that installs what the repository needs into its own folder, such as `"npm ci"`."""
    hosts: list[Host] = []
    """The hosts that it may reach. The agent's own commands reach only `shell.allowed_hosts`."""
    lock_files: list[str] = _LOCK_FILES.split()
    """It runs again when one of these changes on the default branch. Each is a name or a path, with `*`."""
    timeout_seconds: PositiveFloat = 480
    """How long it may take."""
