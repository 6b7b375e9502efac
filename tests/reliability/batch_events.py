"""The part of the interleavings in `test_machine.py` that picks, edits, allows and lets cards expire."""

from itertools import pairwise, product

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from tests.reliability.machine import ADA, ANN, BOB, GUS

DAY = 24 * 3600 * 1000
ANY = st.integers(0, 5)
ON_A_BATCH = ["pick", "drop", "edit", "edit and approve", "allow", "revoke"]
BATCH_STORIES = st.sampled_from(list(product([0, 1], [*ON_A_BATCH, "wait"], ["", "kill", "unsure"], [0, 1])))


def pick(things, number):
    """Counting back from the latest."""
    return list(things)[-1 - number % len(things)]


def change_of(call):
    return call.tool, call.arguments.get("code")


class BatchEvents(RuleBasedStateMachine):
    @rule(person=st.sampled_from([ANN, BOB, ADA, GUS]), act=st.sampled_from(ON_A_BATCH), which=ANY)
    def someone_changes_what_a_card_covers(self, person, act, which):
        if self.setup.helper_is_gone or not (cards := [each for each in self.cards if each[2].proposals]):
            return
        task, _, card = pick(cards, which // 4)
        one, may = pick(card.kept, which), self.can_decide(person, task, card)
        number, code = one.step.number, f"n{next(self.it.numbers)}"
        others, approved = [change_of(each.call) for each in card.kept if each is not one], []
        self.asked_for[one.call.tool, code] += act.startswith("edit")
        match act:
            case "pick":
                approved, doing = (
                    [change_of(one.call)],
                    self.it.click(person, "approve", task, card, calls=[number]),
                )
            case "drop":
                doing = self.it.click(person, "drop", task, card, calls=[number])
            case "edit":
                doing = self.it.click(person, "edit", task, card, calls=[number], texts={"code": code})
            case "edit and approve":
                approved = [*others, (one.call.tool, code)]
                doing = self.it.use_the_api(
                    person, "approve", task, card, call=number, arguments={"code": code}
                )
            case "allow":
                if one.step.allowable and {each.call.tool for each in card.kept} == {"pay"} and may:
                    approved = [*others, change_of(one.call)]
                    self.allowed_in.add(task.id)
                doing = self.it.click(person, "allow", task, card)
            case "revoke":
                if person in (ANN, ADA) and self.it.platform.trouble != "down":
                    self.allowed_in.discard(task.id)
                doing = self.it.click(person, "revoke", task, card)
        self.approvals.update(approved if may else [])
        self.do(doing)

    @rule(story=BATCH_STORIES)
    def a_batch_is_changed_approved_and_followed_by_more(self, story):
        delegates, act, trouble, which = story
        if act in ("allow", "revoke", "wait") and not self.setup.pay_has_a_rule:
            self.restart("kill", "pay_has_a_rule")
        for _ in range(delegates):
            self.have_the_model_say("delegate", which)
        self.have_the_model_say("pay", which, times=3)
        if act == "wait":
            self.time_passes(DAY + 1)
        for each in {"wait": [], "revoke": ["allow", "revoke"]}.get(act, [act]):
            self.someone_changes_what_a_card_covers(ADA, each, which)
        self.the_card_gets_a_yes()
        if trouble == "kill":
            self.restart(trouble, None)
        for outcome in ("unsure" if trouble == "unsure" else "done", "done", "done"):
            self.tool_ends(0, outcome)
            self.the_card_gets_a_yes()
        self.have_the_model_say("again" if trouble else "pay", 0)

    @invariant()
    def no_card_outlives_its_expiry(self):
        for task, _, card in self.cards if not (self.setup.helper_is_gone or self.it.runtime.closing) else ():
            assert card.closed_by or self.it.skew < self.deadlines[task.id, card.step.at]

    @invariant()
    def a_batch_goes_on_only_while_its_calls_succeed(self):
        for _, record, card in self.cards if not self.restored else ():
            for earlier, later in pairwise(record.uses[each.call.id] for each in card.kept):
                assert not later.started or (earlier.result and earlier.result.outcome == "succeeded")
