"""What the bot offers an adapter."""

from collections.abc import Mapping, Sequence

from adapters.interface import Delivery, Handler
from adapters.posts import Post
from bot.core.workspace import Workspace
from bot.delivery.view.overview import overview
from bot.delivery.view.wanted import Wanted
from storage import inbox, outbox, tasks
from storage import notes as stored_notes
from storage.chat import Person


class AccountHost:
    def __init__(self, workspace: Workspace, platform: str, handle: str) -> None:
        self.handle, self.platform = handle, platform
        self.name = tasks.account_name(platform, handle)
        self.folder = workspace.paths.data / "accounts" / platform / handle
        self.people: Sequence[str] = list(workspace.config.references(platform).values())
        self.address = workspace.config.server.address
        self.routes: dict[str, Handler] = {}
        self.retries = 0
        self._workspace, self._store = workspace, workspace.store

    async def accept(self, deliveries: Sequence[Delivery], notes: Mapping[str, str] | None = None) -> None:
        async with self._store.transaction() as tx:
            await inbox.put(tx, self.name, ((each.key, each.room, each.payload) for each in deliveries))
            await stored_notes.write(tx, self.name, notes or {})

    async def notes(self) -> dict[str, str]:
        async with self._store.reading() as tx:
            return await stored_notes.read(tx, self.name)

    async def threads(self, room: str) -> list[str]:
        async with self._store.reading() as tx:
            copies = await outbox.copies_in(tx, self.name, room)
            return copies + await tasks.threads(tx, self.platform, self.handle, room)

    async def post(self, key: str) -> Post | None:
        async with self._store.reading() as tx:
            entry = await outbox.get(tx, self.name, key)
        return Wanted.decoded(entry.wanted).post if entry else None

    async def overview(self, person: Person) -> Post:
        return await overview(self._workspace, person)

    async def retry_unreadable(self) -> None:
        self.retries += 1
        async with self._store.transaction() as tx:
            await inbox.resume(tx, self.name)

    def route(self, name: str, handler: Handler) -> str | None:
        self.routes[name] = handler
        public = self._workspace.config.server.public_url
        return public and f"{public}/{self.name}/{name}"
