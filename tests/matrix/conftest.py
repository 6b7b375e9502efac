from contextlib import asynccontextmanager
from uuid import uuid4

import pytest

from adapters.matrix.account import connect
from adapters.matrix.settings import Settings
from tests.host import RecordingHost
from tests.platforms.adapter import Agent
from tests.platforms.matrix import open_chat
from tests.waiting import until


class MatrixAgent(Agent):
    async def reads(self, event):
        """What the event with this id means, once it has been delivered."""
        delivery = await until(lambda: self.host.deliveries.get(event), f"the delivery of {event}")
        return await self.listener.read(delivery.payload)

    async def events(self, count):
        """One for each delivery so far, or None, once there are at least this many."""
        await until(lambda: len(self.host.deliveries) >= count, lambda: self.host.deliveries)
        return [await self.reads(event) for event in list(self.host.deliveries)]

    async def texts_up_to(self, last):
        await self.reads(last)
        return [event.text for event in await self.events(1) if event]

    async def show(self, room, post, thread=None, key="key", mark=None):
        """A mark is a transaction id, so each post needs its own."""
        return await super().show(room, post, thread, key, mark or uuid4().hex)


@pytest.fixture
def encrypted():
    return False


@pytest.fixture
async def chat(synapse, encrypted):
    async with open_chat(synapse, encrypted=encrypted) as chat:
        yield chat


@pytest.fixture
def host(tmp_path):
    return RecordingHost(tmp_path / "helper")


@pytest.fixture
def running(chat, host):
    @asynccontextmanager
    async def run(name="helper", host=host, **changes):
        async with (
            connect(Settings(**chat.account(name) | changes), host) as account,
            MatrixAgent(account, host).listening() as agent,
        ):
            yield agent

    return run


@pytest.fixture
async def agent(running):
    async with running() as agent:
        yield agent


@pytest.fixture
async def room(chat, agent):
    return await chat.room("ann", "bob")
