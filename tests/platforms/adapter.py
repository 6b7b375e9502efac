"""One adapter running against its platform, with no bot behind it."""

import asyncio
from contextlib import asynccontextmanager, suppress

from aiohttp import web

from adapters.interface import Place
from tests.waiting import until


class Agent:
    def __init__(self, account, host):
        self.host, self.me = host, account.me
        self.listener, self.writer, self.directory = account.listener, account.writer, account.directory

    @asynccontextmanager
    async def listening(self):
        task = asyncio.create_task(self.listener.listen())
        try:
            await self.healthy()
            yield self
        finally:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task

    async def healthy(self):
        await until(lambda: self.listener.problem is None, lambda: self.listener.problem)

    async def events(self, count=0):
        """What everything accepted so far means, once that is at least `count` events."""

        async def enough():
            accepted = list(self.host.deliveries.values())
            events[:] = filter(None, [await self.listener.read(each.payload) for each in accepted])
            return len(events) >= count

        events = []
        await until(enough, lambda: f"{count} events, with {events}")
        return events

    async def texts(self, count=0):
        return [event.text for event in await self.events(count)]

    async def show(self, room, post, thread=None, key="key", mark=None):
        self.host.posts[key] = post
        [page] = self.writer.render(key, post)
        return await self.writer.post(Place(room, thread), mark or key, page)

    async def change(self, room, message, post, thread=None, key="key"):
        [page] = self.writer.render(key, post)
        await self.writer.edit(Place(room, thread), message, key, page)


@asynccontextmanager
async def serving(host, server, prefix=""):
    """The routes that the adapter asked for, where the config's `server` table puts them, if it has one."""
    app = web.Application()
    app.add_routes(web.post(f"{prefix}/{name}", handler) for name, handler in host.routes.items())
    await (runner := web.AppRunner(app)).setup()
    try:
        if server:
            await web.TCPSite(runner, "127.0.0.1", int(server["listen"].rpartition(":")[2])).start()
        yield
    finally:
        await runner.cleanup()
