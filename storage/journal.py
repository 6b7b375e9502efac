"""Reading a task's record and adding to it, inside one transaction."""

from collections.abc import Iterator
from dataclasses import replace

from pydantic_core import PydanticSerializationError

from storage import codec, deleted_messages, search, signals, spend, tasks
from storage import steps as s
from storage.chat import Json, State
from storage.database import NEWER, Refusal, StorageError, Transaction
from storage.record import Record
from storage.tasks import Task

IDLE_RECORDS_KEPT = 64


class Damaged(Record):
    """Stands in for a record that cannot be read, as one run that failed and says why.

    The unreadable part may hold an effect or an erasure, so none of the record is shown or acted on, and the
    stored steps are left as they are. This has as many steps as are stored, so that none is read again.
    """

    def __init__(self, length: int, first_unreadable: int) -> None:
        self.problem = (
            f"Step {first_unreadable} of this task cannot be read, so it cannot go on. "
            "Check what was done, and start a new task."
        )
        between = (s.TookIn(seq=seq) for seq in range(1, length - 1))
        end = s.RunEnded("failed", self.problem, seq=max(1, length - 1))
        super().__init__([s.RunStarted(), *between, end])

    def turn_away(self, *steps: s.Step) -> None:
        """Refuse a request to this task, with the reason. Any other step is dropped in silence."""
        if any(isinstance(step, s.Said) and step.role != "context" for step in steps):
            raise Refusal(self.problem)


