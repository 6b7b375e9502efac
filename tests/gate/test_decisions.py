"""What a button, a reaction or a typed word comes to."""

import pytest

from gate.decisions import Request, decide, outcome, rule
from storage import audit, tasks
from storage import steps as s
from storage.journal import Journal
from tests.gate import cast
from tests.gate.cast import (
    ADA,
    ANN,
    BOB,
    CARD,
    CY,
    DAN,
    DOUBT,
    FOR_TWO,
    PROPOSAL,
    QUESTION,
    ROLES,
    decided,
    task,
)

STOP, END = s.StopAsked(ANN, "button"), s.RunEnded("finished")
FIRST = {person: decided("approve", person, final=False) for person in (ANN, BOB, ADA)}
SETTLED = "That is already settled, so nothing changed. "
TWICE = "You have already approved this. It needs a second person."
GONE = "gone is no longer one of the agents, so nothing changed. Ask an admin to put it back."


def waits_for(whom):
    return f"This waits for {whom} or an admin in this room. Ask them to decide."


def nothing_for(control):
    return f"Nothing here waits for “{control}”, so nothing changed."


RULINGS = [
    # agent, the record so far, who, control, what comes of it
    ("helper", [PROPOSAL], ANN, "approve", decided("approve", ANN)),
    ("helper", [PROPOSAL], ADA, "approve", decided("approve", ADA)),
    ("helper", [PROPOSAL], ANN, "reject", decided("reject", ANN, reason="why")),
    ("helper", [PROPOSAL], ANN, "withdraw", decided("withdraw", ANN, reason="why")),
    ("helper", [PROPOSAL], BOB, "approve", waits_for("Ann")),
    ("helper", [PROPOSAL], ANN, "happened", nothing_for("happened")),
    ("helper", [DOUBT], ANN, "happened", decided("happened", ANN, reason="why")),
    ("helper", [DOUBT], ANN, "did not happen", decided("did not happen", ANN, reason="why")),
    ("helper", [DOUBT], ANN, "approve", nothing_for("approve")),
    ("helper", [QUESTION], ANN, "approve", nothing_for("approve")),
    ("helper", [], ANN, "approve", nothing_for("approve")),
    ("strict", [PROPOSAL], ANN, "approve", waits_for("Bob or Cy")),
    ("strict", [PROPOSAL], BOB, "approve", decided("approve", BOB)),
    ("gone", [PROPOSAL], ANN, "approve", GONE),
    ("gone", [PROPOSAL], ADA, "approve", GONE),
    ("helper", [cast.under("gone")], ANN, "approve", GONE),
    # A card is decided once.
    ("helper", [PROPOSAL, decided("approve", ANN)], ADA, "approve", SETTLED + "Approved by Ann."),
    ("helper", [PROPOSAL, decided("reject", ANN), PROPOSAL], ANN, "approve", SETTLED + "Rejected by Ann."),
    ("helper", [PROPOSAL, STOP], ANN, "approve", SETTLED + "Closed when the task was stopped."),
    # Two approvals come from two people, who both still may approve. One rejection is enough.
    ("strict", [FOR_TWO], BOB, "approve", FIRST[BOB]),
    ("strict", [FOR_TWO, FIRST[BOB]], BOB, "approve", TWICE),
    ("strict", [FOR_TWO, FIRST[BOB]], cast.BOB_ON_MATRIX, "approve", TWICE),
    ("strict", [FOR_TWO, FIRST[BOB]], CY, "approve", decided("approve", CY)),
    ("strict", [FOR_TWO, FIRST[ADA]], CY, "approve", decided("approve", CY)),
    ("strict", [FOR_TWO, FIRST[ANN]], BOB, "approve", FIRST[BOB]),
    ("strict", [FOR_TWO, FIRST[BOB]], BOB, "reject", decided("reject", BOB, reason="why")),
    # Stopping
    ("helper", [], ANN, "stop", STOP),
    ("gone", [PROPOSAL], ANN, "stop", STOP),
    (
        "strict",
        [PROPOSAL],
        BOB,
        "stop",
        "Only Ann or an admin can stop this. Reply here to steer it instead.",
    ),
    ("helper", [STOP], ANN, "stop", "Already stopping."),
    ("helper", [END], ANN, "stop", "Nothing is running here. Reply to start again."),
]


def test_what_a_request_comes_to():
    for agent, steps, person, control, expected in RULINGS:
        request = Request(person, control, "button", CARD, "why", in_room=True)
        assert rule(task(agent), cast.record(*steps), request, ROLES, 0) == expected, (agent, steps, request)


def test_a_request_decides_only_the_card_that_it_names_and_an_admin_only_from_the_room():
    def ruling(request):
        return rule(task(), cast.record(PROPOSAL), request, ROLES, 0)

    assert ruling(Request(ANN, "approve", "word")) == nothing_for("approve")
    assert ruling(Request(ANN, "approve", "word", CARD + 1)) == nothing_for("approve")
    assert ruling(Request(ADA, "approve", "word", CARD)) == waits_for("Ann")


def test_a_typed_reason_names_the_message_that_holds_it():
    request = Request(ANN, "reject", "button", CARD, "why", typed_in=("team", "m1"))
    ruling = rule(task(), cast.record(PROPOSAL), request, ROLES, 0)
    assert ruling == decided("reject", ANN, reason="why", room="team", message="m1")


def test_a_closed_card_says_how():
    for steps, words in [
        ([FOR_TWO, FIRST[BOB], decided("approve", CY)], "Approved by Bob and Cy."),
        ([PROPOSAL, decided("withdraw", ANN)], "Withdrawn by Ann."),
        ([DOUBT, decided("happened", ANN)], "Confirmed as done by Ann."),
        ([DOUBT, decided("did not happen", ANN)], "Confirmed as not done by Ann."),
        ([DOUBT, s.Finished(cast.CALL.id, "succeeded")], "The tool's own answer arrived."),
        ([DOUBT, s.Finished(cast.CALL.id, "failed")], "The tool's own answer arrived."),
        ([DOUBT, s.Finished(cast.CALL.id, "unknown")], "Closed without a decision."),
        ([PROPOSAL, s.Finished(cast.CALL.id, "failed")], "Closed without a decision."),
        ([QUESTION, s.Said("team", "m", BOB, "This one.", "answer")], "Answered by Bob."),
    ]:
        assert outcome(cast.record(*steps).cards[CARD]) == words


@pytest.mark.parametrize(
    ("person", "refusal", "action", "state"),
    [(ANN, None, "reject", "working"), (DAN, waits_for("Ann"), "reject refused", "approval")],
)
async def test_every_request_is_audited_and_only_an_allowed_one_wakes_the_task(
    world, person, refusal, action, state
):
    waiting = await world.add(task(), PROPOSAL)
    async with world.store.transaction() as tx:
        request = Request(person, "reject", "word", CARD, "Not today.")
        assert await decide(await Journal.open(tx, waiting), request, ROLES) == refusal

    after, [entry] = await world.do(tasks.get, waiting.id), await world.do(audit.entries, 5)
    assert (after.state, after.wake_at is None) == (state, bool(refusal))
    detail = {"name": person.name, "card": CARD, "reason": refusal or "Not today."}
    detail |= {} if refusal else {"call": "1", "tool": "deploy", "fingerprint": "fingerprint"}
    assert entry | {"at": 0} == {
        "at": 0,
        "action": action,
        "actor": person.account,
        "route": "word",
        "task": waiting.id,
        "detail": detail,
    }
