"""What happens while a card waits: edits, copies, escalation, the reminder and expiry. Pure."""

from bot.engine.run.moves import Move, Rest, Rules, Share
from bot.engine.run.proposing import after_edit
from gate.decisions import is_overdue
from storage import steps as s
from storage.cards import CardHistory
from storage.record import Record

A_DAY = 24 * 60 * 60 * 1000


def wait_for(record: Record, card: CardHistory, rules: Rules) -> Move:
    step = card.step
    if is_overdue(card, rules.now):
        return [s.Expired(step.seq)]
    if card.editing and card.editing.edit:
        return after_edit(record, card, card.editing, card.editing.edit, rules)
    expires_at = step.expires_at if isinstance(step, s.Proposed) else None
    escalates_at = step.escalates_at if isinstance(step, s.Proposed) and not card.escalated else None
    if escalates_at and rules.now >= escalates_at:
        return [s.Escalated(step.seq)]
    copied = card.copied and not (card.escalated and card.escalated.seq > card.copied.seq)
    if not copied and (rules.agent.notify or (rules.roles.groups and card.state != "question")):
        return Share(card)
    if not card.reminded and abs(rules.now - step.at) >= A_DAY:  # It lies ahead if the clock was set back.
        return [s.Reminded(step.seq)]
    reminds_at = None if card.reminded else step.at + A_DAY
    return Rest(min(filter(None, (expires_at, escalates_at, reminds_at)), default=None))
