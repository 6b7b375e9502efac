"""Any interleaving of people, subtasks, crashes, config changes, outages and restores keeps the promise."""

import asyncio
import os
import tempfile
from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field, replace
from itertools import product
from math import inf
from pathlib import Path

import pytest
import uvloop
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from storage import steps as s
from tests.reliability.batch_events import ANY, DAY, BatchEvents, change_of, pick
from tests.reliability.machine import ADA, ANN, BOB, EVE, EXPIRY, GUS, Machine, Setup
from tests.stand_ins.model import Call, Reply, call, says

KINDS = [
    "pay",
    "pay",
    "note",
    "edit",
    "peek",
    "again",
    "again",
    "delegate",
    "plan",
    "ask_person",
    "wait",
    "garbled",
    "deep",
]
TOOLS = st.lists(st.sampled_from(KINDS), max_size=3)
CONTROLS = st.sampled_from(["approve", "approve", "reject", "withdraw", "happened", "did not happen"])
TROUBLES = ["stop", "unsure", "outage", "kill", "term", ""]
STORIES = st.sampled_from(list(product([1, 0, 2], ["pay", "edit", "note"], TROUBLES, [0, 2])))
"""Drawn whole, since Hypothesis favours the first value of each thing that it draws."""
RIGHTS = ["helper_asks", "helper_has_a_grant", "scout_has_a_grant", "scout_is_a_delegate", "bob_approves"]
RIGHTS += ["pay_has_a_rule", "grants_are_for_even_codes"]
SETUPS = st.builds(
    Setup,
    **dict.fromkeys(RIGHTS, st.booleans()) | {"scout_has_a_grant": st.sampled_from([True, True, False])},
    monthly_cents=st.sampled_from([None, None, 5.5]),
    run_cents=st.sampled_from([None, 2.5, 4.5]),
)
CHANGES = st.sampled_from([None, *RIGHTS, "helper_is_gone", "scout_is_gone"])
TRICKY = ["", "\nirreversible", "\ndid not happen"]
"""Lines that are also part of a record's structure."""


def needs_a_card(setup, running, allowed_in):
    """The rules of the gate, said a second time."""
    holder, *above = running.agents
    granted = setup.helper_has_a_grant if holder == "helper" else setup.scout_has_a_grant
    granted = granted and not (setup.grants_are_for_even_codes and int(running.code[-1]) % 2)
    allowed = running.task in allowed_in and setup.pay_has_a_rule and set(running.agents) == {"helper"}
    named = all(agent == holder or (agent == "helper" and setup.scout_is_a_delegate) for agent in above)
    return {"pay": not (allowed or (granted and named)), "note": setup.helper_asks}.get(running.tool, False)


def may_approve(setup, person, task, card):
    gone = setup.helper_is_gone if task.agent == "helper" else setup.scout_is_gone
    ruled = (setup.pay_has_a_rule and each.call.tool == "pay" for each in card.proposals)
    return not gone and all(person in (ADA, BOB if it or setup.bob_approves else ANN) for it in ruled)


@dataclass
class Known:
    """What the bot can be expected to know. A restore takes it back too."""

    owed: list[str] = field(default_factory=list)
    doubted: list[tuple[str, str]] = field(default_factory=list)
    cents_by_run: Counter = field(default_factory=Counter)


