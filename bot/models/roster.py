"""A workspace's models, each on the workspace's own key if it has stored one."""

from dataclasses import replace

from pydantic import SecretStr

from bot import keys
from bot.config.load import Loaded
from bot.models.calling import Caller, provider_for
from bot.models.prices import Rate, rates_of
from storage.database import Store


class Roster:
    def __init__(self, loaded: Loaded) -> None:
        self._loaded = loaded
        self._callers: dict[tuple[str, str], Caller] = {}
        self.rates: dict[str, list[Rate]] = {}

    async def learn_rates(self, store: Store) -> None:
        config = self._loaded.config
        self.rates = {name: await rates_of(config.models[name], store) for name in config.models_in_use}

    def caller(self, name: str, stored: dict[str, str]) -> Caller:
        """`stored` is from `keys.stored`."""
        caller = self._alone(name, stored.get(name, ""))
        fallback = caller.settings.fallback
        return (
            replace(caller, fallback=self._alone(fallback, stored.get(fallback, ""))) if fallback else caller
        )

    async def close(self) -> None:
        for caller in self._callers.values():
            await caller.provider.close()

    def _alone(self, name: str, sealed: str) -> Caller:
        if (name, sealed) not in self._callers:
            settings = self._loaded.config.models[name]
            if key := sealed and keys.unsealed(self._loaded, sealed):
                self._loaded.secrets.add(key)
                settings = settings.model_copy(update={"api_key": SecretStr(key)})
            self._callers[name, sealed] = Caller(
                settings, provider_for(settings), self.rates.get(name, ()), own_key=bool(key)
            )
        return self._callers[name, sealed]
