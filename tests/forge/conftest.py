import pytest

from skills.forge import client, tools
from skills.forge.client import Forge
from skills.forge.settings import Settings
from tests.forge.bench import ForgeBench
from tests.forge.checkouts import PROJECT, Developer, Worker
from tests.programs import program


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(tools, "STILL_AT_WORK", 0.05)
    monkeypatch.setattr(client, "FIRST_PAUSE", 0.01)


@pytest.fixture
async def repo(gitea):
    return await gitea.repo()


@pytest.fixture
async def bench_for(tmp_path):
    """Makes a bench from `[forges]` tables."""
    opened = []

    def make(task="task", /, **tables):
        forges = [Forge(name, Settings(**table)) for name, table in tables.items()]
        opened.extend(forges)
        return ForgeBench(tmp_path / "data" / "tasks" / task, forges)

    yield make
    for forge in opened:
        await forge.close()


@pytest.fixture
async def project(repo):
    """A repository whose one test fails."""
    await repo.push(PROJECT)
    return repo


@pytest.fixture
def ann(project, tmp_path):
    return Developer(project, tmp_path / "ann")


@pytest.fixture
def worker_for(bench_for, gitea):
    """`more` goes into the forge's table."""
    program("bwrap")
    return lambda repo, task="task", **more: Worker(bench_for(task, work=gitea.config(**more)), repo)


@pytest.fixture
def worker(worker_for, project):
    return worker_for(project)
