"""One organisation: its config, its rows, and the parts that are running for it."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

from bot.config.errors import extra_needed
from bot.config.load import Loaded
from bot.config.schema import PLATFORMS
from bot.lanes import Lanes
from gate.roles import Roles
from storage import notes, relay, sqlite
from storage.chat import Person
from storage.database import Store
from storage.settings import Restricted
from storage.steps import Step
from storage.tasks import Task

if TYPE_CHECKING:
    from adapters.interface import Directory
    from bot.agents.equipment import Equipment


class Workspace:
    equipment: "Equipment"
    """Only in a process that runs tasks."""

    def __init__(self, loaded: Loaded, store: Store, *, as_the_bot: bool) -> None:
        self.config, self.data_dir, self.store = loaded.config, loaded.data_dir, store
        self.loaded = loaded
        self.as_the_bot = as_the_bot
        """False in a command, which the operator runs and which signs in nowhere."""
        self.roles = Roles()
        self.ids: dict[str, str] = {}
        """The platforms' ids for what the config names: "slack/helper", "slack U123", "room slack:#ops"."""
        self._restores: list[int] = []
        self.closing = False
        self._directories: dict[str, Directory] = {}
        self._signed_in = asyncio.Event()
        self._relearning = Lanes("Reading ids", lambda key, poked: self.learn_ids({}))
        store.listeners["ids"] = store.listeners["missed ids"] = self._relearning.poke

    async def directory(self, account: str) -> "Directory":
        """Waits until the account has signed in."""
        while not (directory := self.connected(account)):
            await self._signed_in.wait()
        return directory

    def connected(self, account: str) -> "Directory | None":
        platform, _, handle = account.partition("/")
        exists = (agent := self.config.agents.get(handle)) and platform in ("console", *agent.platforms)
        if account in self._directories or not (self.config.temporal and exists):
            return self._directories.get(account)
        from bot.gateway.errands import Remote

        return cast("Directory", Remote(self.store, account, self.data_dir / "errands"))

    @contextmanager
    def holding(self, account: str, directory: "Directory") -> Iterator[None]:
        """For as long as this process is the account's gateway."""
        self._directories[account] = directory
        self._signed_in.set()
        self._signed_in = asyncio.Event()
        try:
            yield
        finally:
            del self._directories[account]

    async def learn_ids(self, ids: Mapping[str, str]) -> None:
        """Store these, and read all that are known, so that a process with no gateway has them too."""
        news = {name: id for name, id in ids.items() if self.ids.get(name) != id}
        async with self.store.transaction() if news else self.store.reading() as tx:
            if news:
                await notes.write(tx, "ids", news)
                tx.signal("ids", "")
            self.ids = await notes.read(tx, "ids", "restores")
            self._restores = sorted(map(int, await notes.read(tx, "restores")))
        people = self.config.people
        self.roles = Roles(
            names={
                f"{platform}:{id}": name
                for platform in PLATFORMS
                for name, reference in self.config.references(platform).items()
                if (id := self.ids.get(f"{platform} {reference}"))
            },
            admins=frozenset(name for name, person in people.items() if person.admin),
            approvers={handle: tuple(agent.approvers) for handle, agent in self.config.agents.items()},
            rooms={
                name.removeprefix("room "): id for name, id in self.ids.items() if name.startswith("room ")
            },
        )

    async def close(self) -> None:
        await self._relearning.close(1)

    def agent_ids(self, platform: str) -> set[str]:
        return {id for handle in self.config.agents if (id := self.ids.get(f"{platform}/{handle}"))}

    def reach(self, agent: str, identity: str, prefer: str) -> tuple[str, str]:
        """A platform on which the agent can DM this person, and their id there. The console always can."""
        accounts, platforms = self.roles.accounts(identity), self.config.agents[agent].platforms
        platform = next(
            (name for name in (prefer, *platforms) if name in platforms and name in accounts), "console"
        )
        return platform, accounts[platform]

    def permits(self, table: Restricted, person: Person, platform: str, room: str) -> bool:
        """Whether a table's `members` and `rooms` allow this person in this room."""
        return self.roles.permits(table, person, platform, room)

    def files(self, task: Task) -> Path:
        """A task's folder, which its children share."""
        return self.data_dir / "tasks" / task.home

    def key(self, task: Task, step: Step) -> str:
        """Of a step's post. A restore reuses step numbers, and the posts that had them are still there."""
        restored = [at for at in self._restores if at <= step.at]
        return f"{task.id}.{step.seq}" + (f"-{restored[-1]:x}" if restored else "")

    def link(self, task: Task) -> str:
        return f"{url}/tasks/{task.id}" if (url := self.config.server.public_url) else ""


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
            store = await stack.enter_async_context(
                sqlite.open_store(loaded.data_dir / "threadwork.db", loaded.secrets, name)
            )
            if as_the_bot:
                stack.enter_context(relay.receiving(pipe, store.deliver))
            else:
                store.tell_others = partial(relay.send, pipe)
        workspace = Workspace(loaded, store, as_the_bot=as_the_bot)
        stack.push_async_callback(workspace.close)
        await workspace.learn_ids({})
        yield workspace
