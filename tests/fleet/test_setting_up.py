import asyncio
import sys
from asyncio.subprocess import PIPE
from pathlib import Path

import pytest

from tests.bots import Process
from tests.ops import free_port
from tests.team import Team

WITHOUT = "import sys; sys.modules.update(dict.fromkeys({})); from bot.app.commands import main; main()"
NO_EXTRAS = ["asyncpg", "temporalio"]


@pytest.fixture
async def team(chat, model, ops, tmp_path):
    team = Team(chat, model, Process(tmp_path), ops)
    yield team
    await team.bot.kill()


async def refusal(team, tables, *options, without=()):
    """The one line with which `threadwork run` gives up."""
    team.configure(tables=tables, mcp=[], provider="openai")
    command = sys.executable, "-c", WITHOUT.format(without), "run", "--config", team.bot.path, *options
    process = await asyncio.create_subprocess_exec(*command, stderr=PIPE)
    [line] = (await process.communicate())[1].decode().splitlines()
    assert process.returncode in (1, 2)
    return line


async def test_the_default_install_loads_neither_library(team):
    await team.start(mcp=[], provider="openai")
    team.model.will("Hello.")
    await (await team.says("ann", "@helper hi")).sees("Hello.")
    loaded = await asyncio.to_thread(Path(f"/proc/{team.bot.process.pid}/maps").read_text)
    assert "uvloop" in loaded and not any(name in loaded for name in NO_EXTRAS)


async def test_a_missing_extra_is_named(team, database):
    tables = {"storage": {"url": database.url}, "temporal": {"address": f"127.0.0.1:{free_port()}"}}
    assert ".[postgres]" in await refusal(team, tables, without=NO_EXTRAS)
    assert ".[temporal]" in await refusal(team, tables, without=["temporalio"])


@pytest.mark.parametrize("rest", ["127.0.0.1:{port}/threadwork", "127.0.0.1:hunter2hunter2/threadwork"])
async def test_an_unreachable_postgres_is_named_without_its_password(team, rest):
    url = "postgresql://bot:hunter2hunter2@" + rest.format(port=free_port())
    line = await refusal(team, {"storage": {"url": url}})
    assert "PostgreSQL cannot be reached" in line and "correct storage.url" in line and "hunter2" not in line


async def test_an_unreachable_temporal_or_a_wrong_namespace_is_named(team, database, temporal):
    tables = {"storage": {"url": database.url}, "temporal": {"address": f"127.0.0.1:{free_port()}"}}
    assert "temporal.address: Temporal does not answer" in await refusal(team, tables)
    line = await refusal(team, {"temporal": {"address": temporal.address, "namespace": "typo"}})
    assert "temporal.namespace" in line and "typo" in line


async def test_a_role_needs_temporal(team):
    assert "--role worker needs this table" in await refusal(team, {}, "--role", "worker")