class Interleavings(BatchEvents):
    """No rule has a precondition: subtasks race, and what Hypothesis draws must not depend on who wins."""

    @initialize(provider=st.sampled_from(["anthropic", "openai"]), setup=SETUPS, tools=TOOLS)
    def begin(self, provider, setup, tools):
        self.runner = asyncio.Runner(loop_factory=uvloop.new_event_loop)
        self.folder, self.it, self.setup = tempfile.TemporaryDirectory(), Machine(), setup
        self.known, self.known_at_backup, self.restored = Known(), None, False
        self.said, self.calls, self.breaches, self.calls_at_stop = [], [], [], None
        self.asked_for, self.approvals = Counter(), Counter()
        self.allowed_in, self.deadlines = set(), {}
        self.do(self.it.open(Path(self.folder.name), provider, setup, self.watch))
        self.model_replies(tools, thinks=True, which=0)

    def do(self, *happenings):
        for happening in (*happenings, self.it.settle()):
            self.runner.run(happening)
        self.family = self.runner.run(self.it.read())  # So every stored step reads back.
        self.task, self.record = self.family[self.it.id]
        for task, _, card in self.cards:
            expires = self.setup.pay_has_a_rule and any(each.call.tool == "pay" for each in card.kept)
            self.deadlines.setdefault((task.id, card.step.at), self.it.skew + EXPIRY if expires else inf)

    def watch(self, running, event):
        change = running.tool, running.code
        if running.tool == "peek":
            self.calls += [change] * (event == "started")
        elif event == "hidden":
            self.known.doubted.append(change)
        else:
            self.calls.append(change)
            if self.calls.count(change) > self.asked_for[change]:
                self.breaches.append(f"{change} was done twice")
            if self.approvals[change]:
                self.approvals[change] -= 1
            elif needs_a_card(self.setup, running, self.allowed_in) or change in self.known.doubted:
                self.breaches.append(f"{change} was done unapproved, by {running.agents}")

    @property
    def cards(self):
        """Those that wait come last."""
        cards = [
            (task, record, card) for task, record in self.family.values() for card in record.cards.values()
        ]
        return sorted(cards, key=lambda each: not each[2].closed_by)

    @rule(person=st.sampled_from([ANN, BOB, GUS]), more=st.sampled_from(TRICKY))
    def someone_writes(self, person, more=""):
        if not self.setup.helper_is_gone:
            text = f"Message {len(self.said)}."
            self.said.append((self.runner.run(self.it.say(person, text + more)), text, person))
            if person != GUS:
                self.known.owed.append(text)
                self.calls_at_stop = None
            self.do()

    @rule(which=ANY, deletes=st.booleans())
    def someone_changes_a_message(self, which, deletes):
        if self.said and not self.setup.helper_is_gone:
            id, text, _ = pick(self.said, which)
            self.known.owed = [owed for owed in self.known.owed if not (deletes and owed == text)]
            self.do(self.it.delete(id) if deletes else self.it.edit(id))

    @rule()
    def bobs_data_is_deleted(self):
        his = {text for _, text, person in self.said if person == BOB}
        self.known.owed = [text for text in self.known.owed if text not in his]
        self.do(self.it.delete_person(BOB))
        assert not [text for text in his if text in repr(self.record.steps)]

    @rule(person=st.sampled_from([ANN, BOB, ADA, EVE, GUS]), control=CONTROLS, which=ANY, api=st.booleans())
    def someone_decides_any_card(self, person, control, which, api):
        if not self.cards:
            return
        task, _, card = pick(self.cards, which // 2)
        api, reachable = api or self.setup.helper_is_gone, self.it.platform.trouble != "down"
        if control == "approve" and self.can_decide(person, task, card):
            self.approvals.update(change_of(each.call) for each in card.kept)
        self.do((self.it.use_the_api if api else self.it.click)(person, control, task, card))
        if not reachable or person in (EVE, GUS):
            after = self.family[task.id][1].cards[card.step.seq]
            assert (after.approvals, after.closed_by) == (card.approvals, card.closed_by)

    def can_decide(self, person, task, card):
        waits = card.state == "approval" and not card.closed_by
        in_time = self.it.skew < self.deadlines[task.id, card.step.at]
        reachable = self.it.platform.trouble != "down"
        return waits and in_time and reachable and may_approve(self.setup, person, task, card)

    @rule()
    def the_card_gets_a_yes(self):
        for _, _, card in [each for each in self.cards if not each[2].closed_by][-1:]:
            if card.state == "question":
                return self.someone_writes(ANN)
            self.someone_decides_any_card(
                ADA, "approve" if card.state == "approval" else "happened", 0, False
            )

    @rule(person=st.sampled_from([ANN, BOB]))
    def someone_stops_it(self, person):
        if not self.setup.helper_is_gone:
            if person == ANN and self.record.stoppable and self.it.platform.trouble != "down":
                self.known.owed, self.calls_at_stop = [], len(self.calls)
            self.do(self.it.click(person, "stop"))

    @rule(tools=TOOLS, thinks=st.booleans(), which=ANY)
    def model_replies(self, tools, thinks, which):
        if not self.it.asking:
            return
        self.answer(
            says("So.", *(self.call_of(kind, which) for kind in tools), thought="Hm." * thinks), which
        )

    def call_of(self, kind, which):
        code = f"n{next(self.it.numbers)}"
        match kind:
            case "garbled":
                return Call("pay", '{"code": ')
            case "deep":
                return Call("peek", f'{{"code": "{code}", "deep": {"[" * 197}{"]" * 197}}}')
            case "ask_person":
                return call(kind, question=code)
            case "wait":
                return call(kind, seconds=30)
            case "delegate":
                return call(kind, agent=pick(["helper", "scout", "scout"], which), task="Do a part.")
            case "plan":
                return call(
                    kind, nodes=[{"id": a, "agent": a, "task": "Do a part."} for a in ("helper", "scout")]
                )
            case "again":
                kind, code = pick(self.known.doubted, which) if self.known.doubted else ("pay", code)
        self.asked_for[kind, code] += 1
        return call(kind, code=code)

    @rule(reply=st.sampled_from([Reply(), Reply(status=400), Reply("Half", stop="max_tokens")]), which=ANY)
    def model_fails(self, reply, which):
        self.answer(reply, which)

    def answer(self, reply, which=0):
        if self.it.asking:
            self.known.cents_by_run[len(self.record.runs)] += reply.status == 200
            self.it.reply(pick(self.it.asking, which), reply)
            self.do()

    @rule(which=ANY, outcome=st.sampled_from(["done", "unsure"]))
    def tool_ends(self, which, outcome):
        if self.it.pending:
            pick(self.it.pending, which).ending.set_result(outcome)
            self.do()

    @rule(story=STORIES)
    def a_change_is_made_and_then_asked_for_again(self, story):
        """Many events at once, which takes a sequence deeper into subtasks and doubts than chance would."""
        delegates, tool, trouble, which = story
        for kind in (*["delegate"] * delegates, tool):
            self.have_the_model_say(kind, which)
        if trouble == "outage" and self.cards:
            self.the_platform_is_tried("down")
            self.someone_decides_any_card(ANN, "approve", 0, api=True)
            self.the_platform_is_tried("")
        self.the_card_gets_a_yes()
        if trouble in ("kill", "term"):
            self.restart(trouble, None)
        elif trouble == "stop":
            self.someone_stops_it(ANN)
        self.tool_ends(0, "unsure" if trouble == "unsure" else "done")
        self.the_card_gets_a_yes()
        self.answer(says("That was that."))
        self.have_the_model_say("again", 0)

    def have_the_model_say(self, kind, which, times=1):
        if not self.it.drivers:
            self.someone_writes(ANN)
            self.time_passes(61_000)
        self.model_replies([kind] * times, False, which)

    @rule(which=ANY, late_result=st.booleans())
    def second_driver_takes_over(self, which, late_result):
        async def take_over():
            self.it.drive(pick(self.family, which))
            await asyncio.sleep(0)
            for running in self.it.pending if late_result else ():
                running.ending.set_result("done")

        self.do(take_over())

    @rule()
    def crash(self):
        self.do(self.it.crash())

    @rule(how=st.sampled_from(["kill", "term", "term, and tools end in time"]), change=CHANGES)
    def restart(self, how, change):
        if how != "kill":
            self.do(self.it.ask_to_shut_down())
            while self.it.pending and how != "term":
                self.tool_ends(0, "done")
        self.runner.run(self.it.kill())
        self.setup = replace(self.setup, **{change: not getattr(self.setup, change)} if change else {})
        self.do(self.it.start(self.setup))

    @rule(trouble=st.sampled_from(["", "", "down", "loses receipts"]))
    def the_platform_is_tried(self, trouble):
        self.it.platform.trouble = trouble
        self.do(self.it.send())

    @rule(restores=st.booleans())
    def back_up_or_restore(self, restores):
        if restores and self.known_at_backup:
            self.runner.run(self.it.kill())
            self.known, self.restored, self.calls_at_stop = deepcopy(self.known_at_backup), True, None
            self.approvals.clear()
            self.allowed_in.clear()
            self.do(self.it.restore(), self.it.start(self.setup))
        else:
            self.known_at_backup = deepcopy(self.known)
            self.do(self.it.back_up())

    @rule(milliseconds=st.sampled_from([61_000, DAY + 1]))
    def time_passes(self, milliseconds):
        if not self.it.asking:  # A model call would have met its time limit.
            self.it.skew += milliseconds
            self.do()

    @invariant()
    def no_change_is_made_twice_or_unapproved(self):
        assert not self.breaches

    @invariant()
    def a_stopped_task_calls_nothing(self):
        assert self.calls_at_stop in (None, len(self.calls))

    @invariant()
    def a_cap_is_passed_by_one_call_at_most(self):
        cents = self.known.cents_by_run + Counter({len(self.record.runs): len(self.it.asking)})
        assert not self.setup.run_cents or max(cents.values(), default=0) < self.setup.run_cents + 1
        same_month = self.it.skew < DAY
        assert not (self.setup.monthly_cents and same_month) or cents.total() < self.setup.monthly_cents + 1

    @invariant()
    def every_history_is_valid(self):
        assert not self.it.model.refused

    @invariant()
    def a_call_has_one_result_and_then_no_open_card(self):
        for _, record in self.family.values():
            results = Counter(step.call for step in record.steps if isinstance(step, s.Finished))
            assert max(results.values(), default=1) == 1
            assert not (record.card and results[record.card.step.call])

    @invariant()
    def a_change_that_was_made_is_never_called_not_run(self):
        uses = [use for _, record in self.family.values() for use in record.uses.values()]
        not_run = [use.call for use in uses if use.result and use.result.outcome == "skipped"]
        for change, count in Counter((c.tool, c.arguments.get("code")) for c in not_run).items():
            assert change[0] == "peek" or self.calls.count(change) <= max(0, self.asked_for[change] - count)

    @invariant()
    def no_wake_up_is_lost(self):
        for task, record in self.family.values():
            assert task.state == record.state
            has_children = any(not child.returned for use in record.open_uses for child in use.children)
            assert task.state != "working" or task.wake_at or has_children

    @invariant()
    def nothing_is_posted_twice(self):
        assert self.restored or max(Counter(self.it.platform.marks).values(), default=1) == 1

    def teardown(self):
        if hasattr(self, "it"):
            with self.folder, self.runner:
                try:
                    self.all_is_heard_and_answered_once_in_the_end()
                finally:
                    self.runner.run(self.it.stack.aclose())

    def all_is_heard_and_answered_once_in_the_end(self):
        self.it.platform.trouble = ""
        whole = replace(self.setup, helper_is_gone=False, scout_is_gone=False)
        if self.setup != (uncapped := replace(whole, monthly_cents=None, run_cents=None)):
            self.setup = uncapped
            self.restart("kill", None)
        self.let_it_finish()
        if self.restored or self.record.runs[-1].end.ending == "out_of_budget":  # Its ending says to reply.
            self.someone_writes(ANN)
            self.let_it_finish()
        self.no_change_is_made_twice_or_unapproved()
        self.a_stopped_task_calls_nothing()
        self.every_history_is_valid()

        heard = [request.heard for request in self.it.model.requests if "Begin." in request.heard][-1]
        assert [text for text in self.known.owed if text not in heard] == []
        self.the_platform_is_tried("")
        self.nothing_is_posted_twice()
        answers = [page for page in self.it.platform.posts.values() if page["kind"] == "answer"]
        assert self.restored or len(answers) == sum(not run.end.silent for run in self.record.runs)

    def let_it_finish(self):
        for _ in range(60):
            if not (
                self.it.drivers or any(r.run or r.needs_answer or r.stop for _, r in self.family.values())
            ):
                return
            self.tool_ends(0, "done")
            self.the_card_gets_a_yes()
            self.answer(says("The end."))
            self.time_passes(61_000)
        pytest.fail("a task never ended")


def test_a_result_that_comes_while_another_driver_checks_on_it_asks_nobody():
    state = Interleavings()
    state.begin("openai", Setup(), ["pay"])
    try:
        state.the_card_gets_a_yes()
        state.second_driver_takes_over(0, late_result=True)
        assert not state.record.card and state.it.asking[-1].results == ["Done."]
    finally:
        state.teardown()


@pytest.mark.timeout(3600)
def test_any_interleaving_keeps_the_promise():
    options = settings(
        max_examples=int(os.environ.get("MACHINE_EXAMPLES", 40)),
        stateful_step_count=25,
        deadline=None,
        database=None,
        phases=set(Phase) - {Phase.shrink, Phase.explain},  # Shrinking takes many minutes.
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(os.environ.get("MACHINE_SEED", "1"))(Interleavings), settings=options)
