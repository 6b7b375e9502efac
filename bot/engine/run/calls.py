"""The way of a tool call through the gate. Pure."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from bot.core.refusals import suggestion
from bot.engine.run import subtasks
from bot.engine.run.limits import reached, seconds_left
from bot.engine.run.moves import Check, Inspect, Move, Perform, Rest, Rules
from bot.engine.run.proposing import approvals_needed, card_of, proposal, share_deciders
from gate import policy
from gate.decisions import outcome
from storage import steps as s
from storage.cards import CardHistory
from storage.parts import Preview
from storage.record import Record, Run, Use

NEWS = "a new message came first. Read it, then call again if that is still right"
LARGEST_BATCH = 50


def skip(uses: Sequence[Use], why: str) -> list[s.Step]:
    return [s.Finished(use.call.id, "skipped", _dropped(use) or f"Not run: {why}.") for use in uses]


def _dropped(use: Use) -> str:
    return f"Not run. Dropped by {use.dropped.by.name}. Do not try the same again." if use.dropped else ""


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
    if use.dropped and card.closed_by:
        return skip([use], "")
    match card.closed_by:
        case s.Said():
            return [s.Finished(call, "succeeded"), *skip(later, NEWS)]
        case s.Decided(verdict="happened"):
            return [s.Finished(call, "succeeded", f"Its result was lost. {outcome(card)}")]
        case s.Decided(verdict="did not happen"):
            return [s.Finished(call, "failed", outcome(card)), *skip(later, "an earlier call failed")]
    if turned_down := _turned_down(record, card):
        return turned_down
    if record.stop and card.state == "unconfirmed":
        return [s.Finished(call, "unknown", "It is not known whether this took effect.")]
    return None


def _turned_down(record: Record, card: CardHistory) -> list[s.Step]:
    """If the card was turned down, the end of every open call: the others may depend on its own."""
    match card.closed_by:
        case s.Decided(verdict="reject" | "withdraw"):
            advice = "Do not try the same again: go another way, or end."
        case s.Expired():
            advice = "Say so, and propose it again only if a person asks for that."
        case _:
            return []
    shown, text = {each.call.id for each in card.kept}, f"Not run. {outcome(card)} {advice}"
    others = [use for use in record.open_uses if use.call.id not in shown]
    own = [s.Finished(use.call.id, "skipped", text) for use in record.open_uses if use.call.id in shown]
    return [*own, *skip(others, "an earlier call was turned down")]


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
    if record.corrected or (record.needs_answer and not any(each.cards for each in record.open_uses)):
        return skip(record.open_uses, NEWS)
    if ending := _end_of_a_batch(record):
        return ending
    if not use.cards and (limit := reached(record, run, rules)):
        return limit
    if complaint := _complaint(use, rules):
        return [s.Finished(use.call.id, "failed", complaint)]
    tool, room = rules.tools[use.call.tool], max(1, rules.agent.max_steps - run.used.calls)

    reads = takewhile(lambda other: _is_plain_read(other, rules), record.open_uses)
    uses = list(reads)[:room] or [use]
    if inspect := _inspection(uses, rules):
        return inspect
    if failures := [it for each in uses if isinstance(it := rules.seen.get(each.call.id), s.Finished)]:
        return [*failures]

    seconds = max(1, seconds_left(run, rules)) if tool.effect == "read" or tool.stoppable else None
    if not isinstance(preview := rules.seen.get(use.call.id), Preview):
        free = takewhile(lambda each: not rules.seen.get(each.call.id), uses)
        return Perform([s.Started(each.call.id, tool.effect) for each in free], seconds)
    start = s.Started(use.call.id, tool.effect, preview)
    if use.cards and policy.approves(use.cards[-1], proposal(use, preview, rules)):
        return Perform([start], seconds)
    if unasked := _unasked(use, start, rules):
        return Perform([unasked], seconds)
    batch = _batch(record.open_uses[: min(room, LARGEST_BATCH)], rules)
    if inspect := _inspection(list({each.call.id: each for each in (*uses, *batch)}.values()), rules):
        return inspect
    # A later call whose preview fails may need an earlier one to run first, so it is left for its own turn.
    shown = [(each, it) for each in batch if isinstance(it := rules.seen.get(each.call.id), Preview)]
    steps = [replace(proposal(each, it, rules), number=at) for at, (each, it) in enumerate(shown, 1)]
    return [*card_of(record, steps, rules)]


def _end_of_a_batch(record: Record) -> list[s.Step]:
    """The end of every open call, if one of them is on a card that was turned down or has had a failure."""
    for card in {use.cards[-1].step.seq: use.cards[-1] for use in record.open_uses if use.cards}.values():
        results = (record.uses[each.call.id].result for each in card.kept)
        if card.approved and any(result and result.outcome != "succeeded" for result in results):
            return skip(record.open_uses, "an earlier call failed")
        if turned_down := _turned_down(record, card):
            return turned_down
    return []


def _inspection(uses: Sequence[Use], rules: Rules) -> Inspect | None:
    """The move that finds out what these calls would do, unless that is known."""
    gated = frozenset(each.call.id for each in uses if approvals_needed(each, rules))
    unclear = [each for each in uses if each.call.id in gated or rules.tools[each.call.tool].asks]
    # A doubt in another subtask can gate a call after its tool has found it harmless.
    known = all(map(rules.seen.get, gated)) and all(each.call.id in rules.seen for each in unclear)
    return None if known else Inspect(unclear, gated)


def _unasked(use: Use, start: s.Started, rules: Rules) -> s.Started | None:
    """The start of a gated call that a grant covers, or that a person has allowed for this task."""
    if rules.tools[use.call.tool].personal or use.cards:
        return None
    if admin := rules.policy.granted_by(use, rules.doubted):
        return replace(start, granted_by=admin)
    if use.call.tool in rules.allowed and rules.policy.allowable(use, rules.doubted):
        return replace(start, allowed_on=rules.allowed[use.call.tool])
    return None


def _batch(uses: Sequence[Use], rules: Rules) -> list[Use]:
    """The first call, and those after it that the same people may have to approve.

    A repeat of a call is left for its own turn, by when the earlier one may be in doubt.
    """
    first, *later = uses
    batch = {first.signature: first}
    for use in later if not first.cards else ():
        is_new = not (use.cards or use.started or _complaint(use, rules))
        if (
            is_new
            and not _unasked(use, s.Started(use.call.id, "read"), rules)
            and share_deciders(first, use, rules)
        ):
            batch.setdefault(use.signature, use)
    return list(batch.values())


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
    return not approvals_needed(use, rules) and not _complaint(use, rules)
