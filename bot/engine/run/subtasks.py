"""The next move of a call that runs child tasks. Pure."""

from bot.core.plans import Plan, Standing, ready, standings
from bot.core.words import clipped
from bot.engine.run.moves import Move, Rest, Rules
from storage import steps as s
from storage import tasks
from storage.record import Record, Use

LONGEST_RESULT = 30_000


def go_on(record: Record, use: Use, rules: Rules) -> Move:
    plan = Plan.of(use)
    nodes = standings(plan, use)
    running = [child for child in use.children if not child.returned]
    aborted = plan.on_failure == "abort" and any(it.state == "failed" for it in nodes.values())
    if (record.stop or aborted) and (live := [child for child in running if not child.halted]):
        return [s.Halted(child.spawned.child) for child in live]
    corrected = record.corrected or (use.held and not rules.held_up)
    overruled = record.stop or corrected or rules.budget_spent
    if not overruled and (starting := ready(plan, nodes)):
        seed = f"{rules.task} {use.call.id} {len(use.children)}"
        spawned: Move = [s.Spawned(use.call.id, n.id, tasks.new_id(f"{seed} {n.id}")) for n in starting]
        return Rest() if rules.paused else spawned
    if running:
        return Rest()

    room = LONGEST_RESULT // len(nodes)
    states = {id: "not started" if it.state == "waiting" else it.state for id, it in nodes.items()}
    parts = [f"## {id}: {states[id]}\n{_report(it, room)}" for id, it in nodes.items()]
    good = all(it.state == "done" for it in nodes.values())
    text = _report(nodes["task"], room) if list(nodes) == ["task"] else "\n\n".join(parts)
    cut_short: s.Outcome = "stopped" if use.children else "skipped"
    return [s.Finished(use.call.id, "succeeded" if good else cut_short if overruled else "failed", text)]


def _report(node: Standing, room: int) -> str:
    """A subtask's answer. One that did not finish may not have said what it changed, so that comes first."""
    returned = node.child and node.child.returned
    if returned and returned.changes and returned.ending != "finished":
        return clipped(f"These changes stay: {'; '.join(returned.changes)}\n{node.output}", room)
    return clipped(node.output, room)
