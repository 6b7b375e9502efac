"""The one way to decide anything, whether by button, reaction or typed word."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from gate.roles import Roles
from storage import audit
from storage.cards import CardHistory, Proposal
from storage.chat import Control, Json, Person, State
from storage.journal import Journal
from storage.parts import Edit
from storage.record import Record
from storage.steps import Decided, Expired, Finished, Proposed, Said, StopAsked
from storage.tasks import Task

VERDICTS: dict[State, tuple[Control, ...]] = {
    "approval": ("approve", "reject", "withdraw", "edit", "drop", "allow"),
    "unconfirmed": ("happened", "did not happen"),
}
WITH_A_REASON: tuple[Control, ...] = ("reject", "withdraw", "happened", "did not happen")
EXPIRED = "It expired before anyone approved it."
NOT_ALLOWABLE = "This cannot be allowed for the whole task, so nothing changed. Approve it instead."
_PAST = {
    "reject": "Rejected",
    "withdraw": "Withdrawn",
    "edit": "Edited",
    "happened": "Confirmed as done",
    "did not happen": "Confirmed as not done",
}


@dataclass(frozen=True, slots=True)
class Request:
    person: Person
    control: Control
    route: str
    card: int | None = None
    """The card that the person saw."""
    reason: str = ""
    in_room: bool = False
    """Whether they are a member of the task's room. It matters only for admins."""
    typed_in: tuple[str, str] = ("", "")
    """The room and the id of the message that holds the reason, whose deletion takes the reason away."""
    calls: Sequence[int] | None = None
    """The numbers of the calls to drop, or of the only ones to approve."""
    call: int | None = None
    """The number of the call that `arguments` are for. A card with one call needs none."""
    arguments: Json | None = None
    misfit: str = ""
    """Why the tool's schema refuses `arguments`, if it does."""


class Unfit(str):
    """A refusal of what was asked for, which the same person can put right."""


async def decide(journal: Journal, request: Request, roles: Roles) -> str | None:
    """Carry out a request, or return why not, in words for the person who made it."""
    ruling = rule(journal.task, journal.record, request, roles, journal.tx.now)
    person, task = request.person, journal.task.id
    for action, detail in _entries(journal.record, request, ruling):
        detail = {"name": person.name, "card": request.card, "reason": request.reason} | detail
        await audit.log(journal.tx, action, person.account, request.route, task, **detail)
    if isinstance(ruling, str):
        return ruling
    journal.add(ruling)
    await journal.wake()
    return None


def rule(task: Task, record: Record, request: Request, roles: Roles, now: int) -> Decided | StopAsked | str:
    """The step that a request comes to, or why it is refused."""
    person, control = request.person, request.control
    if control == "revoke":
        return _revoking(task, record, request, roles)
    card = record.cards.get(request.card) if request.card is not None else None
    allowed = roles.may(person, control, task, card, in_room=request.in_room)
    if control == "stop":
        if not record.stoppable:
            return "Already stopping." if record.stop else "Nothing is running here. Reply to start again."
        if not allowed:
            return f"Only {task.requester.name} or an admin can stop this. Reply here to steer it instead."
        return StopAsked(person, request.route)

    if card is None or control not in VERDICTS.get(card.state, ()):
        return f"Nothing here waits for “{control}”, so nothing changed."
    if card.closed_by or is_overdue(card, now):
        how = outcome(card) if card.closed_by else EXPIRED
        return f"That is already settled, so nothing changed. {how}"
    if missing := roles.missing_agent(task, card):
        return f"{missing} is no longer one of the agents, so nothing changed. Ask an admin to put it back."
    if not allowed:
        return f"This waits for {roles.deciders(task, card)} or an admin in this room. Ask them to decide."
    decision = Decided(card.step.seq, control, person, request.route)
    if control not in WITH_A_REASON:
        return _on_calls(task, card, request, roles, decision)
    if request.calls is not None or request.arguments is not None:
        return Unfit(
            f"“{control}” is for the whole card, so nothing changed. Use “drop” or “edit” for one call."
        )
    room, message = request.typed_in
    return replace(decision, reason=request.reason, room=room, message=message)


def is_overdue(card: CardHistory, now: int) -> bool:
    """Whether its time is up, even if no step says so yet."""
    expires_at = card.step.expires_at if isinstance(card.step, Proposed) else None
    return expires_at is not None and now >= expires_at


def meant(card: CardHistory, number: int | None) -> Proposal | None:
    """The call that an edit is for."""
    fitting = [each for each in card.kept if number in (None, each.step.number)]
    return fitting[0] if len(fitting) == 1 else None


