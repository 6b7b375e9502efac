"""The next move of a task, as a table: the steps so far, what else holds, and what follows."""

from dataclasses import replace

import pytest

from bot.core.config.schema import Agent
from bot.engine.run.decide import decide
from bot.engine.run.moves import Rules
from bot.engine.run.open_card import A_DAY
from gate.policy import Policy
from gate.settings import Grant
from skills.tool import Tool
from storage import steps as s
from storage.chat import Person
from storage.parts import Call, Preview, Text
from storage.record import Record

ANN = Person("console", "ann", "Ann")
EFFECTS = {"peek": "read", "note": "write", "pay": "irreversible"}
TOOLS = {name: Tool(name, name, {}, effect, str, None) for name, effect in EFFECTS.items()}
RULES = Rules("task", Agent(), TOOLS, Policy("helper"), now=1000, context_tokens=1000)
SEEN = {"seen": {"pay": Preview("the bank")}}
ASK, STOP = s.Said("room", "m1", ANN, "Go.", "request"), s.StopAsked(ANN, "button")
BEGUN = [ASK, s.RunStarted(), s.TookIn()]
ANSWERED = [*BEGUN, s.Replied((Text("Done."),), "end")]
ENDED = [*ANSWERED, s.RunEnded("finished")]


def calling(*tools):
    return [*BEGUN, s.Replied(tuple(Call(name, name, {}) for name in tools), "tools")]


def record_of(steps):
    return Record(replace(step, seq=seq) for seq, step in enumerate(steps))


PROPOSED = [*calling("pay"), *decide(record_of(calling("pay")), replace(RULES, **SEEN))]
APPROVED = [*PROPOSED, s.Decided(4, "approve", ANN, "button")]
PEEKED = [*calling("peek"), s.Started("peek", "read"), s.Finished("peek", "succeeded")]
WAITING = [*calling("peek"), s.Started("peek", "read"), s.Waiting("peek", "the bell", until=5000)]
DELEGATED = [*calling("peek"), s.Delegated("peek", {"nodes": [{"id": "task", "task": "Look."}]})]
SPAWNED = [*DELEGATED, s.Spawned("peek", "task", "child")]
FROM_VERSION_1 = [*BEGUN, s.Replied((Call("peek", "delegate", {"task": "Look."}),), "tools")]
QUESTION = [*calling("peek"), s.Asked("peek", "Which?")]

TABLE = {
    "a request starts a run": ([ASK], {}, "run started"),
    "context starts nothing": ([replace(ASK, role="context")], {}, "Rest"),
    "a paused agent starts nothing": ([ASK], {"paused": True}, "Rest"),
    "a follow-up waits out the cooldown": ([*ENDED, ASK], {}, "Rest until 5000"),
    "and then starts": ([*ENDED, ASK], {"now": 5000}, "run started"),
    "earlier messages are fetched first": ([replace(ASK, look_back=True), s.RunStarted()], {}, "Gather"),
    "the model speaks": (BEGUN, {}, "Think"),
    "or an external agent does": (BEGUN, {"agent": Agent(token="t" * 20)}, "Rest"),
    "an answer ends the run": (ANSWERED, {}, "run ended finished"),
    "before a late reply is read": ([*ANSWERED, ASK], {}, "run ended finished"),
    "no answer is a failure": ([*BEGUN, s.Replied((), "end")], {}, "run ended failed"),
    "a reply that was cut off goes on": ([*BEGUN, s.Replied((Text("Ha"),), "length")], {}, "prompted"),
    "an error ends the run": ([*PEEKED, s.Interrupted(1, error="No.")], {}, "run ended failed"),
    "unless compacting can mend it": ([*PEEKED, s.Interrupted(1, error="No.", too_long=True)], {}, "Compact"),
    "a full context is compacted": (
        [*PEEKED[:-1], s.Finished("peek", "succeeded", "x" * 3000)],
        {},
        "Compact",
    ),
    "a write waits for the read before it": (calling("peek", "note"), {}, "Perform peek"),
    "an unknown tool fails": (calling("fly"), {}, "finished failed"),
    "a gated call is previewed": (calling("pay"), {}, "Inspect"),
    "and then proposed": (calling("pay"), SEEN, "proposed"),
    "or run under a grant": (
        calling("pay"),
        SEEN | {"policy": Policy("a", grants={"pay": Grant(granted_by="ada", runs_without_asking=True)})},
        "Perform pay",
    ),
    "a doubted write asks": (calling("note"), {"doubted": {'["note", {}]'}}, "Inspect"),
    "a card waits for a day": (PROPOSED, {}, f"Rest until {A_DAY}"),
    "and then reminds": (PROPOSED, {"now": A_DAY}, "reminded"),
    "an approved call runs": (APPROVED, SEEN, "Perform pay"),
    "unless its preview has changed": (APPROVED, {"seen": {"pay": Preview("another bank")}}, "proposed"),
    "or a correction came": ([*APPROVED, ASK], SEEN, "finished skipped"),
    "a rejected call is skipped": ([*PROPOSED, s.Decided(4, "reject", ANN, "word")], {}, "finished skipped"),
    "a started change is checked": ([*calling("note"), s.Started("note", "write")], {}, "Check"),
    "a started read runs again": ([*calling("peek"), s.Started("peek", "read")], {}, "Perform peek"),
    "a stop skips what has not started": ([*calling("note"), STOP], {}, "finished skipped"),
    "a spent budget wraps up": (BEGUN, {"budget_spent": "run budget"}, "wrapping up"),
    "so does the limit on calls": (PEEKED, {"agent": Agent(max_steps=1)}, "wrapping up, prompted"),
    "unless it may roll over": (PEEKED, {"agent": Agent(max_steps=1, auto_continue=1)}, "rolled over"),
    "a wait rests until its time": (WAITING, {}, "Rest until 5000"),
    "and is then woken": (WAITING, {"now": 5000}, "woken"),
    "a woken call runs again": ([*WAITING, s.Woken("peek", "event")], {}, "Perform peek"),
    "a reply ends a wait": ([*WAITING, ASK], {}, "finished stopped"),
    "an answer ends a question": ([*QUESTION, replace(ASK, role="answer")], {}, "finished succeeded"),
    "a question that a reply overtook is not put": (
        [*calling("peek"), ASK, QUESTION[-1]],
        {},
        "finished skipped",
    ),
    "a plan starts its subtasks": (DELEGATED, {}, "spawned"),
    "and rests while they work": (SPAWNED, {}, "Rest"),
    "as it does in steps of version 1": ([*FROM_VERSION_1, SPAWNED[-1]], {}, "Rest"),
    "a stop reaches them": ([*SPAWNED, STOP], {}, "halted"),
    "their answers end it": ([*SPAWNED, s.Returned("child", "finished", "Found.")], {}, "finished succeeded"),
}


def in_words(move):
    if isinstance(move, list):
        words = (f"{step.kind} {getattr(step, 'outcome', getattr(step, 'ending', ''))}" for step in move)
        return ", ".join(each.strip() for each in words)
    starts = [start.call for start in getattr(move, "starts", ())]
    until = ["until", str(move.until)] if getattr(move, "until", None) else []
    return " ".join([type(move).__name__, *starts, *until])


@pytest.mark.parametrize(("steps", "rules", "move"), TABLE.values(), ids=TABLE)
def test_the_next_move(steps, rules, move):
    assert in_words(decide(record_of(steps), replace(RULES, **rules))) == move
