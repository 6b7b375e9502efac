"""What picks, drops, edits, allowances and expiry come to, and what the audit log keeps of them."""

from dataclasses import replace

from gate import auditing
from gate.decisions import EXPIRED, NOT_ALLOWABLE, Request, Unfit, decide, outcome, rule
from gate.policy import approves
from storage import audit
from storage import steps as s
from storage.journal import Journal
from storage.parts import Call, Edit
from tests.gate import cast
from tests.gate.cast import ADA, ANN, BOB, CARD, CY, DAN, DOUBT, PREVIEW, PROPOSAL, ROLES, decided, task

CALLS = [Call(id, "deploy", {"service": id}) for id in "abc"]
REPLY = s.Replied(tuple(CALLS), "tools")
NEW = {"service": "new"}


def batch(**more):
    """The proposals of a card with three calls. They follow `REPLY` in a record."""
    return [
        s.Proposed(call.id, PREVIEW, f"print {call.id}", joins=BATCH if at else None, number=at + 1, **more)
        for at, call in enumerate(CALLS)
    ]


def on_batch(verdict, by=ANN, **more):
    return replace(decided(verdict, by, **more), card=BATCH)


BATCH = CARD + 1
THREE, ALLOWABLE, FOR_TWO = batch(), batch(allowable=True), batch(approvals_needed=2)
DROP_A, ALLOW = on_batch("drop", dropped=("a",), final=False), on_batch("allow")
EDIT_B = on_batch("edit", edit=Edit("b", NEW), final=False)


def ruling(steps, control, by=ANN, agent="helper", now=0, **more):
    request = Request(by, control, "button", BATCH, in_room=True, **more)
    return rule(task(agent), cast.record(REPLY, *steps), request, ROLES, now)


def test_what_a_request_on_a_batch_comes_to():
    edit_and_approve = replace(EDIT_B, edit=Edit("b", NEW, approves=True))
    for steps, control, more, expected in [
        (THREE, "approve", {}, on_batch("approve")),
        (THREE, "approve", {"calls": [1, 3]}, on_batch("approve", dropped=("b",))),
        (FOR_TWO, "approve", {"calls": [2]}, on_batch("approve", dropped=("a", "c"), final=False)),
        (THREE, "drop", {"calls": [1]}, DROP_A),
        (THREE, "drop", {"calls": [3, 1]}, replace(DROP_A, dropped=("a", "c"))),
        ([*THREE, DROP_A], "drop", {"calls": [2, 3]}, on_batch("reject")),
        ([*THREE, DROP_A], "approve", {}, on_batch("approve")),
        (THREE, "edit", {"call": 2, "arguments": NEW}, EDIT_B),
        ([*THREE, replace(DROP_A, dropped=("a", "c"))], "edit", {"arguments": NEW}, EDIT_B),
        ([*THREE, EDIT_B, s.EditFailed(BATCH, "No.")], "approve", {}, on_batch("approve")),
        ([*THREE, EDIT_B], "reject", {}, on_batch("reject")),
        (THREE, "approve", {"call": 2, "arguments": NEW}, edit_and_approve),
        (THREE, "approve", {"call": 2, "arguments": CALLS[1].arguments}, on_batch("approve")),
        (ALLOWABLE, "allow", {}, ALLOW),
        (THREE, "allow", {}, NOT_ALLOWABLE),
        ([*ALLOWABLE[:2], THREE[2]], "allow", {}, NOT_ALLOWABLE),
        (
            [*THREE, EDIT_B],
            "approve",
            {},
            "Ann has just edited this, so nothing changed. Decide on the new card.",
        ),
    ]:
        assert ruling(steps, control, **more) == expected, (control, more)


