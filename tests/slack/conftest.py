import asyncio
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import pytest
from aiohttp import web

from adapters.interface import Place
from adapters.slack.account import connect
from adapters.slack.settings import Settings
from tests.host import RecordingHost
from tests.platforms.slack import open_chat
from tests.waiting import until


class Agent:
    """The running adapter, with no bot behind it."""

    def __init__(self, account, host):
        self.host, self.me = host, account.me
        self.listener, self.writer, self.directory = account.listener, account.writer, account.directory

    async def healthy(self):
        await until(lambda: self.listener.problem is None, lambda: self.listener.problem)

    async def events(self, count):
        """Everything accepted so far, once there is at least this much."""
        await until(lambda: len(self.host.deliveries) >= count, lambda: self.host.deliveries)
        read = [await self.listener.read(item.payload) for item in list(self.host.deliveries.values())]
        return [event for event in read if event]

    async def texts(self, count):
        return [event.text for event in await self.events(count)]

    async def show(self, room, post, thread=None, key="key"):
        self.host.posts[key] = post
        [page] = self.writer.render(key, post)
        return await self.writer.post(Place(room, thread), key, page)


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
        async with AsyncExitStack() as stack:
            account = await stack.enter_async_context(connect(Settings(**chat.account("helper")), host))
            if server := chat.extra_config.get("server"):
                app = web.Application()
                app.router.add_post("/slack/helper/events", host.routes["events"])
                await (runner := web.AppRunner(app)).setup()
                stack.push_async_callback(runner.cleanup)
                await web.TCPSite(runner, "127.0.0.1", int(server["listen"].split(":")[1])).start()
            listening = asyncio.create_task(account.listener.listen())
            try:
                await (agent := Agent(account, host)).healthy()
                yield agent
            finally:
                listening.cancel()
                with suppress(asyncio.CancelledError):
                    await listening
        await until(lambda: not chat.slack.links["helper"].sockets)

    return run


@pytest.fixture
async def room(chat):
    return await chat.room("ann", "bob", "gus", "zed", "robo", name="ops")


@pytest.fixture
async def agent(running, room):
    async with running() as agent:
        yield agent
