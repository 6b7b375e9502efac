"""Stores the secrets that webhooks are signed with."""

import secrets

from bot.core.keys import cipher, unsealed
from bot.core.workspace import Workspace
from storage import notes
from storage.database import Transaction

_OWNER = "webhook secrets"


async def make(tx: Transaction, workspace: Workspace, watch: str) -> None:
    sealed = cipher(workspace.loaded).encrypt(secrets.token_hex(24).encode()).decode()
    await notes.write(tx, _OWNER, {watch: sealed})


async def forget(tx: Transaction, watch: str) -> None:
    await notes.remove(tx, _OWNER, watch)


async def secret_of(tx: Transaction, workspace: Workspace, watch: str) -> str:
    """Reads a watch's secret, which is empty if it has none."""
    if table := workspace.config.watches.get(watch):
        return table.secret.get_secret_value() if table.secret else ""
    sealed = (await notes.read(tx, _OWNER)).get(watch)
    return unsealed(workspace.loaded, sealed) if sealed else ""
