"""Holds spending to `max_cost` and `limits.monthly_cost`.

A model call starts only while what is spent and what is reserved stay below every cap over it. It then
reserves its own worst case. So only the last call to start can pass a cap.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.core.config.schema import Config
from storage import reservations, spend
from storage import steps as s
from storage.journal import Journal
from storage.parts import Usage
from storage.record import Run
from storage.reservations import MONTHLY, Outlay, Reservation
from storage.tasks import Task

ASK_AGAIN_SECONDS = 5
"""A call that waits is woken when another ends. This is in case that signal is lost."""
SPARE_SECONDS = 60
"""How long a reservation outlasts the time that its call is given."""


@dataclass(frozen=True, slots=True)
class Cap:
    """Where one cap stands, in millionths of a dollar."""

    guardrail: s.Guardrail
    queue: str
    limit: float
    spent: int
    reserved: int
    """By other tasks."""


def apply_to(config: Config, lineage: Sequence[Task]) -> bool:
    """Whether there is any cap over the first of these tasks."""
    return bool(config.limits.monthly_cost) or any(config.agents[task.agent].max_cost for task in lineage)


async def standing(config: Config, journal: Journal, lineage: Sequence[Task], *, own_key: bool) -> list[Cap]:
    """Every cap over a task's next model call. What the task has spent must be saved first."""
    tx, task, caps = journal.tx, journal.task, []
    if (dollars := config.limits.monthly_cost) and not own_key:
        # In this order, a call that ends between the two readings is counted twice rather than not at all.
        reserved = await reservations.on_the_shared_key(tx, but=task)
        spent = await spend.on_the_shared_key_this_month(tx)
        caps.append(Cap("monthly budget", MONTHLY, dollars * 1_000_000, spent, reserved))
    for above in lineage:
        if dollars := config.agents[above.agent].max_cost:
            record = journal.record if above.id == task.id else (await Journal.open(tx, above)).record
            if run := record.run:
                family = await reservations.in_family(tx, task.home) if record.children else []
                caps.append(Cap("run budget", task.home, dollars * 1_000_000, *_of_run(run, family, task.id)))
    return caps


def _of_run(run: Run, family: Sequence[Outlay], asking: str) -> tuple[int, int]:
    """What a run has spent with all that it delegated, and what tasks other than `asking` have reserved."""
    children = {child.spawned.child for use in run.uses for child in use.children}
    below = [each for each in family if each.task in children or each.parent in children]
    spent = run.cost + sum(each.spent for each in below)
    return spent, sum(each.reserved for each in below if each.task != asking)


def used_up(caps: Sequence[Cap]) -> s.Guardrail | None:
    return next((cap.guardrail for cap in caps if cap.spent >= cap.limit), None)


def full(caps: Sequence[Cap], unsaved: int = 0) -> Cap | None:
    """The first cap that has no room for another call."""
    return next((cap for cap in caps if cap.spent + cap.reserved + unsaved >= cap.limit), None)


async def reserve(
    config: Config,
    journal: Journal,
    lineage: Sequence[Task],
    call: Reservation,
    seconds: float,
    unsaved: int = 0,
) -> Cap | None:
    """Set a call's worst case aside, or return the cap that has no room for it.

    `unsaved` is what earlier attempts at the same reply have cost.
    """
    journal.tx.lock("reservations")
    if not (cap := full(await standing(config, journal, lineage, own_key=call.own_key), unsaved)):
        whole = Reservation(call.most + unsaved, call.least + unsaved, call.own_key)
        await reservations.put(journal.tx, journal.task, whole, seconds + SPARE_SECONDS)
    return cap


async def wait_for_room(journal: Journal, cap: Cap) -> int:
    """Join the cap's queue. Returns when to ask again."""
    await reservations.put(journal.tx, journal.task, Reservation(queue=cap.queue), 2 * ASK_AGAIN_SECONDS)
    return journal.tx.now + ASK_AGAIN_SECONDS * 1000


def lost(call: Reservation, run: Run) -> s.Interrupted:
    """The step that counts a call whose process died: its input was sent, and its output is unknown."""
    usage = Usage(cost=call.least, own_key=call.own_key)
    return replace(run.failure or s.Interrupted(0), took=0, usage=usage)
