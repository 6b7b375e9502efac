import logging
import os
from pathlib import Path

import pytest

from tests.bots import InProcess, Process
from tests.loopback import sitecustomize
from tests.ops import Ops, free_port, listening
from tests.platforms import matrix, mattermost, slack
from tests.platforms.synapse import running_synapse
from tests.stand_ins.model import serve_model
from tests.team import Team


@pytest.fixture(autouse=True)
def loopback_only(tmp_path_factory, monkeypatch):
    log = tmp_path_factory.getbasetemp() / "dialled"
    log.write_text("")
    monkeypatch.setenv("DIALLED_LOG", str(log))
    monkeypatch.setenv("PYTHONPATH", str(Path(sitecustomize.__file__).parent))
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("THREADWORK_", "ANTHROPIC_", "OPEN")):
            monkeypatch.delenv(name)
    yield log
    assert not log.read_text(), "the test dialled something other than loopback"


@pytest.fixture(scope="session")
def synapse(tmp_path_factory):
    with running_synapse(tmp_path_factory.mktemp("synapse")) as server:
        yield server


@pytest.fixture(scope="session")
def shared_ops(tmp_path_factory):
    ops = Ops(tmp_path_factory.mktemp("ops"), free_port())
    with listening(ops.command, ops.port):
        yield ops


@pytest.fixture
def ops(shared_ops):
    shared_ops.reset()
    return shared_ops


@pytest.fixture
def platform():
    """For tests of what is the same everywhere. The contract suite overrides it."""
    return "mattermost"


@pytest.fixture
async def chat(platform, request):
    name, _, variant = platform.partition("-")
    if name == "matrix":
        opening = matrix.open_chat(request.getfixturevalue("synapse"), encrypted=variant == "encrypted")
    elif name == "console":
        from tests.platforms import console

        opening = console.open_chat(request.getfixturevalue("tmp_path"))
    elif name == "slack":
        opening = slack.open_chat(http=variant == "http")
    else:
        opening = mattermost.open_chat(buttons=variant != "reactions")
    async with opening as chat:
        yield chat


@pytest.fixture
async def model():
    async with serve_model() as model:
        yield model
    assert not model.refused, "the provider would have refused a request"


@pytest.fixture
async def team(chat, model, ops, tmp_path, caplog, request):
    team = Team(chat, model, InProcess(tmp_path), ops)
    yield team
    await team.bot.stop()
    errors = [r for r in caplog.get_records("call") if r.name.startswith("bot") and r.exc_info]
    assert not errors or request.node.get_closest_marker("logs_errors"), logging.Formatter().format(errors[0])


@pytest.fixture
async def real_team(chat, model, tmp_path):
    """The installed command in a process of its own, with an MCP server on stdio."""
    team = Team(chat, model, Process(tmp_path), Ops(tmp_path))
    yield team
    await team.bot.kill()
