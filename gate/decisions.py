"""The one way to decide anything, whether by button, reaction or typed word."""

from dataclasses import dataclass

from gate.roles import Roles
from storage import audit
from storage.chat import Control, Person, State
from storage.journal import Journal
from storage.record import CardHistory, Record
from storage.steps import Decided, Finished, Proposed, Said, StopAsked
from storage.tasks import Task

VERDICTS: dict[State, tuple[Control, ...]] = {
    "approval": ("approve", "reject", "withdraw"),
    "unconfirmed": ("happened", "did not happen"),
}
_PAST = {
    "approve": "Approved",
    "reject": "Rejected",
    "withdraw": "Withdrawn",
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


async def decide(journal: Journal, request: Request, roles: Roles) -> str | None:
    """Carry out a request, or return why not, in words for the person who made it."""
    ruling = rule(journal.task, journal.record, request, roles)
    refused = ruling if isinstance(ruling, str) else None
    await audit.log(
        journal.tx,
        f"{request.control} refused" if refused else request.control,
        request.person.account,
        request.route,
        journal.task.id,
        name=request.person.name,
        card=request.card,
        reason=refused or request.reason,
    )
    if not isinstance(ruling, str):
        journal.add(ruling)
        await journal.wake()
    return refused


def rule(task: Task, record: Record, request: Request, roles: Roles) -> Decided | StopAsked | str:
    person, control = request.person, request.control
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
    if card.closed_by:
        return f"That is already settled, so nothing changed. {outcome(card)}"
    if missing := roles.missing_agent(task, card):
        return f"{missing} is no longer one of the agents, so nothing changed. Ask an admin to put it back."
    if not allowed:
        return f"This waits for {roles.deciders(task, card)} or an admin in this room. Ask them to decide."
    if control != "approve" or not isinstance(card.step, Proposed):
        room, message = request.typed_in
        return Decided(card.step.seq, control, person, request.route, request.reason, True, room, message)
    # A first approval lapses with its giver's right to give it.
    standing = (each.by for each in card.decisions if roles.may(each.by, control, task, card, in_room=True))
    approvers = set(map(roles.identity, standing))
    if roles.identity(person) in approvers:
        return "You have already approved this. It needs a second person."
    enough = len(approvers) + 1 >= card.step.approvals_needed
    return Decided(card.step.seq, control, person, request.route, final=enough)


def outcome(card: CardHistory) -> str:
    """How a card was closed, in words."""
    match card.closed_by:
        case Decided(verdict="approve"):
            return f"Approved by {' and '.join(decision.by.name for decision in card.decisions)}."
        case Decided(verdict=verdict, by=by):
            return f"{_PAST[verdict]} by {by.name}."
        case Said(author=author):
            return f"Answered by {author.name}."
        case Finished(outcome="succeeded" | "failed") if card.state == "unconfirmed":
            return "The tool's own answer arrived."
        case Finished():
            return "Closed without a decision."
        case _:
            return "Closed when the task was stopped."