def test_a_request_that_does_not_fit_the_card_says_how_to_put_it_right():
    whole_card = "“reject” is for the whole card, so nothing changed. Use “drop” or “edit” for one call."
    name_one = "Name a call that waits on this card, as in “edit {} NAME=VALUE”."
    for steps, control, more, expected in [
        (THREE, "approve", {"calls": [1, 4, 5]}, "No call 4 waits on this card, so nothing changed."),
        ([*THREE, DROP_A], "approve", {"calls": [1]}, "No call 1 waits on this card, so nothing changed."),
        (
            THREE,
            "approve",
            {"calls": []},
            "No call was picked, so nothing changed. Name one, as in “approve 1”.",
        ),
        ([*THREE, DROP_A], "drop", {}, "No call was picked, so nothing changed. Name one, as in “drop 2”."),
        (THREE, "edit", {"arguments": NEW}, name_one.format(1)),
        ([*THREE, DROP_A], "edit", {"call": 1, "arguments": NEW}, name_one.format(2)),
        (THREE, "approve", {"calls": [3], "call": 2, "arguments": NEW}, name_one.format(3)),
        (THREE, "edit", {"call": 2}, "Nothing changed. Give the new arguments."),
        (THREE, "approve", {"call": 2, "arguments": NEW, "misfit": "Bad."}, "Nothing changed. Bad."),
        (
            THREE,
            "edit",
            {"call": 1, "arguments": {"service": "a"}},
            "Those are its arguments already, so nothing changed.",
        ),
        (THREE, "reject", {"calls": [1]}, whole_card),
        (THREE, "reject", {"arguments": NEW}, whole_card),
        *(
            (
                ALLOWABLE,
                it,
                {"calls": [1], "arguments": NEW},
                f"“{it}” takes no arguments, so nothing changed. Edit the call first.",
            )
            for it in ("drop", "allow")
        ),
    ]:
        refusal = ruling(steps, control, **more)
        assert (refusal, type(refusal)) == (expected, Unfit), (control, more)


def test_only_whoever_may_approve_may_edit_drop_or_allow():
    for control, more in (("edit", {"call": 1, "arguments": NEW}), ("drop", {"calls": [1]}), ("allow", {})):
        taken = (
            it
            for it in cast.EVERYONE
            if not isinstance(ruling(ALLOWABLE, control, it, "strict", **more), str)
        )
        assert cast.names(taken) == "Bob Cy Ada operator", control


def test_calls_of_two_tools_cannot_be_allowed_together():
    reply = s.Replied((CALLS[0], replace(CALLS[1], tool="destroy")), "tools")
    request = Request(ANN, "allow", "button", BATCH)
    assert rule(task(), cast.record(reply, *ALLOWABLE[:2]), request, ROLES, 0) == NOT_ALLOWABLE


def test_a_card_takes_no_decision_from_the_moment_that_it_expires():
    steps, settled = batch(expires_at=1000), f"That is already settled, so nothing changed. {EXPIRED}"
    assert [ruling(steps, "approve", now=now) for now in (999, 1000)] == [on_batch("approve"), settled]
    assert ruling([*steps, s.Expired(BATCH)], "approve", now=0) == settled


def test_an_approval_covers_only_the_calls_that_stayed_each_by_its_own_fingerprint():
    card = cast.record(REPLY, *THREE, DROP_A, on_batch("approve", dropped=("c",))).cards[BATCH]
    assert [approves(card, step) for step in THREE] == [False, True, False]
    assert not approves(card, replace(THREE[2], fingerprint=THREE[1].fingerprint))


def test_an_edit_replaces_the_card_and_leaves_no_approval():
    edited = replace(CALLS[0], arguments=NEW)
    first, edit = on_batch("approve", BOB, final=False), replace(EDIT_B, edit=Edit("a", NEW))
    record = cast.record(REPLY, *FOR_TWO, first, edit, replace(FOR_TWO[0], edited=edited))
    assert (outcome(record.cards[BATCH]), record.cards[BATCH].approved) == ("Edited by Ann.", False)
    assert (record.card.approvals, record.uses["a"].call, record.uses["a"].asked) == ([], edited, CALLS[0])


