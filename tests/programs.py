"""System programs that some tests need. `.ci/run` installs them all."""

import os
import shutil

import pytest

from skills.sandbox.landlock import LANDLOCK


def needs_landlock():
    if problem := LANDLOCK.unfit():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"Landlock {problem}")


def without_bubblewrap(folder):
    """A PATH on which bubblewrap fails as it does in Docker. A bot that starts with it uses Landlock."""
    (blocked := folder / "blocked" / "bwrap").parent.mkdir(exist_ok=True)
    blocked.write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1\n")
    blocked.chmod(0o755)
    return f"{blocked.parent}:{os.environ['PATH']}"


def program(name):
    """Its path. Without it the test is skipped, except in CI, where it fails."""
    if path := shutil.which(name):
        return path
    (pytest.fail if os.environ.get("CI") else pytest.skip)(
        f"{name} is not installed; .ci/run shows how to get it"
    )
