"""A workspace's own model keys. They are stored encrypted, and shown only by their last four characters."""

import base64
import hashlib
import logging
import os
from typing import TYPE_CHECKING

from bot.core.config.load import Loaded
from bot.core.refusals import Invalid, suggestion
from storage import audit, notes
from storage.chat import Person
from storage.database import Transaction

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

log = logging.getLogger(__name__)


async def stored(tx: Transaction) -> dict[str, str]:
    """From a name under `[models]` to its key, still sealed."""
    return await notes.read(tx, "keys")


async def listed(tx: Transaction) -> dict[str, str]:
    return {model: sealed[-4:] for model, sealed in (await stored(tx)).items()}


async def put(tx: Transaction, loaded: Loaded, model: str, key: str, by: Person, route: str) -> None:
    if model not in loaded.config.models:
        raise Invalid(f"There is no [models.{model}]; {suggestion(model, loaded.config.models)}")
    if len(key := key.strip()) < 12 or not (key.isascii() and key.isprintable()) or " " in key:
        raise Invalid("That does not look like an API key. Paste the key alone.")
    await notes.write(tx, "keys", {model: f"{cipher(loaded).encrypt(key.encode()).decode()} {key[-4:]}"})
    await audit.log(tx, "set key", by.account, route, None, model=model, ending=key[-4:])


async def remove(tx: Transaction, model: str, by: Person, route: str) -> None:
    if model not in await stored(tx):
        raise Invalid(f"No key is stored for {model}.")
    await notes.remove(tx, "keys", model)
    await audit.log(tx, "remove key", by.account, route, None, model=model)


def unsealed(loaded: Loaded, sealed: str) -> str:
    """Empty if it cannot be opened. The work then goes on the shared key, under the cap."""
    from cryptography.fernet import InvalidToken

    try:
        return cipher(loaded).decrypt(sealed.partition(" ")[0]).decode()
    except InvalidToken:
        log.error("The key ending in %s was stored under another master key. Set it again.", sealed[-4:])
        return ""


def cipher(loaded: Loaded) -> "Fernet":
    from cryptography.fernet import Fernet

    if loaded.config.master_key:
        master = loaded.config.master_key.get_secret_value().encode()
    else:
        if not (file := loaded.data_dir / "master.key").exists():
            with open(file, "xb", opener=lambda path, flags: os.open(path, flags | os.O_SYNC, 0o600)) as new:
                new.write(os.urandom(32))
        master = file.read_bytes()
    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(master).digest()))
