import pytest

from skills.forge import client, tools
from skills.forge.client import Forge
from skills.forge.settings import Settings
from tests.forge.bench import ForgeBench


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

    def make(**tables):
        forges = [Forge(name, Settings(**table)) for name, table in tables.items()]
        opened.extend(forges)
        return ForgeBench(tmp_path / "task", forges)

    yield make
    for forge in opened:
        await forge.close()
