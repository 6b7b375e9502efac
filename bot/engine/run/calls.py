"""The way of a tool call through the gate. Pure."""

import json
from collections.abc import Sequence
from itertools import takewhile

from bot.core.refusals import suggestion
from bot.engine.run import subtasks
from bot.engine.run.limits import reached, seconds_left
from bot.engine.run.moves import Check, Inspect, Move, Perform, Rest, Rules
from gate import policy
from gate.decisions import outcome
from skills.tool import Tool
from storage import steps as s
from storage.record import Record, Run, Use

NEWS = "a new message came first. Read it, then call again if that is still right"


def skip(uses: Sequence[Use], why: str) -> list[s.Step]:
    return [s.Finished(use.call.id, "skipped", f"Not run: {why}.") for use in uses]


def settle_begun(record: Record, rules: Rules) -> Move | None:
    """Deal with a call that waits, that a person has spoken on, or that started and has no result."""
    if not record.open_uses:
        return None
    use, *later = record.open_uses
    if use.plan:
        return subtasks.go_on(record, use, rules)
    if record.waiting and not (record.stop or record.runs[-1].failure):
        return _wait_on(record, record.waiting, rules)
    card, call = use.cards[-1] if use.cards else None, use.call.id
    if use.started and use.started.effect != "read" and not (card and card.state == "unconfirmed"):
        return Check(use)
    if card is None:
        return None
    match card.closed_by:
        case s.Said():
            return [s.Finished(call, "succeeded"), *skip(later, NEWS)]
        case s.Decided(verdict="happened"):
            return [s.Finished(call, "succeeded", f"Its result was lost. {outcome(card)}")]
        case s.Decided(verdict="did not happen"):
            return [s.Finished(call, "failed", outcome(card)), *skip(later, "an earlier call failed")]
        case s.Decided(verdict="reject" | "withdraw"):
            text = f"Not run. {outcome(card)} Do not try the same again: go another way, or end."
            return [s.Finished(call, "skipped", text), *skip(later, "an earlier call was turned down")]
    if record.stop and card.state == "unconfirmed":
        return [s.Finished(call, "unknown", "It is not known whether this took effect.")]
    return None


def _wait_on(record: Record, waiting: s.Waiting, rules: Rules) -> Move:
    """Rest until a time or an event comes. A message ends the wait, and a clock set back has it renewed."""
    if record.corrected:
        what = waiting.what or "that time"
        early = s.Finished(waiting.call, "stopped", f"The wait for {what} ended early: {NEWS}.")
        return [early, *skip(record.open_uses[1:], NEWS)]
    return Rest(waiting.until) if waiting.at <= rules.now < waiting.until else [s.Woken(waiting.call, "time")]


def next_for_calls(record: Record, run: Run, rules: Rules) -> Move:
    use = record.open_uses[0]
    # A reply that had to wait for the decision does not overrule it.
    if record.corrected or (record.needs_answer and not use.cards):
        return skip(record.open_uses, NEWS)
    if not use.cards and (limit := reached(record, run, rules)):
        return limit
    if complaint := _complaint(use, rules):
        return [s.Finished(use.call.id, "failed", complaint)]
    tool = rules.tools[use.call.tool]

    # A call that has had a card keeps needing one, whatever the config says by now.
    approvals = _approvals_needed(use, tool, rules) or len(use.cards[:1])
    reads = takewhile(lambda other: _is_plain_read(other, rules), record.open_uses)
    uses = list(reads)[: max(1, rules.agent.max_steps - run.used.calls)] or [use]
    unclear = [each for each in uses if approvals or rules.tools[each.call.tool].asks]
    # A doubt in another subtask can gate a call after its tool has found it harmless.
    lacks_a_preview = approvals and not rules.seen.get(use.call.id)
    if lacks_a_preview or any(each.call.id not in rules.seen for each in unclear):
        return Inspect(unclear, gated=bool(approvals))

    seconds = max(1, seconds_left(run, rules)) if tool.effect == "read" or tool.stoppable else None
    if not (preview := rules.seen.get(use.call.id)):
        free = takewhile(lambda each: not rules.seen.get(each.call.id), uses)
        starts = [s.Started(each.call.id, tool.effect) for each in free]
    else:
        current = rules.policy.proposal(use, tool.config, preview, approvals or 1, personal=tool.personal)
        granted_by = "" if tool.personal else rules.policy.granted_by(use, rules.doubted)
        if not (granted_by or (use.cards and policy.approves(use.cards[-1], current))):
            return [current]
        starts = [s.Started(use.call.id, tool.effect, preview, granted_by)]
    return Perform(starts, seconds)


def _approvals_needed(use: Use, tool: Tool, rules: Rules) -> int:
    return 0 if tool.exempt else rules.policy.approvals_needed(use, tool.effect, rules.doubted)


def _complaint(use: Use, rules: Rules) -> str | None:
    call = use.call
    if call.garbled:
        return "The arguments were cut off or were not a JSON object. Call again, with less if need be."
    if not (tool := rules.tools.get(call.tool)):
        return f"There is no tool {call.tool}; {suggestion(call.tool, rules.tools)}"
    complaint = tool.complaint(call.arguments)
    return f"{complaint}\nIts schema: {json.dumps(tool.schema)}" if complaint and call.unlisted else complaint


def _is_plain_read(use: Use, rules: Rules) -> bool:
    tool = rules.tools.get(use.call.tool)
    if not tool or tool.effect != "read" or use.cards:
        return False
    return not _approvals_needed(use, tool, rules) and not _complaint(use, rules)
