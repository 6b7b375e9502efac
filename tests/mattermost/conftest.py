import asyncio
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import pytest
from aiohttp import web

from adapters.interface import Place
from adapters.mattermost.account import connect
from adapters.mattermost.settings import Settings
from tests.host import RecordingHost
from tests.platforms.mattermost import open_chat
from tests.waiting import until


class Agent:
    """The running adapter, with no bot behind it."""

    def __init__(self, account, host):
        self.host, self.me = host, account.me
        self.listener, self.writer, self.directory = account.listener, account.writer, account.directory

    async def healthy(self):
        await until(lambda: self.listener.problem is None, lambda: self.listener.problem)

    async def events(self, count=0):
        """What everything accepted so far means, once that is at least `count` events."""

        async def enough():
            events[:] = filter(None, [await self.listener.read(each.payload) for each in self._accepted()])
            return len(events) >= count

        events = []
        await until(enough, lambda: f"{count} events, with {events}", seconds=10)
        return events

    async def texts(self, count=0):
        return [event.text for event in await self.events(count)]

    async def show(self, room, post, thread=None, key="key"):
        self.host.posts[key] = post
        [page] = self.writer.render(key, post)
        return await self.writer.post(Place(room, thread), key, page)

    async def change(self, room, message, post, thread=None, key="key"):
        [page] = self.writer.render(key, post)
        await self.writer.edit(Place(room, thread), message, key, page)

    def _accepted(self):
        return list(self.host.deliveries.values())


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
        async with AsyncExitStack() as stack:
            settings = Settings(**chat.account("helper") | changes)
            account = await stack.enter_async_context(connect(settings, host))
            if host.public_url:
                app = web.Application()
                app.add_routes(web.post(f"/{name}", handler) for name, handler in host.routes.items())
                await (runner := web.AppRunner(app)).setup()
                stack.push_async_callback(runner.cleanup)
                await web.TCPSite(runner, "127.0.0.1", int(host.public_url.rpartition(":")[2])).start()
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
async def room(chat):
    return await chat.room("ann", "bob", "gus", "robo")


@pytest.fixture
async def agent(running, room):
    async with running() as agent:
        yield agent
