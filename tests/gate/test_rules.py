"""Rules by tool and by argument, groups and escalation, in a task and in its subtasks."""

from dataclasses import replace

import pytest

from gate.conditions import unmet
from gate.policy import Policy
from gate.settings import Approval, Grant, Group
from gate.terms import REQUESTER, Circle, Terms
from storage import steps as s
from storage.parts import Call
from storage.settings import Restricted
from tests.gate import cast
from tests.gate.cast import CALL, CARD, DOUBT, PERSONAL, PROPOSAL, decided, names, task, under

USE = cast.record().uses[CALL.id]
LATER = {"escalate_to": ["rota"], "escalate_seconds": 5}
RULES = {
    "helper": {},
    "strict": {"other": Approval(approvers=["ann"])},
    "bobs": {"deploy": Approval(approvers=["bob"], expires_seconds=60)},
    "rotas": {
        "deploy": Approval(approvers=["rota"], expires_seconds=30),
        "other": Approval(approvers=["cy"]),
    },
    "patient": {"deploy": Approval(**LATER)},
    "bobs first": {"deploy": Approval(approvers=["bob"], **LATER | {"escalate_seconds": 9})},
    "stricter": {"deploy": Approval(escalate_to=["ann"], escalate_seconds=7)},
}
ROLES = replace(
    cast.ROLES,
    approvers=dict.fromkeys(RULES, ()) | cast.ROLES.approvers,
    rules=RULES,
    groups={"rota": frozenset({"cy", cast.DAN.account, cast.GUS.account}), "unknown": frozenset()},
)
ESCALATED, APPROVED = s.Escalated(CARD), decided("approve", cast.BOB)


def grant(**when):
    return Grant(granted_by="ada", runs_without_asking=True, when=when)


def test_which_values_a_condition_covers():
    odd = [
        "staging-1,prod",
        "staging-1\nprod",
        "staging-1 prod",
        "staging-/../prod",
        "staging-а",
        "staging-;x",
    ]
    for wanted, covered, others in [
        ("staging-*", ["staging-1.2", "staging-", "staging-a/B_c:1@2+=X"], ["prod", "Staging-1", *odd]),
        ("staging-*", [], [None, 7, ["staging-1"], {"a": "staging-1"}]),
        ("Weekly report ?", ["Weekly report 1"], ["Weekly report ,", "Weekly report 12"]),
        ("v[12].*.x", ["v1.0.x"], ["v3.0.x", "v1..x"]),
        (["a", 2], ["a", 2], ["b", "2", 2.0]),
        (1, [1], [True, "1", 2]),
        (True, [True], [1, "true", False]),
        ([], [], ["a"]),
    ]:
        assert not any(unmet(grant(x=wanted), {"x": it}) for it in covered), wanted
        assert all(unmet(grant(x=wanted), {"x": it}) for it in others), wanted


def test_every_named_argument_must_be_there_and_match():
    assert unmet(grant(a="1", b="*", c="3"), {"a": "1", "c": "4", "d": "5"}) == ["b", "c"]
    for when, admin in (({"service": "api"}, "ada"), ({"service": "db"}, "")):
        assert Policy("helper", grants={"deploy": grant(**when)}).granted_by(USE, set()) == admin


def test_a_tool_with_a_rule_asks_first_and_so_it_does_in_subtasks():
    ruled, free = Policy("a", approvals={"deploy": Approval()}), Policy("b", approvals={"other": Approval()})
    policies = ruled, free, free.under(ruled), ruled.under(free)
    assert [it.approvals_needed(USE, "read", set()) for it in policies] == [1, 0, 1, 1]


def test_where_a_tool_can_be_allowed_for_a_task():
    may = Policy("ops", approvals={"deploy": Approval(allow_for_task=True)})
    may_not, stranger = Policy("lead", approvals={"deploy": Approval()}), Policy("lead")
    for policy, doubted, expected in [
        (may, set(), True),
        (may, {USE.signature}, False),
        (replace(may, two_approvals=["dep*"]), set(), False),
        (may_not, set(), False),
        (stranger, set(), False),
        (may.under(may), set(), True),
        (may.under(replace(may, agent="lead")), set(), True),
        (may.under(replace(stranger, delegates=["ops"])), set(), True),
        (may.under(stranger), set(), False),
        (may.under(stranger).under(may), set(), False),
        (may.under(replace(may_not, delegates=["ops"])), set(), False),
        (stranger.under(may), set(), False),
    ]:
        assert policy.allowable(USE, doubted) is expected, policy


