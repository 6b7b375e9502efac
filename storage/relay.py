"""Carries signals from a command to the bot that runs on the same SQLite file, through a named pipe."""

import asyncio
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path


def send(pipe: Path, signals: Sequence[tuple[str, str]]) -> None:
    """With no bot to hear them they are dropped: it looks for stored work when it starts."""
    with suppress(OSError), os.fdopen(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK), "wb", buffering=0) as file:
        for signal in signals:
            file.write(json.dumps(signal).encode() + b"\n")


@contextmanager
def receiving(pipe: Path, deliver: Callable[[str, str], None]) -> Iterator[None]:
    pipe.unlink(missing_ok=True)
    os.mkfifo(pipe, 0o600)
    descriptor, loop = os.open(pipe, os.O_RDWR | os.O_NONBLOCK), asyncio.get_running_loop()

    def read() -> None:
        for line in os.read(descriptor, 1 << 20).splitlines():
            deliver(*json.loads(line))

    loop.add_reader(descriptor, read)
    try:
        yield
    finally:
        loop.remove_reader(descriptor)
        os.close(descriptor)
