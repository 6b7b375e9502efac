"""Who and what the config's names stand for on each platform."""

from collections.abc import Mapping
from dataclasses import replace

from cachetools import TTLCache

from bot.core.config.schema import PLATFORMS, Config
from bot.core.lanes import Lanes
from gate.roles import Roles
from storage import notes, signals
from storage.database import Store


def named_roles(config: Config) -> Roles:
    """The roles as far as the config gives them, with no platform's ids."""
    return Roles(
        admins=frozenset(name for name, person in config.people.items() if person.admin),
        approvers={handle: tuple(agent.approvers) for handle, agent in config.agents.items()},
        rules={handle: agent.approvals for handle, agent in config.agents.items()},
        groups={name: frozenset(group.people) for name, group in config.groups.items()},
    )


class Identities:
    """Knows the platform ids of what the config names. They are stored, so that every process has them."""

    def __init__(self, config: Config, store: Store) -> None:
        self._config, self._store = config, store
        self.roles = Roles()
        self.ids: dict[str, str] = {}
        """By what the config names: "slack/helper", "slack U123" or "room slack:#ops"."""
        self.recent_groups: TTLCache[tuple[str, str], set[str]] = TTLCache(100, 10)
        """Who was in a platform's own group within the last ten seconds."""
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
        self.roles = replace(
            named_roles(self._config),
            names={
                f"{platform}:{id}": name
                for platform in PLATFORMS
                for name, reference in self._config.references(platform).items()
                if (id := self.ids.get(f"{platform} {reference}"))
            },
            admitted=self.roles.admitted,
            rooms={key.removeprefix("room "): id for key, id in self.ids.items() if key.startswith("room ")},
        )

    def admit(self, groups: Mapping[str, frozenset[str]]) -> None:
        self.roles = replace(self.roles, admitted=groups)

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
