import logging
import os
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
import uvloop

from tests.bots import Forked, InProcess
from tests.fleet.fleet import Fleet
from tests.fleet.servers import Postgres, Temporal
from tests.gitea import running_gitea
from tests.loopback import on_uvloop, sitecustomize  # noqa: F401 - it guards from when it is imported.
from tests.ops import Ops, free_port, listening
from tests.platforms import matrix, mattermost, slack
from tests.platforms.synapse import running_synapse
from tests.stand_ins.model import serve_model
from tests.team import Team

NOT_ON_A_FLEET = {
    "test_history_from_before_the_very_first_start_is_never_work": "it deletes the SQLite file",
}


def pytest_addoption(parser):
    parser.addoption(
        "--fleet",
        action="store_true",
        help="run the bot as a gateway and two workers, on PostgreSQL and Temporal",
    )


def pytest_asyncio_loop_factories():
    """The loop that the bot runs on. It is stricter than asyncio's own."""
    return {"uvloop": uvloop.new_event_loop}


def pytest_collection_modifyitems(config, items):
    if config.getoption("fleet"):
        config.hook.pytest_deselected(items=[item for item in items if item.originalname in NOT_ON_A_FLEET])
        items[:] = [item for item in items if item.originalname not in NOT_ON_A_FLEET]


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


@pytest.fixture
def patch(monkeypatch, request):
    if request.config.getoption("fleet"):
        pytest.skip("it patches the bot inside the test's process")
    return monkeypatch.setattr


@pytest.fixture(scope="session")
def synapse(tmp_path_factory):
    with running_synapse(tmp_path_factory.mktemp("synapse")) as server:
        yield server


@pytest.fixture(scope="session")
def gitea(tmp_path_factory):
    with running_gitea(tmp_path_factory.mktemp("gitea")) as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def temporal():
    with Temporal() as server:
        yield server


@pytest.fixture
def database(postgres):
    """An empty one, in PostgreSQL."""
    with postgres.database() as database:
        yield database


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


@asynccontextmanager
async def on_a_fleet(request, chat, model, ops):
    fleet = Fleet(*map(request.getfixturevalue, ("tmp_path", "database", "temporal")))
    try:
        with fleet.relaying():
            yield Team(chat, model, fleet, ops)
    finally:
        await fleet.kill()
        print(fleet.log)
    assert "Traceback" not in fleet.log or request.node.get_closest_marker("logs_errors")


@pytest.fixture
async def fleet_team(chat, model, ops, request):
    """On a fleet, with or without `--fleet`."""
    async with on_a_fleet(request, chat, model, ops) as team:
        yield team


@pytest.fixture
async def team(chat, model, ops, tmp_path, caplog, request):
    if request.config.getoption("fleet"):
        async with on_a_fleet(request, chat, model, ops) as team:
            yield team
        return
    team = Team(chat, model, InProcess(tmp_path), ops)
    yield team
    await team.bot.stop()
    errors = [r for r in caplog.get_records("call") if r.name.startswith("bot") and r.exc_info]
    assert not errors or request.node.get_closest_marker("logs_errors"), logging.Formatter().format(errors[0])


@pytest.fixture
async def real_team(chat, model, ops, tmp_path, request):
    """In a process of its own, which can be killed."""
    if request.config.getoption("fleet"):
        async with on_a_fleet(request, chat, model, ops) as team:
            yield team
        return
    team = Team(chat, model, Forked(tmp_path), ops)
    yield team
    await team.bot.kill()
