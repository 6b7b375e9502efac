"""One organisation: its config, its rows, and the parts that are running for it."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING

from bot.config.load import Loaded
from bot.config.schema import PLATFORMS
from gate.roles import Roles
from storage import notes
from storage.database import Store

if TYPE_CHECKING:
    from adapters.interface import Directory
    from bot.models.calling import Caller
    from skills.tool import Tool


class Workspace:
    def __init__(self, loaded: Loaded, store: Store) -> None:
        self.config, self.data_dir, self.store = loaded.config, loaded.data_dir, store
        self.folder = loaded.folder
        self.roles = Roles()
        self.ids: dict[str, str] = {}
        """The platforms' ids for what the config names: "slack/helper", "slack ann", "slack #ops"."""
        self.callers: dict[str, Caller] = {}
        self.tools: dict[str, Mapping[str, Tool]] = {}
        self.closing = False
        self._directories: defaultdict[str, asyncio.Future[Directory]] = defaultdict(asyncio.Future)

    async def directory(self, account: str) -> "Directory":
        """Waits until the account has signed in."""
        signed_in = self._directories[account]
        return signed_in.result() if signed_in.done() else await asyncio.shield(signed_in)

    def connected(self, account: str) -> "Directory | None":
        return signed_in.result() if (signed_in := self._directories[account]).done() else None

    def signed_in(self, account: str, directory: "Directory") -> None:
        self._directories[account].set_result(directory)

    async def learn_ids(self, ids: Mapping[str, str]) -> None:
        """Store these, and read all that are known, so that a process with no gateway has them too."""
        async with self.store.transaction() if ids else self.store.reading() as tx:
            await notes.write(tx, "ids", ids)
            self.ids = await notes.read(tx, "ids")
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
        )

    def agent_ids(self, platform: str) -> set[str]:
        return {id for handle in self.config.agents if (id := self.ids.get(f"{platform}/{handle}"))}

    def reach(self, agent: str, identity: str, prefer: str) -> tuple[str, str] | None:
        """The agent's account that can DM this person, and their id there."""
        accounts = self.roles.accounts(identity)
        for platform in sorted(self.config.agents[agent].platforms, key=lambda name: name != prefer):
            if id := accounts.get(platform):
                return f"{platform}/{agent}", id
        return None
