"""The people, tasks and cards that the tables are about."""

from dataclasses import replace

from gate.roles import OPERATOR, Roles
from storage import steps as s
from storage.chat import Person
from storage.parts import Call, Preview
from storage.record import Record
from storage.tasks import Task

ANN, BOB, CY, ADA, DAN = (
    Person("slack", f"U{name.upper()}", name) for name in ("Ann", "Bob", "Cy", "Ada", "Dan")
)
"""Ann asks for the tasks, Ada is the admin, and Dan is a member who is not under `[people]`."""
GUS, ROBO = Person("slack", "UGUS", "Gus", "guest"), Person("slack", "UROBO", "Robo", "bot")
ANN_ON_MATRIX, BOB_ON_MATRIX = Person("matrix", "@ann:x.org", "Ann"), Person("matrix", "@bob:x.org", "Bob")
EVERYONE = (ANN, BOB, CY, ADA, DAN, GUS, ROBO, OPERATOR)

LINKED = (ANN, ANN_ON_MATRIX, BOB, BOB_ON_MATRIX, CY, ADA)
ROLES = Roles(
    names={person.account: person.name.lower() for person in LINKED},
    admins=frozenset({"ada"}),
    approvers={"helper": (), "strict": ("bob", "cy"), "stricter": ("cy",)},
)

CALL, PREVIEW = Call("1", "deploy", {"service": "api"}), Preview("The api")
PROPOSAL = s.Proposed(CALL.id, PREVIEW, "fingerprint")
PERSONAL, FOR_TWO = replace(PROPOSAL, personal=True), replace(PROPOSAL, approvals_needed=2)
DOUBT = s.Unconfirmed(CALL.id, "It timed out.")
QUESTION, TEAM_QUESTION = s.Asked(CALL.id, "Which?"), s.Asked(CALL.id, "Who?", team=True)
OPENING = (s.RunStarted(), s.Replied((CALL,), "tools"))
CARD = len(OPENING)
"""The number of the first card in a record."""


def task(agent="helper", room="team", *, by=ANN, id="a1", **more):
    return Task(id, agent, "mention", by, by.platform, room, None, "Ship it", **more)


def record(*steps):
    """Of a run whose model has made one call."""
    return Record(replace(step, seq=seq) for seq, step in enumerate((*OPENING, *steps)))


def under(*agents):
    """A subtask's proposal."""
    return replace(PROPOSAL, above=agents)


def decided(verdict, by, **more):
    return s.Decided(CARD, verdict, by, "button", **more)


def names(people):
    return " ".join(person.name.removeprefix("The ") for person in people)
