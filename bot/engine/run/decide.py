"""The next move of a task. Pure."""

import re

from bot.core.silence import is_silence
from bot.engine.models.unread import can_shrink, unread_in
from bot.engine.run.calls import next_for_calls, settle_begun, skip
from bot.engine.run.limits import begin_wrap_up, reached, seconds_left, wrap_up
from bot.engine.run.moves import Compact, Gather, Move, Rest, Rules, Think
from bot.engine.run.open_card import wait_for
from storage import steps as s
from storage.record import Record, Run

MOST_PARTS = 4
"""Of an answer that the model keeps cutting off."""


def decide(record: Record, rules: Rules) -> Move:
    if not (run := record.run):
        return _between_runs(record, rules)
    if move := settle_begun(record, rules):
        return move
    if record.stop or run.wrapping_up:
        return skip(record.open_uses, "the run was ending") or wrap_up(record, run, rules)
    if record.card:
        return wait_for(record, record.card, rules)
    if run.failure and run.failure.too_long and (compact := _compaction(record)):
        return begin_wrap_up(rules.budget_spent, record, rules) if rules.budget_spent else compact
    if ending := _ending(record, run, rules):
        return [*skip(record.open_uses, "the run failed"), ending]
    if rules.paused:
        return Rest()
    if record.open_uses:
        return next_for_calls(record, run, rules)
    if record.needs_answer or (not run.answer and any(map(_brings_files, record.unread))):
        return _take_in(record)
    if limit := reached(record, run, rules):
        return limit
    if record.brief and run.turns >= record.brief.max_turns:
        return begin_wrap_up("turns", record, rules)
    if rules.agent.token:
        return Rest(for_harness=True)
    nearly_full = record.window > rules.context_tokens * 0.8 and not record.compactions_in_a_row
    if nearly_full and (compact := _compaction(record)):
        return compact
    if run.answer and run.answer[-1].stop == "length" and record.steps[-1].kind != "prompted":
        return [s.Prompted("Your reply was cut off. Go on from exactly where it ends.")]
    return Think(seconds_left(run, rules))


def _between_runs(record: Record, rules: Rules) -> Move:
    if record.stop:
        return [s.RunStarted()]
    if not record.needs_answer or rules.paused:
        return Rest()
    if record.runs:
        last = record.runs[-1].start.at
        if last <= rules.now < (cooled := last + int(rules.agent.cooldown_seconds * 1000)):
            return Rest(cooled)
    return [s.RunStarted()]


def _take_in(record: Record) -> Move:
    for said in record.unread:
        needs_more = said.look_back or _brings_files(said) or (said.refers_to and said.role != "context")
        if needs_more and said.seq not in record.gathered and said.message not in record.erased:
            return Gather(said)
    return [s.TookIn()]


def _brings_files(said: s.Said) -> bool:
    return bool(said.attachments) and said.author.standing == "member"


def _compaction(record: Record) -> Compact | None:
    """Choose how much to sum up: first all but the latest exchange, then that too.

    Messages that the model has not read are never summed up. They stay whole, or become files.
    """
    done = record.compacted.upto if record.compacted else 0
    replies = [step.seq for step in record.steps[done:] if isinstance(step, s.Replied)]
    if record.compactions_in_a_row > 1 or not (replies or can_shrink(unread_in(record.steps))):
        return None
    return Compact(replies[-1] if len(replies) > 1 and not record.compactions_in_a_row else len(record.steps))


def _ending(record: Record, run: Run, rules: Rules) -> s.RunEnded | None:
    """How the run ends, if it does now. A reply during the last model call is left for the next run."""
    if run.failure:
        return s.RunEnded("failed", run.failure.error)
    if not run.answer:
        return None
    silent = is_silence(run.said)
    match run.answer[-1].stop:
        case "length" | "pause" if len(run.answer) < MOST_PARTS:
            return None
        case "length" | "pause":
            return s.RunEnded("failed", "The answer grew too long to finish.")
        case "refusal":
            return s.RunEnded("failed", "The model declined this request. Try putting it another way.")
    if run.said and not silent:
        return s.RunEnded("finished")
    if silent and _was_told_to_continue(record, run):
        return s.RunEnded("finished")
    if silent and ((len(record.runs) > 1 and not run.uses) or _may_pass(record, run, rules)):
        return s.RunEnded("finished", silent=True)
    return s.RunEnded("finished") if run.uses else s.RunEnded("failed", "The model gave no answer.")


def _may_pass(record: Record, run: Run, rules: Rules) -> bool:
    """Tell whether a run that nobody asked for may end without a word. A reminder's may not."""
    reminds = any(isinstance(step, s.Said) and step.reminder for step in record.steps[: run.start.seq])
    return (run.by_event or (rules.unattended and not reminds)) and not run.has_changes


def _was_told_to_continue(record: Record, run: Run) -> bool:
    """Whether the run began with the word “continue”, which is answered even if nothing is left."""
    before = (step for step in reversed(record.steps[: run.start.seq]) if isinstance(step, s.Said))
    request = next((said.text for said in before if said.role != "context"), "")
    return bool(re.fullmatch(r"(@\S+ )?continue\W*( @\S+)?", request[:100].strip(), re.IGNORECASE))
