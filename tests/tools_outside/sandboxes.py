"""Fixtures that choose the shell's sandbox, so that one test holds for each."""

import shlex
from pathlib import Path

import pytest

from skills.sandbox import choice, sandbox_in_use
from skills.sandbox.supervisor import restrictions
from skills.settings import Shell
from skills.shell import shell_tool
from tests.programs import needs_landlock, program, without_bubblewrap
from tests.tools import Bench


@pytest.fixture
def bubblewrap():
    program("bwrap")
    assert sandbox_in_use().name == "bubblewrap"


@pytest.fixture
def landlock(monkeypatch, tmp_path):
    needs_landlock()
    monkeypatch.setenv("PATH", without_bubblewrap(tmp_path))
    choice.tried.cache_clear()
    assert sandbox_in_use().name == "Landlock"
    yield
    choice.tried.cache_clear()


@pytest.fixture
def unconfined(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", without_bubblewrap(tmp_path))
    monkeypatch.setattr(restrictions, "landlock_version", lambda: 5)
    choice.tried.cache_clear()
    yield
    choice.tried.cache_clear()


@pytest.fixture(params=["bubblewrap", "Landlock"])
def sandboxed(request):
    request.getfixturevalue(request.param.lower())
    return request.param


@pytest.fixture(params=["bubblewrap", "Landlock", "unconfined"])
def either(request):
    request.getfixturevalue(request.param.lower())
    return request.param


@pytest.fixture
def sh(folder):
    return lambda command, **table: Bench(folder, [shell_tool(Shell(**table))]).call("shell", command=command)


def python(code):
    """A command that runs this code."""
    if not Path("/usr/bin/python3").exists():
        pytest.skip("the sandbox has no Python")
    modules = "ctypes, fcntl, mmap, os, resource, socket, tempfile, time"
    return "python3 -c " + shlex.quote(f"import {modules}\n{code}")


def attempts(*statements):
    """A command that tries each statement, and prints those that worked."""
    tried = "try: exec(each); print(each)\n    except OSError: pass"
    return python(f"for each in {statements!r}:\n    {tried}\nprint('That is all.', end='')")
