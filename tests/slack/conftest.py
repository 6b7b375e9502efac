from contextlib import asynccontextmanager

import pytest

from adapters.slack.account import connect
from adapters.slack.settings import Settings
from tests.host import RecordingHost
from tests.platforms.adapter import Agent, serving
from tests.platforms.slack import open_chat
from tests.waiting import until


@pytest.fixture
def chat_options():
    return {}


@pytest.fixture
async def chat(chat_options):
    async with open_chat(**chat_options) as chat:
        # A late retry would hide a catch-up that missed something.
        chat.slack.links["helper"].retry_pauses = (0,)
        yield chat


@pytest.fixture
def host(tmp_path):
    return RecordingHost(tmp_path)


@pytest.fixture
def running(chat, host):
    @asynccontextmanager
    async def run():
        async with (
            connect(Settings(**chat.account("helper")), host) as account,
            serving(host, chat.extra_config.get("server"), "/slack/helper"),
            Agent(account, host).listening() as agent,
        ):
            yield agent
        await until(lambda: not chat.slack.links["helper"].sockets)

    return run


@pytest.fixture
async def room(chat):
    return await chat.room("ann", "bob", "gus", "zed", "robo", name="ops")


@pytest.fixture
async def agent(running, room):
    async with running() as agent:
        yield agent
