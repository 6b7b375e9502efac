"""Making a move: the thin shell around models, tools and platforms."""

import asyncio
import re
import time
from dataclasses import replace

from bot.kit import Kit
from bot.models.interface import Draft, ModelError, Prompt
from bot.models.prices import priced
from bot.models.transcript import transcript
from bot.rooms import TaskRoom
from bot.run import tool_use
from bot.run.gathering import gather
from bot.run.moves import Action, Check, Gather, Inspect, Perform, Seen, Share, Think
from bot.workspace import Workspace
from skills.tool import Context
from storage import steps as s
from storage.journal import Journal
from storage.record import Record
from storage.tasks import Task

Outcome = list[s.Step] | Seen


class Performer:
    def __init__(self, workspace: Workspace, task: Task, record: Record, kit: Kit) -> None:
        self.workspace, self.task, self.record, self.kit = workspace, task, record, kit
        self.room = TaskRoom(workspace, task)
        self.folder = workspace.data_dir / "tasks" / task.id
        self.draft = Draft()
        self._timeout: asyncio.Timeout | None = None
        self._began = 0.0

    @classmethod
    async def of(cls, workspace: Workspace, journal: Journal) -> "Performer":
        return cls(workspace, journal.task, journal.record, await Kit.of(workspace, journal))

    def begin(self) -> None:
        """The last move's outcome is in the record now."""
        self.draft, self._began = Draft(), time.monotonic()

    def interrupt(self) -> None:
        if self._timeout and not self._timeout.expired():
            self._timeout.reschedule(0)

    async def perform(self, move: Action) -> Outcome:
        seconds = move.seconds if isinstance(move, Think | Perform) else 120
        done: list[s.Step] = []
        try:
            async with asyncio.timeout(seconds) as timeout:
                self._timeout = timeout if seconds and not isinstance(move, Check) else None
                return await self._perform(move, done)
        except TimeoutError:
            return self._cut_short(move, done)
        finally:
            self._timeout = None

    async def _perform(self, move: Action, done: list[s.Step]) -> Outcome:
        tools = self.kit.tools
        match move:
            case Think():
                return [await self._think(move)]
            case Gather():
                return [await gather(self.workspace, self.task, move.said, self.folder)]
            case Inspect():
                return await self._inspect(move)
            case Check(use):
                why = "I was restarted while it ran."
                return [
                    await tool_use.check(tools.get(use.call.tool), self._context(use.call), use.call, why)
                ]
            case Share(card):
                return [s.Copied(card.step.seq, await self.room.copies())]
            case Perform(starts):
                calls = [self._call(self.record.uses[start.call].call, done) for start in starts]
                await (calls[0] if len(calls) == 1 else asyncio.gather(*calls))
                return done

    async def _call(self, call: s.Call, done: list[s.Step]) -> None:
        done.append(await tool_use.run(self.kit.tools[call.tool], self._context(call), call))

    async def _inspect(self, move: Inspect) -> Outcome:
        calls, tools = [use.call for use in move.uses], self.kit.tools
        found = await asyncio.gather(
            *(tool_use.inspect(tools[c.tool], self._context(c), c, move.gated) for c in calls)
        )
        seen = {c.id: it for c, it in zip(calls, found, strict=True) if not isinstance(it, s.Finished)}
        return [it for it in found if isinstance(it, s.Finished)] or seen

    def _cut_short(self, move: Action, done: list[s.Step]) -> Outcome:
        match move:
            case Perform(starts):
                finished = {step.call for step in done if isinstance(step, s.Finished)}
                left = [start.call for start in starts if start.call not in finished]
                return [*done, *(s.Finished(id, "skipped", "Cut short.", self._took()) for id in left)]
            case Check(use):
                return [s.Unconfirmed(use.call.id, "Checking on it took too long.")]
            case Share(card):
                return [s.Copied(card.step.seq, ())]
        return [s.Interrupted(self._took(), priced(self.draft.usage, self.kit.caller.settings))]

    async def _think(self, move: Think) -> s.Step:
        def prompt(shed: tuple[s.Shed, ...]) -> Prompt:
            turns = transcript(self.record, self.folder, shed)
            return Prompt(self.kit.system, list(self.kit.tools.values()), turns, not move.wrapping_up)

        try:
            reply = await self.kit.caller.reply(prompt, self.draft)
        except ModelError as error:
            return s.Interrupted(self._took(), priced(self.draft.usage, self.kit.caller.settings), str(error))
        blocks = [self._known(b, n) if isinstance(b, s.Call) else b for n, b in enumerate(reply.blocks)]
        ids = [block.id for block in blocks if isinstance(block, s.Call)]
        if len(set(ids)) < len(ids):
            blocks = [self._renamed(b, n) if isinstance(b, s.Call) else b for n, b in enumerate(blocks)]
        if reply.stop == "refusal":
            blocks = []
        return replace(reply, blocks=tuple(blocks), took=self._took())

    def _known(self, call: s.Call, position: int) -> s.Call:
        """With its label, and an id that is this task's alone: models reuse theirs."""
        if call.id in self.record.uses or not re.fullmatch(r"[A-Za-z0-9_-]{1,40}", call.id):
            call = self._renamed(call, position)
        tool = self.kit.tools.get(call.tool)
        label = tool.label(call.arguments) if tool and not tool.complaint(call.arguments) else call.tool
        return replace(call, label=label[:200])

    def _renamed(self, call: s.Call, position: int) -> s.Call:
        return replace(call, id=f"call_{self.task.id[:6]}_{len(self.record.steps)}_{position}")

    def _context(self, call: s.Call) -> Context:
        sent = self.workspace.data_dir / "sent" / self.task.id
        return Context(self.folder, sent, self.room, self.workspace.store, self.task, self.record, call.id)

    def _took(self) -> int:
        return 1 + int((time.monotonic() - self._began) * 1000)
