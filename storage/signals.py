"""The topics on which one part of the bot tells another, in any process, that there may be work.

`Transaction.signal` sends a key on a topic, and `Store.listen` receives it. PostgreSQL carries
signals between processes. With SQLite, a named pipe carries those of a command to the running bot.
"""

import asyncio
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path


class Topic(str):
    def of(self, name: str) -> "Topic":
        """The part of this topic that belongs to one account, or to one question."""
        return Topic(f"{self} {name}")


INBOX = Topic("inbox")
"""Of an account: a room has new events. The key is the room."""
OUTBOX = Topic("outbox")
"""Of an account: a lane has something to send. The key is the lane."""
TASK_DUE = Topic("tasks")
"""A task should be advanced. The key is its id."""
TASK_STEERED = Topic("steered")
"""Someone has given a task new input. The key is its id."""
TASK_CHANGED = Topic("changed")
"""What a page shows of a task is out of date. The key is its id."""
ALARM = Topic("alarm")
"""A task has gone to sleep. The key is when it wakes, in milliseconds."""
AWAITED = Topic("awaited")
"""A task has begun to wait for an outside event, or to follow a pull request."""
REPO_CHANGED = Topic("repo")
"""A forge has sent a webhook. The key is its name, a space and the repository's."""
LEASES = Topic("leases")
"""An outside agent has work or news. The key is a task's id, or `@` and the agent's name."""
QUESTION = Topic("question")
"""Of an account: a worker has a question for its gateway. The key is the question's id."""
ANSWER = Topic("answered")
"""Of a question: the gateway has answered it."""
CONSOLE_ROOM = Topic("console")
"""Something in a console room has changed. The key is the room's id."""
TRIGGERS = Topic("triggers")
"""The time at which a trigger next runs has changed."""
INDEXING = Topic("indexing")
"""Of an account: a room's index needs filling or checking. The key is the room."""
IDS = Topic("ids")
"""The platform id of a configured person or room has been learnt."""
STEPS_REWRITTEN = Topic("deleted")
"""Stored steps have gone or changed, so no process may go on from its copy of them."""


def send(pipe: Path, signals: Sequence[tuple[str, str]]) -> None:
    """Write signals to the pipe. If no bot listens they are dropped, as it looks for work when it starts."""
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
