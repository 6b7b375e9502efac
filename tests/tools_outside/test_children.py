"""Programs that end before the bot has turned to them, as quick ones do on a busy host."""

import asyncio
from contextlib import asynccontextmanager

import pytest
import uvloop

from skills import processes
from skills.mcp import Server
from skills.settings import Mcp
from tests.waiting import until


@pytest.fixture(autouse=True)
def busy_host(monkeypatch):
    child = processes.child

    @asynccontextmanager
    async def already_over(*command, **options):
        async with child(*command, **options) as process:
            await process.wait()
            await until(process.stdin.is_closing)
            await asyncio.sleep(0)
            yield process

    monkeypatch.setattr(processes, "child", already_over)


@pytest.mark.parametrize("stdin", [b"", b"never read"])
def test_a_program_that_has_already_ended_is_reported_as_it_ended(stdin):
    ran = uvloop.run(processes.run(["/bin/echo", "deployed"], {}, None, seconds=20, stdin=stdin))
    assert (ran.status, ran.report) == (0, "deployed\n")


def test_a_server_that_has_already_ended_is_reported_by_its_last_words():
    async def start():
        server, unheard = Server("s", Mcp(command=["sh", "-c", "echo set JIRA_URL >&2"])), []
        asyncio.get_running_loop().set_exception_handler(lambda loop, context: unheard.append(context))
        problem = await server.start()
        await server.close()
        return problem, unheard

    assert uvloop.run(start()) == ("it ended, saying: set JIRA_URL", [])
