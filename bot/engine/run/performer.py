"""Making a move: the thin shell around models, tools and platforms."""

import asyncio
import logging
import time
from dataclasses import replace

from bot.core import groups
from bot.core.words import BROKEN
from bot.engine.agents.context import BotContext
from bot.engine.agents.setup import AgentSetup
from bot.engine.agents.toolbox import labelled
from bot.engine.models.calling import ModelClient
from bot.engine.models.compaction import compacted
from bot.engine.models.interface import Draft, ModelError, Prompt, TooLong
from bot.engine.run import caps, tool_use
from bot.engine.run.gathering import gather
from bot.engine.run.moves import Action, Check, Compact, Gather, Inspect, Perform, Seen, Share, Think
from bot.engine.runtime import Runtime
from bot.engine.tasks.rooms import TaskRoom
from storage import steps as s
from storage import tasks
from storage.database import StorageError
from storage.journal import Journal
from storage.parts import Call
from storage.reservations import Reservation
from storage.tasks import Task

log = logging.getLogger(__name__)

Outcome = list[s.Step] | Seen
CUT_OFF = (
    "It was cut off while it ran, so some or all of it may have taken effect. Check before you repeat it."
)


def seconds_for(move: Action) -> float | None:
    return move.seconds if isinstance(move, Think | Perform) else 300


def _up_to_a_wait(starts: list[s.Started], done: list[tool_use.Ending]) -> list[s.Step]:
    """What calls came to, in their order. Reads that follow one which waits are made again after it."""
    order, kept = [start.call for start in starts], list[s.Step]()
    for step in sorted(done, key=lambda step: order.index(step.call)):
        kept.append(step)
        if isinstance(step, s.Wait):
            break
    return kept


