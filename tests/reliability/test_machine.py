"""Any interleaving of message, edit, click, stop, crash, timer and late result keeps the promise."""

import asyncio
import os
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from bot.view.wanted import Wanted
from storage import steps as s
from tests.reliability.machine import ANN, BOB, GUS, Machine
from tests.stand_ins.model import Call, Reply, call, says

DAY = 24 * 3600 * 1000
TOOLS = st.lists(st.sampled_from(["pay", "note", "pay", "peek", "ask_person", "garbled"]), max_size=3)
CONTROLS = st.sampled_from(["approve", "reject", "withdraw", "happened", "did not happen"])
ANY = st.integers(0, 5)


def pick(things, number):
    """Counting back from the latest."""
    return list(things)[-1 - number % len(things)]


class Interleavings(RuleBasedStateMachine):
    @initialize(provider=st.sampled_from(["anthropic", "openai"]), tools=TOOLS)
    def begin(self, provider, tools):
        self.runner, self.folder, self.it = asyncio.Runner(), tempfile.TemporaryDirectory(), Machine()
        self.said, self.owed, self.approved = [], [], set()
        self.calls_at_stop = None
        self.do(self.it.open(Path(self.folder.name), provider))
        self.model_replies(tools, thinks=True)

    def do(self, *happenings):
        for happening in (*happenings, self.it.settle()):
            self.runner.run(happening)
        self.task, self.record = self.runner.run(self.it.read())

    @rule(person=st.sampled_from([ANN, BOB, GUS]))
    def someone_writes(self, person):
        text = f"Message {len(self.said)}."
        self.said.append((self.runner.run(self.it.say(person, text)), text))
        if person != GUS:
            self.owed, self.calls_at_stop = [*self.owed, text], None
        self.do()

    @rule(which=ANY, deletes=st.booleans())
    def someone_changes_a_message(self, which, deletes):
        if self.said:
            id, text = pick(self.said, which)
            self.owed = [owed for owed in self.owed if not (deletes and owed == text)]
            self.do(self.it.delete(id) if deletes else self.it.edit(id))

    @rule(person=st.sampled_from([ANN, ANN, BOB, GUS]), control=CONTROLS, which=ANY)
    def someone_clicks_any_card(self, person, control, which):
        if self.record.cards:
            card = pick(self.record.cards.values(), which)
            if (person, control, card) == (ANN, "approve", self.record.card):
                self.approved.add(self.record.uses[card.step.call].call.arguments.get("code"))
            self.do(self.it.click(person, control, card))

    @rule()
    def ann_says_yes(self):
        if card := self.record.card:
            if card.state == "question":
                return self.someone_writes(ANN)
            self.someone_clicks_any_card(ANN, "approve" if card.state == "approval" else "happened", 0)

    @rule(person=st.sampled_from([ANN, BOB]))
    def someone_stops_it(self, person):
        if person == ANN and not self.record.stop and (self.record.run or self.record.wanted):
            self.owed, self.calls_at_stop = [], len(self.it.calls)
        self.do(self.it.click(person, "stop"))

    @rule(tools=TOOLS, thinks=st.booleans())
    def model_replies(self, tools, thinks):
        calls = [
            Call("pay", '{"code": ')
            if tool == "garbled"
            else call(tool, **{"question" if tool == "ask_person" else "code": f"n{next(self.it.numbers)}"})
            for tool in tools
        ]
        self.answer(says("So.", *calls, thought="Hm." * thinks))

    @rule(reply=st.sampled_from([Reply(), Reply(status=400), Reply("Half", stop="max_tokens")]))
    def model_fails(self, reply):
        self.answer(reply)

    def answer(self, reply):
        for request in self.it.asking[-1:]:
            self.it.reply(request, reply)
        self.do()

    @rule(which=ANY, outcome=st.sampled_from(["done", "unsure"]))
    def tool_ends(self, which, outcome):
        if self.it.pending:
            pick(self.it.pending, which)[1].set_result(outcome)
            self.do()

    @rule(late_result=st.booleans())
    def second_driver_takes_over(self, late_result):
        async def take_over():
            self.it.drive()
            await asyncio.sleep(0)
            for _, result in self.it.pending if late_result else ():
                result.set_result("done")

        self.do(take_over())

    @rule()
    def crash(self):
        self.do(self.it.crash())

    @rule(milliseconds=st.sampled_from([61_000, DAY + 1]))
    def time_passes(self, milliseconds):
        self.it.skew += milliseconds
        self.do()

    @invariant()
    def no_change_is_made_twice_or_unapproved(self):
        changes = Counter(code for tool, code in self.it.calls if tool != "peek")
        assert max(changes.values(), default=1) == 1
        assert {code for tool, code in self.it.calls if tool == "pay"} <= self.approved

    @invariant()
    def a_stopped_task_calls_nothing(self):
        assert self.calls_at_stop in (None, len(self.it.calls))

    @invariant()
    def every_history_is_valid(self):
        assert not self.it.model.refused

    @invariant()
    def a_call_has_one_result_and_then_no_open_card(self):
        results = Counter(step.call for step in self.record.steps if isinstance(step, s.Finished))
        assert max(results.values(), default=1) == 1
        assert not (self.record.card and results[self.record.card.step.call])

    @invariant()
    def no_wake_up_is_lost(self):
        assert self.task.state == self.record.state
        assert self.task.state != "working" or self.task.wake_at

    def teardown(self):
        if hasattr(self, "it"):
            with self.folder, self.runner:
                try:
                    self.all_is_heard_and_answered_once_in_the_end()
                finally:
                    self.runner.run(self.it.stack.aclose())

    def all_is_heard_and_answered_once_in_the_end(self):
        for _ in range(30):
            if not (self.record.run or self.record.wanted or self.record.stop or self.it.drivers):
                break
            self.tool_ends(0, "done")
            self.ann_says_yes()
            self.answer(says("The end."))
            self.time_passes(61_000)
        assert not (self.record.run or self.record.wanted)
        self.no_change_is_made_twice_or_unapproved()
        self.a_stopped_task_calls_nothing()
        self.every_history_is_valid()
        heard = self.it.model.requests[-1].heard
        assert [text for text in self.owed if text not in heard] == []
        answers = [w for w in self.runner.run(self.wanted()) if w.post and w.post.kind == "answer"]
        assert len(answers) == sum(not run.end.silent for run in self.record.runs)

    async def wanted(self):
        async with self.it.store.reading() as tx:
            return [Wanted.decoded(row["wanted"]) for row in await tx.run("SELECT wanted FROM outbox")]


def test_a_result_that_comes_while_another_driver_checks_on_it_asks_nobody():
    state = Interleavings()
    state.begin("openai", ["pay"])
    try:
        state.ann_says_yes()
        state.second_driver_takes_over(late_result=True)
        assert not state.record.card and state.it.asking[-1].results == ["Done."]
    finally:
        state.teardown()


@pytest.mark.timeout(3600)
def test_any_interleaving_keeps_the_promise():
    options = settings(
        max_examples=int(os.environ.get("MACHINE_EXAMPLES", 40)),
        stateful_step_count=40,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(os.environ.get("MACHINE_SEED", "1"))(Interleavings), settings=options)