class Journal:
    """Adds steps to a task's record. The record is shared and goes on changing after the transaction."""

    def __init__(self, tx: Transaction, task: Task, record: Record) -> None:
        self.tx, self.task, self.record = tx, task, record
        self._bodies: dict[int, str] = {}
        """The steps that are new or have changed, as they are to be stored."""
        self.stray_files: set[str] = set()
        """The paths of deleted messages' files, which the caller has to remove from the task's folder."""

    @classmethod
    async def of(cls, tx: Transaction, id: str) -> "Journal":
        """Open the journal of the task with this id."""
        return await cls.open(tx, await tasks.get(tx, id))

    @classmethod
    async def open(cls, tx: Transaction, task: Task) -> "Journal":
        """Lock a task and bring its record up to date. `task` must have been read in this transaction."""
        if tx.lock(task.home):  # One lock for a task and its children, so that they cannot deadlock.
            task = await tasks.get(tx, task.id)
        records = tx.store.records
        record = records.pop(task.id, None) or Record()
        tx.opened.append(task.id)
        if len(record.steps) < task.length:
            record = await _read_on(tx, task, record)
        records[task.id] = record
        while len(records) > IDLE_RECORDS_KEPT + tx.store.working:
            records.popitem(last=False)
        journal = cls(tx, task, record)
        if isinstance(record, Damaged) and tx.writing and task.state != record.state:
            await journal.wake()  # So that it says so in its thread, and waits for nobody.
        return journal

    def add(self, *steps: s.Step, as_they_were: bool = False) -> None:
        """Add steps to the record, with any secrets hidden.

        The record gets each step as it reads back, so what cannot be read is never stored.
        """
        if isinstance(self.record, Damaged):
            self.record.turn_away(*steps)
            return
        secrets = self.tx.store.secrets
        for step in map(codec.without_flaws, steps):
            step = replace(step, seq=len(self.record.steps), at=step.at if as_they_were else self.tx.now)
            if not (body := _encoded(step)) or secrets.show_in(body):
                hidden = s.CODEC.dump_python(secrets.hide_in(step))
                step = s.CODEC.validate_python(secrets.storable_within(hidden))
                body = _encoded(step)
            step, self._bodies[step.seq] = codec.decoded(body), body
            if self.record.erased or isinstance(step, s.Erased):
                self._apply_among_deletions(step)
            else:
                self.record.apply(step)

    def _apply_among_deletions(self, step: s.Step) -> None:
        record, before = self.record, [*self.record.steps, step]
        record.apply(deleted_messages.arriving_late(step, record.steps, record.erased))
        pairs = zip(before, record.steps, strict=True)
        changed = [new for old, new in pairs if new is not old and new != old]
        if changed:
            self._bodies |= {new.seq: _encoded(new) for new in changed}
            self.stray_files |= deleted_messages.files_of(before) - deleted_messages.files_of(record.steps)

    async def held_up(self) -> State | None:
        """The state of a child whose card waits in this task's thread."""
        if self.task.parent or not any(use.children for use in self.record.open_uses):
            return None
        return (await tasks.held_up(self.tx, [self.task.id])).get(self.task.id)

    async def wake(self) -> None:
        """Save, and have the task run. Both are committed together, so no wake-up is lost."""
        await self.save(wake_at=self.tx.now)
        self.tx.signal(signals.TASK_DUE, self.task.id)
        self.tx.signal(signals.TASK_STEERED, self.task.id)

    async def save_without_waking(self) -> None:
        """Save steps that call for nothing."""
        await self.save(self.task.wake_at)

    async def save(self, wake_at: int | None) -> None:
        if isinstance(self.record, Damaged):
            self.task = await tasks.fail(self.tx, self.task, wake_at)
            return
        tx, task, new = self.tx, self.task, self.record.steps[self.task.length :]
        bodies, self._bodies = self._bodies.items(), {}
        rows: list[Json] = [
            {"task": task.id, "seq": seq, "version": s.VERSION, "body": body} for seq, body in bodies
        ]
        sql = "INSERT INTO steps VALUES (:workspace, :task, :seq, :version, :body)"
        await tx.run_each(sql, (row for row in rows if row["seq"] >= task.length))
        sql = "UPDATE steps SET body = :body WHERE task = :task AND seq = :seq"
        await tx.run_each(sql, (row for row in rows if row["seq"] < task.length))
        heard = (quote for step in new for quote in self._quotes(step))
        sql = "INSERT INTO heard VALUES (:workspace, :room, :message, :task) ON CONFLICT DO NOTHING"
        await tx.run_each(sql, ({"room": room, "message": id, "task": task.id} for room, id in heard))
        own = (step for step in new if step.seq > self.record.own_from)
        usages = [step.usage for step in own if isinstance(step, s.Spending)]
        await spend.add(tx, task.agent, usages)
        costs = [usage.cost for usage in usages]
        cost = sum(filter(None, costs))
        await search.index(tx, task.id, list(self._conclusions(new)))
        tx.signal(signals.TASK_CHANGED, task.id)
        if wake_at and wake_at > tx.now and wake_at != task.wake_at:
            tx.signal(signals.ALARM, str(wake_at))
        state = self.record.state
        waiting = self.record.waiting if state == "waiting" else None
        what, until, event = (waiting.what, waiting.until, waiting.event) if waiting else (None, None, None)
        self.task = replace(
            task,
            length=len(self.record.steps),
            state=state,
            wake_at=wake_at,
            waits_for=what,
            waits_until=until,
        )
        await tx.run(
            """UPDATE tasks SET length = :length, state = :state, cost = cost + :cost, wake_at = :wake_at,
               in_doubt = :in_doubt, awaits = :awaits, waits_for = :what, waits_until = :until,
               updated_at = :now WHERE id = :id""",
            id=task.id,
            length=self.task.length,
            state=self.task.state,
            cost=None if None in costs else cost,  # One unknown price makes the total unknown.
            wake_at=wake_at,
            awaits=event or None,
            what=what,
            until=until,
            in_doubt=int(bool(self.record.doubted)),
        )
        if event:
            tx.signal(signals.AWAITED)
        if task.trigger_id and (report := self.last_report()) and report[0].seq >= task.length:
            await tx.run("UPDATE tasks SET reported_at = :now WHERE id = :id", id=task.id)

    def last_report(self) -> tuple[s.RunEnded, str] | None:
        """Find the latest answer that no person's reply asked for, with the end of its run."""
        for run in reversed(self.record.runs):
            unasked = run.by_event or run is self.record.runs[0]
            if unasked and run.end and run.end.ending == "finished" and not run.end.silent:
                return run.end, run.said
        return None

    def _conclusions(self, new: list[s.Step]) -> Iterator[str]:
        for run in self.record.runs if any(isinstance(step, s.RunEnded) for step in new) else ():
            if run.end and run.end.seq >= max(new[0].seq, self.record.own_from) and not run.end.silent:
                yield f"{self.task.title}\n{run.said}"

    def _quotes(self, step: s.Step) -> list[tuple[str, str]]:
        """The room and id of each chat message whose words a step holds."""
        if isinstance(step, s.Said | s.Decided) and step.room:
            return [(step.room, step.message)]
        if isinstance(step, s.Gathered) and isinstance(said := self.record.steps[step.said], s.Said):
            return [(said.room, line.message) for line in step.earlier]
        if isinstance(step, s.Finished):
            return [(quote.room, quote.message) for quote in step.quotes]
        return []


async def announce(tx: Transaction, event: str) -> None:
    """Wake every task that waits for this outside event."""
    for task in await tasks.select(tx, "awaits = :event ORDER BY home", event=event):
        journal = await Journal.open(tx, task)
        if (waiting := journal.record.waiting) and waiting.event == event:
            journal.add(s.Woken(waiting.call, "event"))
            await journal.wake()


async def _read_on(tx: Transaction, task: Task, record: Record) -> Record:
    sql = "SELECT seq, version, body FROM steps WHERE task = :task AND seq >= :known ORDER BY seq"
    rows = await tx.run(sql, task=task.id, known=len(record.steps))
    if any(row["version"] > s.VERSION for row in rows):  # A later release has joined this one's fleet.
        raise StorageError(NEWER)
    for row in rows:
        try:
            record.apply(codec.decoded(row["body"]))
        except (codec.Unreadable, LookupError):
            return Damaged(task.length, row["seq"])
    return record if len(record.steps) >= task.length else Damaged(task.length, len(record.steps))


def _encoded(step: s.Step) -> str:
    """The step as it is stored, or an empty string if it holds a lone surrogate."""
    try:
        return codec.encoded(step)
    except PydanticSerializationError:
        return ""
