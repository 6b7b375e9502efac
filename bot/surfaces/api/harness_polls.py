"""A harness's hold on an agent or a task, and how it waits for its turn."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, replace

from bot.core.refusals import Invalid, Unknown
from bot.engine.runtime import Runtime
from bot.surfaces.api import harness_turns
from bot.surfaces.api.harness_turns import Turn
from storage import leases, notes
from storage.journal import Journal
from storage.leases import Lease
from storage.retrying import nap

DEAD = "This task token is dead: a card waits, the run is over or the lease ran out. Claim again."
POLLS_NOTED_EVERY = 30_000


class Polls:
    """The long polls that are open. Each listens for a task's id, or for "@" and an agent's handle."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.workspace = runtime, runtime.workspace
        self._listening: dict[asyncio.Event, str] = {}
        self._noted: dict[str, int] = {}

    def ring(self, key: str = "") -> None:
        """No key rings them all."""
        for event, wanted in self._listening.items():
            if key in (wanted, ""):
                event.set()

    @contextmanager
    def listening(self, key: str) -> Iterator[asyncio.Event]:
        self._listening[rung := asyncio.Event()] = key
        try:
            yield rung
        finally:
            del self._listening[rung]

    async def note(self, agent: str, now: int) -> None:
        if abs(now - self._noted.get(agent, 0)) >= POLLS_NOTED_EVERY:
            self._noted[agent] = now
            async with self.workspace.store.transaction() as tx:
                await notes.write(tx, "polls", {agent: str(now)})


@dataclass(frozen=True)
class Harness:
    """The holder of an agent's token."""

    polls: Polls
    hung_up: Callable[[], bool]


@dataclass(frozen=True)
class Holder:
    """The holder of a task's token. It names no task, so it can reach no other."""

    polls: Polls
    digest: str
    lease: Lease

    @asynccontextmanager
    async def journal(self) -> AsyncIterator[Journal]:
        """For a change that need not wait for the harness's turn."""
        async with self.polls.workspace.store.transaction() as tx:
            journal = await Journal.of(tx, self.lease.task)
            if not await leases.held_with(tx, self.digest):
                raise Unknown(DEAD)
            yield journal

    def took(self, journal: Journal) -> int:
        """Milliseconds that the harness has had the task since anything last happened in it."""
        return max(0, journal.tx.now - max(journal.task.updated_at, self.lease.claimed_at))

    async def turn(
        self, seen: int, wait: float, act: Callable[[Journal], Awaitable[bool]] | None = None, call: str = ""
    ) -> Turn:
        """Wait for the harness's turn, and renew its lease meanwhile.

        On a turn with no news, `act` runs in the same transaction. It returns whether to wait on.
        """
        workspace, deadline, run = self.polls.workspace, time.monotonic() + wait, None
        with self.polls.listening(self.lease.task) as rung:
            while True:
                rung.clear()
                async with workspace.store.transaction() as tx:
                    journal = await Journal.of(tx, self.lease.task)
                    record, lease = journal.record, await leases.held_with(tx, self.digest)
                    if seen > len(record.steps):
                        raise Invalid("seen: Send the value from the last answer.")
                    run = len(record.runs) - 1 if run is None else run
                    result = harness_turns.result_of(record, call)
                    if not lease or record.stop:
                        return replace(harness_turns.released(record, record.runs[run], seen), result=result)
                    await leases.renew(tx, lease.task)
                    if _is_ready(lease, journal) and (
                        harness_turns.has_news(record, seen) or not (act and await act(journal))
                    ):
                        return replace(harness_turns.ready(record, seen), result=result)
                    if (left := deadline - time.monotonic()) <= 0 or self.polls.runtime.closing:
                        state: harness_turns.State = "go on" if _is_ready(lease, journal) else "busy"
                        return Turn(state, harness_turns.ADVICE[state], seen)
                await nap(rung, min(left, lease.lasts / 3000))


def _is_ready(lease: Lease, journal: Journal) -> bool:
    return lease.its_turn and journal.task.wake_at is None
