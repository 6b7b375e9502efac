"""Taking one task as far as it can go. Each move is committed before it is made."""

import asyncio
import logging
from itertools import count

from bot.core import groups
from bot.delivery.view.output import latest_output
from bot.delivery.view.painter import Painter, say_it_is_stuck
from bot.engine.agents.setup import AgentSetup, find_dm, lacks_its_dm
from bot.engine.run import caps
from bot.engine.run.decide import decide
from bot.engine.run.moves import Action, Compact, Perform, Rest, Seen, Think
from bot.engine.run.performer import Outcome, Performer, seconds_for
from bot.engine.run.rules import rules_now
from bot.engine.runtime import Runtime
from bot.engine.tasks import family
from gate import auditing
from storage import leases, reservations, signals, tasks
from storage import steps as s
from storage.database import StorageError, Transaction
from storage.journal import Journal
from storage.retrying import backoff, nap
from storage.tasks import Task

log = logging.getLogger(__name__)

FRESH_FOR = 1000
CERTAIN = ("succeeded", "failed")


async def advance(runtime: Runtime, task: str, poked: asyncio.Event) -> None:
    """Work on a task until it has ended or waits.

    Safe to call at any time: a later call shuts out an earlier one. `poked` says that the record has
    changed, and only makes a stop or a correction show sooner.
    """
    store = runtime.workspace.store
    store.working += 1
    try:
        await _Advance(runtime, task, poked).run()
    except Exception as error:
        if not isinstance(error, StorageError):
            await say_it_is_stuck(store, task)
        raise
    finally:
        store.working -= 1


