from contextlib import asynccontextmanager

import pytest

from adapters.mattermost.account import connect
from adapters.mattermost.settings import Settings
from tests.host import RecordingHost
from tests.platforms.adapter import Agent, serving
from tests.platforms.mattermost import open_chat


@pytest.fixture
async def chat(request):
    async with open_chat(**getattr(request, "param", {})) as chat:
        yield chat


@pytest.fixture
def host(chat, tmp_path):
    return RecordingHost(tmp_path, public_url=chat.extra_config.get("server", {}).get("public_url"))


@pytest.fixture
def running(chat, host):
    @asynccontextmanager
    async def run(**changes):
        async with (
            connect(Settings(**chat.account("helper") | changes), host) as account,
            serving(host, chat.extra_config.get("server")),
            Agent(account, host).listening() as agent,
        ):
            yield agent

    return run


@pytest.fixture
async def room(chat):
    return await chat.room("ann", "bob", "gus", "robo")


@pytest.fixture
async def agent(running, room):
    async with running() as agent:
        yield agent
