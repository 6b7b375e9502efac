"""Putting gated calls on a card, and on a new one after an edit. Pure."""

from collections.abc import Sequence
from dataclasses import replace

from bot.engine.run.moves import Inspect, Move, Rules
from gate.terms import Terms
from storage import steps as s
from storage.cards import CardHistory
from storage.parts import Edit, Preview
from storage.record import Record, Use


def approvals_needed(use: Use, rules: Rules) -> int:
    """A call that has had a card keeps needing one, whatever the config says by now."""
    tool = rules.tools[use.call.tool]
    by_policy = 0 if tool.exempt else rules.policy.approvals_needed(use, tool.effect, rules.doubted)
    return by_policy or len(use.cards[:1])


def proposal(use: Use, preview: Preview, rules: Rules) -> s.Proposed:
    tool, policy = rules.tools[use.call.tool], rules.policy
    approvals, allowable = approvals_needed(use, rules) or 1, policy.allowable(use, rules.doubted)
    step = policy.proposal(use, tool.config, preview, approvals, personal=tool.personal)
    return replace(step, schema=tool.schema, allowable=allowable and not tool.personal)


def share_deciders(use: Use, other: Use, rules: Rules) -> bool:
    """Whether the same people decide on both calls in the same way, so that one card can hold them."""

    def deciders(each: Use) -> object:
        personal = rules.tools[each.call.tool].personal
        return _terms(each, rules).circles, approvals_needed(each, rules) or 1, personal

    return deciders(use) == deciders(other)


def card_of(record: Record, steps: Sequence[s.Proposed], rules: Rules) -> list[s.Proposed]:
    """The steps of one card for these proposals. The strictest of their time limits holds."""
    terms = [_terms(record.uses[step.call], rules) for step in steps]
    expires = min((it.expires_seconds for it in terms if it.expires_seconds), default=None)
    escalates = max((it.escalate_seconds for it in terms if it.escalate_seconds), default=None)
    first, *others = steps
    return [
        replace(first, joins=None, expires_at=_after(expires, rules), escalates_at=_after(escalates, rules)),
        *(replace(step, joins=len(record.steps), expires_at=None, escalates_at=None) for step in others),
    ]


def after_edit(record: Record, card: CardHistory, decision: s.Decided, edit: Edit, rules: Rules) -> Move:
    """Check and preview an edited call as if it were new, and put it on a new card with the others."""
    before = record.uses[edit.call]
    if not (tool := rules.tools.get(before.call.tool)):
        return [s.EditFailed(card.step.seq, f"There is no tool {before.call.tool} any more.")]
    if complaint := tool.complaint(edit.arguments):
        return [s.EditFailed(card.step.seq, complaint)]
    call = replace(before.call, arguments=edit.arguments, label=tool.label(edit.arguments)[:200])
    use = replace(before, call=call)
    if not (preview := rules.seen.get(call.id)):
        return Inspect([use], gated=frozenset({call.id}))
    if isinstance(preview, s.Finished):
        return [s.EditFailed(card.step.seq, preview.text.removeprefix("Not run. "))]
    old = next(each.step for each in card.kept if each.call.id == call.id)
    new = replace(proposal(use, preview, rules), number=old.number, edited=call)
    shown = [new if each.step is old else replace(each.step, edited=None) for each in card.kept]
    shown = [replace(step, approvals_needed=max(it.approvals_needed for it in shown)) for step in shown]
    steps = card_of(record, shown, rules)
    # An edit neither puts an escalation off nor takes the card away from those whom it has reached.
    steps[0] = replace(steps[0], escalates_at=card.proposals[0].step.escalates_at)
    # The editor has not seen the new card, so their approval holds only if their edit is all that is new.
    same_config = proposal(before, old.preview, rules).fingerprint == old.fingerprint
    if edit.approves and same_config and old.preview.pin == preview.pin:
        enough = shown[0].approvals_needed == 1
        return [*steps, s.Decided(len(record.steps), "approve", decision.by, decision.route, final=enough)]
    return [*steps]


def _terms(use: Use, rules: Rules) -> Terms:
    terms = rules.roles.terms((rules.policy.agent, *rules.policy.above), use.call.tool)
    tool = rules.tools.get(use.call.tool)
    return Terms(expires_seconds=terms.expires_seconds) if tool and tool.personal else terms


def _after(seconds: float | None, rules: Rules) -> int | None:
    return None if seconds is None else rules.now + int(seconds * 1000)
