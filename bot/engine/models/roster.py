"""A workspace's models, each on the workspace's own key if it has stored one."""

from dataclasses import replace

from pydantic import SecretStr

from bot.core import keys
from bot.core.config.load import Loaded
from bot.engine.models.calling import ModelClient, provider_for
from bot.engine.models.prices import Rate, rates_of
from storage.database import Store


class Roster:
    def __init__(self, loaded: Loaded) -> None:
        self._loaded = loaded
        self._clients: dict[tuple[str, str], ModelClient] = {}
        self.rates: dict[str, list[Rate]] = {}

    async def learn_rates(self, store: Store) -> None:
        config = self._loaded.config
        self.rates = {name: await rates_of(config.models[name], store) for name in config.models_in_use}

    def client(self, name: str, stored: dict[str, str]) -> ModelClient:
        """The client for a name under `[models]`, with its fallback. `stored` is from `keys.stored`."""
        client = self._alone(name, stored.get(name, ""))
        other = client.settings.fallback
        return replace(client, fallback=self._alone(other, stored.get(other, ""))) if other else client

    async def close(self) -> None:
        for client in self._clients.values():
            await client.provider.close()

    def _alone(self, name: str, sealed: str) -> ModelClient:
        if (name, sealed) not in self._clients:
            settings = self._loaded.config.models[name]
            if key := sealed and keys.unsealed(self._loaded, sealed):
                self._loaded.secrets.add(key)
                settings = settings.model_copy(update={"api_key": SecretStr(key)})
            provider, rates = provider_for(settings), self.rates.get(name, ())
            self._clients[name, sealed] = ModelClient(settings, provider, rates, own_key=bool(key))
        return self._clients[name, sealed]
