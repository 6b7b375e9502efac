"""Opens one organisation: its config, its database, and the three parts that need both."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

from bot.core.config.errors import extra_needed
from bot.core.config.load import Loaded
from bot.core.config.schema import Config
from bot.core.connections import Connections
from bot.core.identities import Identities
from bot.core.paths import Paths
from gate.roles import Roles
from storage import notes, signals, sqlite
from storage.database import Store


@dataclass(frozen=True, slots=True)
class Workspace:
    """One organisation's parts, for code that needs several of them. Other code takes just what it uses."""

    loaded: Loaded
    store: Store
    identities: Identities
    connections: Connections
    paths: Paths

    @property
    def config(self) -> Config:
        return self.loaded.config

    @property
    def roles(self) -> Roles:
        return self.identities.roles


@asynccontextmanager
async def opened(loaded: Loaded, *, as_the_bot: bool = False) -> AsyncIterator[Workspace]:
    loaded.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    name, pipe = loaded.config.workspace, loaded.data_dir / "signals"
    async with AsyncExitStack() as stack:
        if url := loaded.config.storage.url:
            with extra_needed("storage.url", "postgres"):
                from storage import postgres
            opening = postgres.open_store(url.get_secret_value(), loaded.secrets, name, listen=as_the_bot)
            store = await stack.enter_async_context(opening)
        else:
            opening = sqlite.open_store(loaded.data_dir / "threadwork.db", loaded.secrets, name)
            store = await stack.enter_async_context(opening)
            if as_the_bot:
                stack.enter_context(signals.receiving(pipe, store.deliver))
            else:
                store.tell_others = partial(signals.send, pipe)
        identities = Identities(loaded.config, store)
        stack.push_async_callback(identities.close)
        await identities.learn({})
        async with store.reading() as tx:
            restores = tuple(sorted(map(int, await notes.read(tx, "restores"))))
        paths = Paths(loaded.data_dir, loaded.config.server.public_url, restores)
        yield Workspace(loaded, store, identities, Connections(loaded, store, signs_in=as_the_bot), paths)
