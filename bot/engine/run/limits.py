"""Guardrails, and how a run ends when it meets one or is stopped. Pure."""

from bot.engine.run.moves import Move, Rules, Think
from storage import steps as s
from storage.record import Record, Run

WRAP_UP = (
    "This run is ending: {why}. Use no tools. In a few lines, say what was done, what you found and what"
    " is left. Claim only what tool results show."
)
_WHY = {
    "stop": "a person stopped it",
    "calls": "it has used all its tool calls",
    "time": "its time is up",
    "turns": "it has used all its turns",
    "repeats": "the same call kept failing",
}


def seconds_left(run: Run, rules: Rules) -> float:
    return rules.agent.timeout_seconds - run.used.worked / 1000


def reached(record: Record, run: Run, rules: Rules) -> list[s.Step]:
    """The steps that follow from a limit, if the run has reached one."""
    agent, used = rules.agent, run.used
    if rules.budget_spent:
        return begin_wrap_up(rules.budget_spent, record, rules)
    if max(used.failures.values(), default=0) >= agent.max_repeats:
        return begin_wrap_up("repeats", record, rules)
    if used.calls < agent.max_steps and seconds_left(run, rules) > 0:
        return []
    if run.rollovers < agent.auto_continue:
        return [s.RolledOver()]
    return begin_wrap_up("calls" if used.calls >= agent.max_steps else "time", record, rules)


def wrap_up(record: Record, run: Run, rules: Rules) -> Move:
    """The next move of a run that is ending. The model gets one short try at a summary."""
    if not (wrapping := run.wrapping_up):
        return begin_wrap_up("stop", record, rules)
    since = record.steps[wrapping.seq :]
    asked = any(isinstance(step, s.Prompted) for step in since)
    if asked and not any(isinstance(step, s.Replied | s.Interrupted | s.StopAsked) for step in since):
        return Think(10 if wrapping.because == "stop" else 30, wrapping_up=True)
    return [s.RunEnded("out_of_budget" if "budget" in wrapping.because else "stopped")]


def begin_wrap_up(because: s.Guardrail, record: Record, rules: Rules) -> list[s.Step]:
    began = any(use.started or use.children for use in record.runs[-1].uses)
    nobody_reads_it = record.stop and record.stop.route == "parent"
    if (began or because == "repeats") and not (nobody_reads_it or rules.agent.token or rules.budget_spent):
        return [s.WrappingUp(because), s.Prompted(WRAP_UP.format(why=_WHY[because]))]
    return [s.WrappingUp(because)]
