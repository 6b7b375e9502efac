"""Encrypts a workspace's own model keys for storing, and opens them again."""

import base64
import hashlib
import logging
import os
from typing import TYPE_CHECKING

from bot.core.config.load import Loaded
from storage import notes
from storage.database import Transaction

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

log = logging.getLogger(__name__)


async def stored(tx: Transaction) -> dict[str, str]:
    """Reads the sealed key of each name under `[models]` that has one."""
    return await notes.read(tx, "keys")


def sealed(loaded: Loaded, key: str) -> str:
    """Encrypts a key for storing, with its last four characters left readable at the end."""
    return f"{cipher(loaded).encrypt(key.encode()).decode()} {key[-4:]}"


def unsealed(loaded: Loaded, sealed: str) -> str:
    """Decrypt a stored key. It is empty if that fails, and the work then goes on the shared key."""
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