@pytest.mark.parametrize(
    ("agent", "steps", "control", "allowed", "told", "words"),
    [
        ("strict", [PROPOSAL], "approve", "Bob Cy", "bob cy", "Bob or Cy"),
        ("bobs", [PROPOSAL], "approve", "Bob", "bob", "Bob"),
        ("bobs", [PERSONAL], "approve", "Ann", "", "Ann"),
        ("rotas", [PROPOSAL], "approve", "Cy Dan", "cy slack:UDAN slack:UGUS", "someone in rota"),
        ("patient", [PROPOSAL], "approve", "Ann", "", "Ann"),
        (
            "patient",
            [PROPOSAL, ESCALATED],
            "approve",
            "Ann Cy Dan",
            "cy slack:UDAN slack:UGUS",
            "Ann or someone in rota",
        ),
        ("stricter", [PROPOSAL, ESCALATED], "approve", "Ann Cy", "ann cy", "Cy or Ann"),
        # Handing a call down gets around no rule for its tool.
        ("helper", [under("bobs")], "approve", "Bob", "bob", "Bob"),
        ("strict", [under("rotas")], "approve", "Cy", "cy", "Bob or Cy, who must also be someone in rota"),
        ("rotas", [under("helper", "bobs")], "approve", "", "", "someone in rota, who must also be Bob"),
        ("patient", [under("bobs"), ESCALATED], "approve", "Bob", "bob", "Bob"),
        # Whoever could approve a call can say whether it happened.
        ("bobs", [PROPOSAL, APPROVED, DOUBT], "happened", "Ann Bob", "bob", "Ann or Bob"),
        ("helper", [PROPOSAL, APPROVED, DOUBT], "happened", "Ann", "", "Ann"),
        ("bobs", [DOUBT], "happened", "Ann", "", "Ann"),
    ],
)
def test_who_decides_besides_the_admins(agent, steps, control, allowed, told, words):
    card, its_task = cast.record(*steps).card, task(agent)
    people = (it for it in cast.EVERYONE if ROLES.may(it, control, its_task, card, in_room=False))
    assert (names(people), " ".join(ROLES.people_for(its_task, card))) == (allowed, told)
    assert ROLES.deciders(its_task, card) == words


def test_a_batch_takes_someone_who_may_decide_on_each_of_its_calls():
    reply = s.Replied((Call("2", "other", {}),), "tools")
    card = cast.record(PROPOSAL, reply, replace(PROPOSAL, call="2", joins=CARD, number=2)).card
    assert (
        names(it for it in cast.EVERYONE if ROLES.may(it, "approve", task("rotas"), card, in_room=False))
        == "Cy"
    )
    assert ROLES.approvers_of(task("rotas"), card) == ("rota", "cy")
    assert ROLES.approvers_of(task("helper"), card) == ()


def test_the_shortest_expiry_and_the_latest_escalation_hold():
    bob_then_rota = Circle(("bob",), ("rota",))
    for agents, expected in [
        (["helper", "gone"], Terms()),
        (["bobs", "helper", "rotas"], Terms((Circle(("bob",)), Circle(("rota",))), 30)),
        (["helper", "patient"], Terms((Circle((REQUESTER,), ("rota",)),), None, 5)),
        (["stricter", "bobs first"], Terms((Circle(("cy",), ("ann",)), bob_then_rota), None, 9)),
        (["bobs first", "stricter"], Terms((bob_then_rota,), None, 9)),
    ]:
        assert ROLES.terms(agents, "deploy") == expected, agents


def test_a_members_list_takes_groups():
    roles = replace(ROLES, admitted={"unknown": frozenset({"bob"})})
    for members, expected in ((["rota", "ann"], "Ann Cy Dan Gus operator"), (["unknown"], "Bob operator")):
        assert (
            names(it for it in cast.EVERYONE if roles.is_member(Restricted(members=members), it)) == expected
        )
    assert not roles.is_among(cast.BOB, ["unknown"])


def test_a_table_that_cannot_work_is_refused():
    with pytest.raises(
        ValueError,
        match="Value error, the card would expire before it escalates; set a lower escalate_seconds ",
    ):
        Approval(escalate_to=["bob"], escalate_seconds=60, expires_seconds=60)
    with pytest.raises(
        ValueError, match="Value error, say who is in it, with people, room, slack or mattermost "
    ):
        Group()
    assert Approval(escalate_to=["bob"], escalate_seconds=59, expires_seconds=60)
    assert [Group(**{key: "x"}).is_live for key in ("room", "slack", "mattermost")] == [True] * 3
    assert not Group(people=["bob"]).is_live
