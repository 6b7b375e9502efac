"""Who and what the config's names stand for on each platform."""

from collections.abc import Mapping

from bot.core.config.schema import PLATFORMS, Config
from bot.core.lanes import Lanes
from gate.roles import Roles
from storage import notes, signals
from storage.database import Store


class Identities:
    """Knows the platform ids of what the config names. They are stored, so that every process has them."""

    def __init__(self, config: Config, store: Store) -> None:
        self._config, self._store = config, store
        self.roles = Roles()
        self.ids: dict[str, str] = {}
        """By what the config names: "slack/helper", "slack U123" or "room slack:#ops"."""
        self._relearning = Lanes("Reading ids", lambda key, poked: self.learn({}))
        store.listen(signals.IDS, self._relearning.poke, if_missed=self._relearning.poke)

    async def learn(self, ids: Mapping[str, str]) -> None:
        """Store these ids, and read all that are known."""
        news = {name: id for name, id in ids.items() if self.ids.get(name) != id}
        async with self._store.transaction() if news else self._store.reading() as tx:
            if news:
                await notes.write(tx, "ids", news)
                tx.signal(signals.IDS)
            self.ids = await notes.read(tx, "ids")
        people = self._config.people
        self.roles = Roles(
            names={
                f"{platform}:{id}": name
                for platform in PLATFORMS
                for name, reference in self._config.references(platform).items()
                if (id := self.ids.get(f"{platform} {reference}"))
            },
            admins=frozenset(name for name, person in people.items() if person.admin),
            approvers={handle: tuple(agent.approvers) for handle, agent in self._config.agents.items()},
            rooms={key.removeprefix("room "): id for key, id in self.ids.items() if key.startswith("room ")},
        )

    async def close(self) -> None:
        await self._relearning.close(1)

    def agent_ids(self, platform: str) -> set[str]:
        return {id for handle in self._config.agents if (id := self.ids.get(f"{platform}/{handle}"))}

    def reach(self, agent: str, identity: str, prefer: str) -> tuple[str, str]:
        """A platform on which the agent can DM this person, and their id there. The console always can."""
        accounts, platforms = self.roles.accounts(identity), self._config.agents[agent].platforms
        shared = (name for name in (prefer, *platforms) if name in platforms and name in accounts)
        platform = next(shared, "console")
        return platform, accounts[platform]
