"""Keeps a second process out of the data folder."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bot.core.config.errors import ConfigError


@contextmanager
def alone_in(data_dir: Path) -> Iterator[None]:
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (data_dir / "lock").open("w")
    except OSError as error:
        raise ConfigError(("data_dir", f"{data_dir} cannot be written: {error.strerror}")) from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            fix = f"another bot or workspace is using {data_dir}; stop it, or give this one its own folder"
            raise ConfigError(("data_dir", fix)) from None
        yield
