"""Who is who, who may open a task, and who may use each control."""

from dataclasses import replace

import pytest

from gate.roles import OPERATOR
from storage.chat import Person
from storage.settings import Restricted
from tests.gate import cast
from tests.gate.cast import ADA, ANN, ANN_ON_MATRIX, BOB, DAN, DOUBT, PERSONAL, PROPOSAL, ROLES, names, task

# Bob and Cy are the approvers of "strict", and Cy alone of "stricter". No agent is called "gone".
MAY = [
    # agent, card, controls, who may from inside the room, who may from outside it
    ("helper", PROPOSAL, "approve, reject, withdraw, stop", "Ann Ada operator", "Ann"),
    ("helper", DOUBT, "happened, did not happen, stop", "Ann Ada operator", "Ann"),
    ("helper", None, "stop", "Ann Ada operator", "Ann"),
    ("strict", PROPOSAL, "approve, reject", "Bob Cy Ada operator", "Bob Cy"),
    ("strict", PROPOSAL, "withdraw", "Ann Bob Cy Ada operator", "Ann Bob Cy"),
    ("strict", PROPOSAL, "stop", "Ann Ada operator", "Ann"),
    ("strict", PERSONAL, "approve, reject, withdraw", "Ann Ada operator", "Ann"),
    ("strict", DOUBT, "happened, did not happen", "Ann Ada operator", "Ann"),
    ("gone", PROPOSAL, "approve, reject, withdraw", "", ""),
    ("helper", cast.under("helper"), "approve", "Ann Ada operator", "Ann"),
    ("helper", cast.under("helper", "strict", "stricter"), "approve", "Bob Cy Ada operator", "Bob Cy"),
    ("stricter", cast.under("strict"), "approve", "Cy Ada operator", "Cy"),
    ("strict", cast.under("gone"), "approve", "", ""),
    ("gone", DOUBT, "happened, did not happen", "", ""),
    ("gone", PROPOSAL, "stop", "Ann Ada operator", "Ann"),
]


@pytest.mark.parametrize(("agent", "step", "controls", "inside", "outside"), MAY)
def test_who_may_use_a_control(agent, step, controls, inside, outside):
    card = step and cast.record(step).card
    for control in controls.split(", "):
        for in_room, expected in ((True, inside), (False, outside)):
            allowed = (
                it for it in cast.EVERYONE if ROLES.may(it, control, task(agent), card, in_room=in_room)
            )
            assert names(allowed) == expected, (control, in_room)


def test_an_admin_decides_on_their_own_task_from_anywhere():
    assert ROLES.may(ADA, "approve", task("strict", by=ADA), cast.record(PROPOSAL).card, in_room=False)


@pytest.mark.parametrize("standing", ["guest", "bot"])
def test_no_role_outlasts_membership(standing):
    card = cast.record(PROPOSAL).card
    for person, agent in ((ANN, "helper"), (BOB, "strict"), (ADA, "helper")):
        for control in ("approve", "stop"):
            assert not ROLES.may(replace(person, standing=standing), control, task(agent), card, in_room=True)
    assert not ROLES.is_admin(replace(ADA, standing=standing))


def test_a_person_is_their_linked_accounts_and_never_their_name():
    same = [ANN, ANN_ON_MATRIX, Person("console", "ann", ""), Person("console", ANN.account, "")]
    others = [
        Person("slack", "ann", "Ann"),
        Person("matrix", ANN.id, "Ann"),
        Person("slack", "@operator", ""),
    ]
    assert [ROLES.identity(person) for person in same] == ["ann"] * 4
    assert not any(ROLES.is_requester(person, task()) or ROLES.is_admin(person) for person in others)


def test_a_persons_id_on_each_platform():
    assert ROLES.accounts("ann") == {"slack": "UANN", "matrix": "@ann:x.org", "console": "ann"}
    assert ROLES.accounts("slack:UDAN") == {"slack": "UDAN", "console": "slack:UDAN"}
    assert ROLES.accounts("eve") == {"console": "eve"}


def test_a_task_opens_to_its_requester_and_its_room_and_to_no_admin_outside_it():
    def readers(*members):
        return names(person for person in cast.EVERYONE if ROLES.can_open(person, task(), set(members)))

    assert readers() == "Ann operator"
    assert readers(BOB.id, DAN.id) == "Ann Bob Dan operator"
    assert ROLES.can_open(cast.BOB_ON_MATRIX, task(), {BOB.id})
    assert not ROLES.can_open(Person("matrix", BOB.id, "Bob"), task(), {BOB.id})


def test_a_card_says_whom_it_waits_for():
    cards = [("helper", PROPOSAL), ("strict", PROPOSAL), ("strict", PERSONAL), ("gone", PROPOSAL)]
    waits_for = [ROLES.deciders(task(agent), cast.record(step).card) for agent, step in cards]
    assert waits_for == ["Ann", "Bob or Cy", "Ann", "Ann"]
    assert ROLES.approvers_of(task("gone"), cast.record(PROPOSAL).card) == ()


async def test_a_table_is_kept_to_its_members_and_rooms(world):
    def users(platform="slack", room="team", **table):
        people = (ANN, ANN_ON_MATRIX, BOB, ADA, OPERATOR)
        return names(
            it for it in people if world.workspace.roles.permits(Restricted(**table), it, platform, room)
        )

    assert users() == users(rooms=["slack:#pair", "slack:#team"]) == "Ann Ann Bob Ada operator"
    assert users(members=["ann"]) == users(members=["ann"], rooms=["slack:#team"]) == "Ann Ann operator"
    assert users(members=["ann"], rooms=["slack:#pair"]) == "operator"
    assert users("matrix", rooms=["slack:#team"]) == "operator"
    assert users(room="", rooms=["slack:#never-found"]) == "operator"
    assert users("matrix", "den", members=["bob"], rooms=["matrix:#den:x"]) == "Bob operator"
