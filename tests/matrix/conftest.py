import asyncio
from contextlib import asynccontextmanager, suppress
from uuid import uuid4

import pytest

from adapters.interface import Place
from adapters.matrix.account import connect
from adapters.matrix.settings import Settings
from tests.host import RecordingHost
from tests.platforms.matrix import open_chat
from tests.waiting import until


class Agent:
    """The running adapter, with no bot behind it."""

    def __init__(self, account, host):
        self.host, self.me = host, account.me
        self.listener, self.writer, self.directory = account.listener, account.writer, account.directory

    async def healthy(self):
        await until(lambda: self.listener.problem is None, lambda: self.listener.problem)

    async def reads(self, event):
        """What the event with this id means, once it has been delivered."""
        delivery = await until(lambda: self.host.deliveries.get(event), f"the delivery of {event}")
        return await self.listener.read(delivery.payload)

    async def events(self, count):
        """Everything delivered so far, once there is at least this much."""
        await until(lambda: len(self.host.deliveries) >= count, lambda: self.host.deliveries)
        return [await self.reads(event) for event in list(self.host.deliveries)]

    async def texts_up_to(self, last):
        await self.reads(last)
        return [event.text for event in await self.events(1) if event]

    async def show(self, room, post, thread=None, key="key", mark=None):
        [page] = self.writer.render(key, post)
        return await self.writer.post(Place(room, thread), mark or uuid4().hex, page)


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
        async with connect(Settings(**chat.account(name) | changes), host) as account:
            listening = asyncio.create_task(account.listener.listen())
            try:
                await (agent := Agent(account, host)).healthy()
                yield agent
            finally:
                listening.cancel()
                with suppress(asyncio.CancelledError):
                    await listening

    return run


@pytest.fixture
async def agent(running):
    async with running() as agent:
        yield agent


@pytest.fixture
async def room(chat, agent):
    return await chat.room("ann", "bob")