class Performer:
    """Makes one move."""

    def __init__(self, runtime: Runtime, journal: Journal, lineage: list[Task], setup: AgentSetup) -> None:
        self.workspace, self.resources, self.setup = runtime.workspace, runtime.resources, setup
        self.task, self.lineage, self.record = journal.task, lineage, journal.record
        self.tools, self.folder = setup.toolbox.tools, self.workspace.paths.files(self.task)
        self.room = TaskRoom(self.workspace, lineage[-1])
        self.draft, self.printed = Draft(), bytearray()
        self._timeout: asyncio.Timeout | None = None
        self._began, self._unwanted = time.monotonic(), False
        self._move: Action | None = None
        self._called: set[str] = set()
        self.decided_at = len(self.record.steps)
        """The length of the record when the move was decided."""

    def prepare(self, move: Action) -> None:
        """Take note of the move, in the transaction that decides on it."""
        self._move, self.decided_at = move, len(self.record.steps)

    def interrupt(self) -> None:
        """Cut the move short, if it may be, whether or not it has begun."""
        self._unwanted = True
        if self._timeout and not self._timeout.expired():
            self._timeout.reschedule(0)

    def wind_down(self) -> None:
        """Give way to a shutdown. A change is left to finish, for as long as the process waits."""
        if self._move and not (isinstance(self._move, Perform) and self._move.changes_something):
            self.interrupt()

    @property
    def _client(self) -> ModelClient:
        assert self.setup.client, "an external agent does its own thinking"
        return self.setup.client

    def worst_case(self, client: ModelClient | None = None) -> Reservation:
        """What to reserve for the next model call. A summary reads no more than a reply would."""
        client = client or self._client
        return client.worst_case(self._prompt(client.settings.model, ()), self.record.window)

    async def perform(self, move: Action) -> Outcome:
        seconds = seconds_for(move)
        done: list[tool_use.Ending] = []
        try:
            async with asyncio.timeout(seconds) as timeout:
                self._timeout = timeout if seconds and not isinstance(move, Check) else None
                if self._unwanted and self._timeout:
                    raise TimeoutError
                return await self._perform(move, done)
        except TimeoutError:
            return self._cut_short(move, done)
        except StorageError:
            raise
        except Exception:
            log.exception("Task %s broke", self.task.id)
            if isinstance(move, Share):
                return self._cut_short(move, done)
            results = [step for step in done if isinstance(step, s.Finished)]
            return [*results, s.Interrupted(self.took(), self.draft.spent, BROKEN)]
        finally:
            self._timeout = None

    async def _perform(self, move: Action, done: list[tool_use.Ending]) -> Outcome:
        match move:
            case Think() | Compact():
                return [await self._call_the_model(move)]
            case Gather():
                return [await gather(self.workspace, self.task, move.said, self.folder)]
            case Inspect():
                return await self._inspect(move)
            case Check(use):
                tool, why = self.tools.get(use.call.tool), "I was restarted while it ran."
                return [await tool_use.check(tool, self._context(use.call), use.call, why)]
            case Share(card):
                told = card.copied.people if card.copied else ()
                people = tuple(dict.fromkeys(told + await groups.to_tell(self.workspace, self.task, card)))
                return [s.Copied(card.step.seq, await self.room.copies(self.task.agent), people)]
            case Perform(starts):
                calls = [self._call(self.record.uses[start.call].call, done) for start in starts]
                await (calls[0] if len(calls) == 1 else asyncio.gather(*calls))
                return _up_to_a_wait(starts, done)

    async def _call_the_model(self, move: Think | Compact) -> s.Step:
        client = self._client.asking(self._may_try_again)
        try:
            return await (self._think(client) if isinstance(move, Think) else self._compact(client, move))
        except ModelError as error:
            return s.Interrupted(self.took(), self.draft.spent, str(error), isinstance(error, TooLong))

    async def _call(self, call: Call, done: list[tool_use.Ending]) -> None:
        self._called.add(call.id)
        done.append(await tool_use.run(self.tools[call.tool], self._context(call), call))

    async def _inspect(self, move: Inspect) -> Outcome:
        calls, tools = [use.call for use in move.uses], self.tools
        looks = (tool_use.inspect(tools[c.tool], self._context(c), c, c.id in move.gated) for c in calls)
        found = await asyncio.gather(*looks)
        return {call.id: it for call, it in zip(calls, found, strict=True)}

    def _cut_short(self, move: Action, done: list[tool_use.Ending]) -> Outcome:
        match move:
            case Perform(starts):
                ended = {step.call for step in done}
                cut = [self._unfinished(start) for start in starts if start.call not in ended]
                return _up_to_a_wait(starts, [*done, *cut])
            case Check(use):
                return [s.Unconfirmed(use.call.id, "Checking on it took too long.")]
            case Share(card):
                return [s.Copied(card.step.seq, ())]
        return [s.Interrupted(self.took(), self.draft.spent)]

    def _unfinished(self, start: s.Started) -> s.Finished:
        if start.effect == "read" or start.call not in self._called:
            return s.Finished(start.call, "skipped", "Cut short.", self.took())
        return s.Finished(start.call, "unknown", CUT_OFF, self.took())

    async def _may_try_again(self, client: ModelClient, spent: int) -> bool:
        """Whether the caps have room for a further attempt at one reply, which is then reserved."""
        config, seconds = self.workspace.config, self._move and seconds_for(self._move)
        if not caps.apply_to(config, self.lineage):
            return True
        async with self.workspace.store.transaction() as tx:
            journal = await Journal.of(tx, self.task.id)
            lineage, call = await tasks.lineage(tx, journal.task), self.worst_case(client)
            return not await caps.reserve(config, journal, lineage, call, seconds or 0, spent)

    def _prompt(self, model: str, shed: tuple[s.Shed, ...]) -> Prompt:
        turns = self.setup.transcript(self.record, self.folder, model, shed)
        wrapping_up = isinstance(self._move, Think) and self._move.wrapping_up
        return Prompt(self.setup.system, self.setup.toolbox.listed, turns, not wrapping_up)

    async def _compact(self, client: ModelClient, move: Compact) -> s.Step:
        self.draft.setback, unseen = "Summing up the work so far", Draft()
        try:
            step = await compacted(client, self.record, move.upto, self.folder, unseen)
        finally:
            self.draft.spent = unseen.spent
        return replace(step, took=self.took())

    async def _think(self, client: ModelClient) -> s.Step:
        reply = await client.reply(self._prompt, self.draft)
        blocks = () if reply.stop == "refusal" else labelled(reply.blocks, self.record, self.tools)
        return replace(reply, blocks=blocks, took=self.took())

    def _context(self, call: Call) -> BotContext:
        workspace, task = self.workspace, self.task
        sent = workspace.paths.data / "sent" / task.id
        megabytes = workspace.config.limits.task_megabytes
        of_any_tool = self.folder, sent, self.room, workspace.store, task, self.record, call.id
        return BotContext(
            *of_any_tool, workspace, self.resources, self.lineage, megabytes=megabytes, printed=self.printed
        )

    def took(self) -> int:
        return 1 + int((time.monotonic() - self._began) * 1000)