class _Advance:
    performer: Performer

    def __init__(self, runtime: Runtime, task: str, poked: asyncio.Event) -> None:
        self.runtime, self.workspace, self.store = runtime, runtime.workspace, runtime.workspace.store
        self.id, self.poked = task, poked
        self.painter = Painter(self.workspace)
        self.epoch: int | None = None
        self.setup: AgentSetup | None = None
        self.asked_for_dm = False
        self.length = 0
        """Of the record, at the last commit that is known to have gone through."""

    async def run(self) -> None:
        await groups.admit(self.workspace)
        if isinstance(move := await self._commit([]), Rest):
            return
        watcher = asyncio.create_task(self._watch())
        try:
            while not isinstance(move, Rest):
                outcome = await self.performer.perform(move) if await self._still_ours() else []
                move = await self._commit(outcome)
        finally:
            watcher.cancel()

    async def _still_ours(self) -> bool:
        """Whether the task is still this driver's. A frozen process may have been replaced."""
        if self.performer.took() < FRESH_FOR:
            return True
        async with self.store.reading() as tx:
            return (await tasks.get(tx, self.id)).epoch == self.epoch

    async def _commit(self, outcome: Outcome) -> Action | Rest:
        """Store an outcome with the next move. It exists nowhere else, so this keeps trying."""
        for failures in count():
            try:
                async with self.store.transaction() as tx:
                    move = await self._next(tx, outcome)
                if isinstance(move, Task):
                    await find_dm(self.workspace, move)
                    continue
                if not isinstance(move, Rest):
                    self.length = self.performer.decided_at
                return move
            except StorageError as error:
                self.painter.forget()
                if not outcome:
                    raise
                log.error("%s Trying again.", error)
                await asyncio.sleep(backoff(failures))
        raise AssertionError

    async def _next(self, tx: Transaction, outcome: Outcome) -> Action | Rest | Task:
        """Add what the last move came to, up to the next move, or give the task whose DM must be found."""
        if not (found := await tasks.find(tx, self.id)):
            return Rest()  # It has been deleted, or the commit that made it failed after its signal went out.
        journal = await Journal.open(tx, found)
        lineage = await tasks.lineage(tx, journal.task)
        if not (self.epoch or self.asked_for_dm) and await lacks_its_dm(tx, journal.task, lineage[-1]):
            self.asked_for_dm = True
            return lineage[-1]
        if not await self._take_charge(journal, lineage, outcome):
            return Rest()
        if isinstance(outcome, list) and not _is_in(journal.record.steps[self.length :], outcome):
            journal.add(*outcome)
            await self.workspace.paths.remove_files(journal.task, journal.stray_files)
        if not (self.setup and await self.setup.is_current(journal, lineage[-1])):
            self.setup = await AgentSetup.of(self.workspace, self.runtime.resources, journal, lineage[-1])
        self.performer = Performer(self.runtime, journal, lineage, self.setup)
        seen = outcome if isinstance(outcome, dict) else {}
        if caps.apply_to(self.workspace.config, lineage):
            move = await self._decide_under_caps(journal, lineage, self.setup, seen)
        else:
            move = await self._decide(journal, lineage, self.setup, seen)
        if self.setup.settings.token:
            await leases.update(journal, wanted=isinstance(move, Rest) and move.for_harness)
        await journal.save(wake_at=move.until if isinstance(move, Rest) else tx.now)
        if not isinstance(move, Rest):
            self.performer.prepare(move)
        return move

    async def _take_charge(self, journal: Journal, lineage: list[Task], outcome: Outcome) -> bool:
        """Claim the task, or make sure that nobody else has since."""
        if gone := [task.agent for task in lineage if task.agent not in self.workspace.config.agents]:
            await reservations.drop(journal.tx, journal.task)
            await family.abandon(journal, gone[0])
            return False
        await family.report_damage(journal)
        if not self.epoch:
            self.epoch = await tasks.claim(journal.tx, journal.task)
        elif journal.task.epoch != self.epoch:
            await _hand_in_late(journal, outcome)
            return False
        return True

    async def _decide_under_caps(
        self, journal: Journal, lineage: list[Task], setup: AgentSetup, seen: Seen
    ) -> Action | Rest:
        """Settle the last reservation, decide, and reserve for the next model call or wait for room."""
        tx, task, config = journal.tx, journal.task, self.workspace.config
        before = await reservations.of(tx, task)
        if before and before.least and journal.record.run and not self.length:
            journal.add(caps.lost(before, journal.record.run))  # It is an earlier driver's.
        await journal.save_without_waking()
        move = await self._decide(journal, lineage, setup, seen)
        cap = None
        if isinstance(move, Think | Compact):
            worst = self.performer.worst_case()
            cap = await caps.reserve(config, journal, lineage, worst, seconds_for(move) or 0)
        if cap and isinstance(move, Think) and move.wrapping_up:
            journal.add(s.Interrupted(0))  # A stop waits for no room: the record tells what was done.
            cap, move = None, await self._decide(journal, lineage, setup, seen)
        if cap:
            move = Rest(await caps.wait_for_room(journal, cap))
            await self.painter.paint(journal)
        elif before and not isinstance(move, Think | Compact):
            await reservations.drop(tx, task)
        if before and not (cap and before.queue == cap.queue):
            await reservations.call_next(tx, task)
        return move

    async def _decide(
        self, journal: Journal, lineage: list[Task], setup: AgentSetup, seen: Seen
    ) -> Action | Rest:
        rules = await rules_now(self.workspace, journal, lineage, setup, seen)
        while isinstance(move := decide(journal.record, rules), list):
            for step in move:
                await self._add(journal, step)
            if isinstance(move[-1], s.RunStarted):
                rules = await rules_now(self.workspace, journal, lineage, setup, {})
        if isinstance(move, Rest):
            await self.painter.paint(journal, paused=rules.paused)
        elif self.runtime.closing:
            journal.tx.signal(signals.TASK_DUE, self.id)
            return Rest(journal.tx.now)
        elif isinstance(move, Perform):
            for step in move.starts:
                await self._add(journal, step)
        return move

    async def _add(self, journal: Journal, step: s.Step) -> None:
        journal.add(step)
        await auditing.log_step(journal)
        await family.pass_on(self.workspace, journal, step)
        if isinstance(step, s.RunEnded):  # Only the latest run is drawn.
            await self.painter.paint(journal)

    async def _watch(self) -> None:
        """Keep the reply fresh while a move is made, and cut the move short if it is no longer wanted."""
        while True:
            while not self.poked.is_set() and (seconds := self.painter.due_in()) > 0:
                await nap(self.poked, min(seconds, 1))
            self.poked.clear()
            try:
                await self._look()
            except Exception as error:  # Whatever broke, a stop must still get through.
                self.painter.forget()
                log.error("Task %s: %s", self.id, error, exc_info=not isinstance(error, StorageError))
                await nap(self.poked, 1)

    async def _look(self) -> None:
        if self.runtime.closing:
            self.performer.wind_down()
        async with self.store.transaction() as tx:
            found = await tasks.find(tx, self.id)
            journal = await Journal.open(tx, found) if found else None
            if not journal or journal.task.epoch != self.epoch:
                return self.performer.interrupt()
            if journal.record.stop and journal.record.stop.seq >= self.performer.decided_at:
                self.performer.interrupt()
            draft = self.performer.draft
            output = latest_output(printed, self.store.secrets) if (printed := self.performer.printed) else ""
            await self.painter.paint(journal, "".join(draft.pieces), draft.setback, output)


def _is_in(steps: list[s.Step], outcome: list[s.Step]) -> bool:
    """Whether an outcome is stored already, by a commit whose answer was lost."""
    return bool(outcome) and any(step.kind == outcome[0].kind for step in steps)


async def _hand_in_late(journal: Journal, outcome: Outcome) -> None:
    """Store what a tool really did, although another driver has the task by now."""
    open_calls = {use.call.id for use in journal.record.open_uses if use.started}
    for step in [] if isinstance(outcome, dict) else outcome:
        if isinstance(step, s.Finished) and step.call in open_calls and step.outcome in CERTAIN:
            journal.add(step)
            await journal.wake()
