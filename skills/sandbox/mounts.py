"""Checking the operator's mounts against the machine."""

from collections.abc import Sequence
from pathlib import Path


def mount_problems(mounts: Sequence[Path], config_folder: Path, data_dir: Path) -> list[str]:
    """Links are followed, as the sandboxes follow them."""
    problems, data = [], data_dir.resolve()
    for mount in mounts:
        if not (real := mount.resolve()).exists():
            problems.append(f"{mount} does not exist; install it, or take it out")
        elif real.is_relative_to(data) or any(
            it.is_relative_to(real) for it in (data, config_folder.resolve())
        ):
            problems.append(f"{mount} would show commands the bot's config or data; name a narrower folder")
    return problems
