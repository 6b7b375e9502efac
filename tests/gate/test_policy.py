"""Which calls ask first, when a grant stands in, and what an approval covers."""

from dataclasses import replace

from gate.policy import Policy, approves
from gate.settings import Grant
from storage import steps as s
from storage.parts import Preview
from tests.gate import cast
from tests.gate.cast import ANN, CALL, CARD, DOUBT, PREVIEW, PROPOSAL, decided

USE = cast.record().uses[CALL.id]
BY_ADA = Grant(granted_by="ada", runs_without_asking=True)
GRANT = {"deploy": BY_ADA}
SAME_CALL, ANOTHER_CALL = {USE.signature}, {"another"}


def test_how_many_approvals_a_call_needs():
    for settings, doubted, expected in [
        # the agent's settings, calls in doubt, approvals for a read, a write and an irreversible call
        ({}, set(), [0, 0, 1]),
        ({"ask": ["shell", "dep*"]}, set(), [1, 1, 1]),
        ({"ask": ["Deploy", "dep"], "two_approvals": ["shell"]}, set(), [0, 0, 1]),
        ({"two_approvals": ["deploy"]}, set(), [2, 2, 2]),
        ({"ask": ["deploy"], "two_approvals": ["*"]}, SAME_CALL, [2, 2, 2]),
        ({}, SAME_CALL, [1, 1, 1]),
        ({}, ANOTHER_CALL, [0, 0, 1]),
    ]:
        policy, effects = Policy("helper", **settings), ("read", "write", "irreversible")
        assert [policy.approvals_needed(USE, it, doubted) for it in effects] == expected, (settings, doubted)


def test_when_a_grant_stands_in_for_an_approval():
    asked_about = cast.record(PROPOSAL).uses[CALL.id]
    for settings, use, doubted, granted_by in [
        ({"grants": GRANT}, USE, set(), "ada"),
        ({"grants": GRANT, "ask": ["deploy"]}, USE, ANOTHER_CALL, "ada"),
        ({"grants": {"shell": BY_ADA, "*": BY_ADA}}, USE, set(), ""),
        ({"grants": GRANT}, USE, SAME_CALL, ""),
        ({"grants": GRANT}, asked_about, set(), ""),
        ({"grants": GRANT, "two_approvals": ["dep*"]}, USE, set(), ""),
    ]:
        assert Policy("helper", **settings).granted_by(use, doubted) == granted_by, (settings, doubted)


def test_a_subtask_asks_wherever_it_or_any_task_above_it_would():
    for setting, approvals in (("ask", 1), ("two_approvals", 2)):
        for strict in "abc":
            child, parent, home = (Policy(it, **{setting: ["deploy"] * (it == strict)}) for it in "abc")
            assert child.under(parent).under(home).approvals_needed(USE, "write", set()) == approvals


def test_a_subtasks_grant_counts_only_if_every_other_agent_above_it_names_its_agent():
    deployer, stranger = Policy("deployer", grants=GRANT), Policy("helper", delegates=["another"])
    trusting = Policy("lead", delegates=["deployer", "helper"])
    for above, granted_by in [
        ([deployer], "ada"),
        ([trusting], "ada"),
        ([trusting, deployer], "ada"),
        ([stranger], ""),
        ([trusting, stranger], ""),
        ([stranger, trusting], ""),
        ([replace(trusting, two_approvals=["deploy"])], ""),
    ]:
        policy = deployer
        for each in above:
            policy = policy.under(each)
        assert policy.granted_by(USE, set()) == granted_by, above
    assert stranger.under(replace(trusting, grants=GRANT)).granted_by(USE, set()) == ""


def proposed(call=CALL, config="v1", preview=PREVIEW, approvals=1, personal=False):
    policy = Policy("digger").under(Policy("scout")).under(Policy("helper"))
    return policy.proposal(replace(USE, call=call), config, preview, approvals, personal=personal)


def test_an_approval_covers_exactly_what_its_card_showed():
    card = cast.record(proposed(), decided("approve", ANN)).cards[CARD]
    assert approves(card, proposed())
    for change in [
        {"call": replace(CALL, tool="destroy")},
        {"call": replace(CALL, arguments={"service": "db"})},
        {"config": "v2"},
        {"preview": Preview("The db")},
        {"preview": replace(PREVIEW, pin="another commit")},
        {"approvals": 2},
    ]:
        assert not approves(card, proposed(**change)), change


def test_nothing_but_a_final_approval_approves():
    for steps in [
        [proposed()],
        [proposed(), decided("approve", ANN, final=False)],
        [proposed(), decided("reject", ANN)],
        [proposed(), decided("withdraw", ANN)],
        [proposed(), s.StopAsked(ANN, "word")],
        [DOUBT, decided("approve", ANN)],
    ]:
        assert not approves(cast.record(*steps).cards[CARD], proposed()), steps


def test_a_proposal_says_what_it_is_for_and_who_must_decide():
    made = proposed(approvals=2, personal=True)
    assert made == s.Proposed(CALL.id, PREVIEW, made.fingerprint, 2, personal=True, above=("scout", "helper"))
