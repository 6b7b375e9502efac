"""System programs that some tests need. `.ci/run` installs them all."""

import os
import shutil

import pytest


def program(name):
    """Its path. Without it the test is skipped, except in CI, where it fails."""
    if path := shutil.which(name):
        return path
    (pytest.fail if os.environ.get("CI") else pytest.skip)(
        f"{name} is not installed; .ci/run shows how to get it"
    )