def test_who_takes_an_allowance_back():
    allowed = [*ALLOWABLE, ALLOW]
    for person in (ANN, BOB, CY, ADA):
        assert ruling(allowed, "revoke", person, "strict") == on_batch("revoke", person, final=False)
    assert ruling(allowed, "revoke", ANN, "gone") == on_batch("revoke", final=False)
    assert ruling(allowed, "revoke", DAN) == "Only Ann, an approver or an admin can take that back."
    for steps in (THREE, [*allowed, on_batch("revoke", final=False)], [*allowed, s.Branched("another")]):
        assert ruling(steps, "revoke") == "No tool is allowed for this task, so nothing changed."


async def logged(world, steps, act):
    """The audit entries that an act leaves, in a task of its own, without what all of them share."""
    waiting = await world.add(task(id=f"t{len(await world.do(audit.entries, 99))}"), *steps)
    async with world.store.transaction() as tx:
        await act(await Journal.open(tx, waiting))
    entries = await world.do(audit.entries, 99, task=waiting.id)
    entries.sort(key=lambda entry: entry["detail"].get("call", ""))
    return [(entry["action"], entry["actor"], entry["route"], entry["detail"]) for entry in entries]


async def test_a_decision_leaves_an_audit_entry_for_each_call_that_it_bears_on(world):
    a, b, c = ({"call": id, "tool": "deploy", "fingerprint": f"print {id}"} for id in "abc")
    both_versions = {"before": {"service": "b"}, "arguments": NEW}
    for steps, control, more, expected in [
        (THREE, "approve", {"calls": [1, 3]}, [("approve", a), ("drop", b), ("approve", c)]),
        (THREE, "drop", {"calls": [2]}, [("drop", b)]),
        ([*THREE, DROP_A], "reject", {}, [("reject", b), ("reject", c)]),
        (THREE, "edit", {"call": 2, "arguments": NEW}, [("edit", b | both_versions)]),
        ([*ALLOWABLE, ALLOW], "revoke", {}, [("revoke allowance", {"tool": "deploy"})]),
        ([DOUBT], "happened", {}, [("happened", {})]),
        (THREE, "stop", {}, [("stop", {})]),
        (
            batch(expires_at=5),
            "approve",
            {},
            [("approve refused", {"reason": f"That is already settled, so nothing changed. {EXPIRED}"})],
        ),
    ]:
        request, shared = (
            Request(ANN, control, "word", BATCH, **more),
            {"name": "Ann", "card": BATCH, "reason": ""},
        )
        entries = await logged(world, [REPLY, *steps], lambda journal, it=request: decide(journal, it, ROLES))
        assert entries == [(action, ANN.account, "word", shared | it) for action, it in expected], control


async def test_the_run_loop_leaves_audit_entries_for_its_part(world):
    made, agent = {"call": "1", "tool": "deploy", "arguments": {"service": "api"}}, "agent:helper"
    card, edited = {"card": CARD}, replace(PROPOSAL, edited=replace(cast.CALL, arguments=NEW))
    proposal = made | card | {"fingerprint": "fingerprint"}
    editing = decided("edit", ANN, edit=Edit("1", NEW), final=False)
    for steps, expected in [
        ([PROPOSAL], [("propose", agent, "model", proposal)]),
        (
            [PROPOSAL, editing, edited],
            [("propose", agent, "edit", proposal | {"card": CARD + 2, "arguments": NEW})],
        ),
        ([s.Started("1", "write", granted_by="ada")], [("use grant", agent, "granted by ada", made)]),
        ([s.Started("1", "write", allowed_on=CARD)], [("use allowance", agent, "model", made | card)]),
        ([PROPOSAL, s.Expired(CARD)], [("expire", agent, "config", made | card)]),
        ([PROPOSAL, s.Escalated(CARD)], [("escalate", agent, "config", made | card)]),
        (
            [PROPOSAL, decided("approve", ANN)],
            [("approve", ANN.account, "button", proposal | {"name": "Ann"})],
        ),
        ([s.Started("1", "write")], []),
    ]:
        assert await logged(world, steps, auditing.log_step) == expected, steps