def offers_allowing(card: CardHistory) -> bool:
    """Whether the card holds calls of just one tool, which may be allowed for the task."""
    return len({each.call.tool for each in card.kept}) == 1 and all(each.step.allowable for each in card.kept)


def _on_calls(
    task: Task, card: CardHistory, request: Request, roles: Roles, decision: Decided
) -> Decided | str:
    """Rule on a request that picks, changes or approves what a card shows."""
    control, kept = request.control, {each.step.number: each.call.id for each in card.kept}
    if card.editing:
        return f"{card.editing.by.name} has just edited this, so nothing changed. Decide on the new card."
    if unknown := [number for number in request.calls or () if number not in kept]:
        return Unfit(f"No call {unknown[0]} waits on this card, so nothing changed.")
    if request.arguments is not None and control in ("drop", "allow"):
        return Unfit(f"“{control}” takes no arguments, so nothing changed. Edit the call first.")
    if not request.calls and (control == "drop" or request.calls is not None):
        return Unfit(f"No call was picked, so nothing changed. Name one, as in “{control} {min(kept)}”.")
    picked = request.calls or kept
    dropped = tuple(id for number, id in kept.items() if (number in picked) == (control == "drop"))
    if control == "drop":
        some = replace(decision, dropped=dropped, final=False)
        return some if len(dropped) < len(kept) else replace(decision, verdict="reject")
    decision = replace(decision, dropped=dropped)
    if control == "allow":
        return decision if offers_allowing(card) else NOT_ALLOWABLE
    if control == "edit" or request.arguments is not None:
        if not (proposal := meant(card, request.call)) or proposal.call.id in dropped:
            return Unfit(f"Name a call that waits on this card, as in “edit {min(picked)} NAME=VALUE”.")
        if request.misfit or request.arguments is None:
            return Unfit(f"Nothing changed. {request.misfit or 'Give the new arguments.'}")
        if replace(proposal.call, arguments=request.arguments).signature != proposal.call.signature:
            edit = Edit(proposal.call.id, request.arguments, approves=control == "approve")
            return replace(decision, verdict="edit", edit=edit, final=False)
        if control == "edit":
            return Unfit("Those are its arguments already, so nothing changed.")
    # A first approval lapses with its giver's right to give it.
    standing = (each.by for each in card.approvals if roles.may(each.by, control, task, card, in_room=True))
    approvers = set(map(roles.identity, standing))
    if roles.identity(request.person) in approvers:
        return "You have already approved this. It needs a second person."
    return replace(decision, final=len(approvers) + 1 >= card.proposals[0].step.approvals_needed)


def _revoking(task: Task, record: Record, request: Request, roles: Roles) -> Decided | str:
    """Whoever could have given one of the task's allowances, or could stop the task, takes them all back."""
    person = request.person
    for card in record.allowed.values():
        if roles.may(person, request.control, task, card, in_room=request.in_room):
            return Decided(card.step.seq, request.control, person, request.route, final=False)
    if record.allowed:
        return f"Only {task.requester.name}, an approver or an admin can take that back."
    return "No tool is allowed for this task, so nothing changed."


def _entries(
    record: Record, request: Request, ruling: Decided | StopAsked | str
) -> Iterator[tuple[str, Json]]:
    """The audit log's actions and details for a ruling: one for each call that it bears on."""
    if isinstance(ruling, str):
        yield f"{request.control} refused", {"reason": ruling}
    elif isinstance(ruling, StopAsked) or not (card := record.cards[ruling.card]).proposals:
        yield request.control, {}
    elif ruling.verdict == "revoke":
        yield from (("revoke allowance", {"tool": tool}) for tool in record.allowed)
    else:
        for each in card.kept:
            call = each.call
            about = {"call": call.id, "tool": call.tool, "fingerprint": each.step.fingerprint}
            if call.id in ruling.dropped:
                yield "drop", about
            elif ruling.edit and ruling.edit.call == call.id:
                yield "edit", about | {"before": call.arguments, "arguments": ruling.edit.arguments}
            elif ruling.verdict not in ("drop", "edit"):
                yield ruling.verdict, about


def outcome(card: CardHistory) -> str:
    """How a card was closed, in words."""
    match card.closed_by:
        case Decided() if card.approved:
            return f"Approved by {' and '.join(decision.by.name for decision in card.approvals)}."
        case Decided(verdict=verdict, by=by):
            return f"{_PAST[verdict]} by {by.name}."
        case Expired():
            return EXPIRED
        case Said(author=author):
            return f"Answered by {author.name}."
        case Finished(outcome="succeeded" | "failed") if card.state == "unconfirmed":
            return "The tool's own answer arrived."
        case Finished():
            return "Closed without a decision."
        case _:
            return "Closed when the task was stopped."
