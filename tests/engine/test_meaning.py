"""What a message is to an agent, as a table: its text, what else holds, and its meaning."""

from dataclasses import fields, replace

import pytest

from bot.core.meaning import Say, Situation, Start, TurnAway, Typed, Word, meaning
from storage.chat import Attachment, Message
from tests.gate.cast import ANN, GUS, ROBO

HELPER = Situation("helper", "helper", {"helper", "ops"}, "free")
DM, MINE = {"direct": True}, {"thread": "mine", "state": "finished"}
WORKING, PROPOSAL = MINE | {"state": "working"}, MINE | {"state": "approval"}
QUIET = MINE | {"needs_mention": True}
FILE = {"attachments": (Attachment("notes.txt", {}),)}
OVERHEARD = Say(context=True)

TABLE = {
    "talk in a room is nothing": ("Lunch?", {}, None),
    "a mention starts a task": ("@helper ship it", {}, Start(here=True)),
    "so does a DM": ("Ship it", DM, Start(here=True)),
    "the first agent named gets the thread": ("@helper and @ops, go", {}, Start(here=True)),
    "and the second starts its own": ("@ops and @helper, go", {}, Start(here=False)),
    "a person named first takes nothing": ("@bob and @helper, go", {}, Start(here=True)),
    "another's thread stays theirs": ("@helper look", {"thread": "taken"}, Start(here=False)),
    "and its controls are theirs too": ("stop", {"thread": "taken"}, None),
    "a reply steers": ("Use staging", WORKING, Say()),
    "a reply to someone else is overheard": ("@bob agreed?", WORKING, OVERHEARD),
    "unless it names the agent too": ("@bob @helper agreed?", WORKING, Say()),
    "an agent that needs a mention overhears": ("Use staging", QUIET, OVERHEARD),
    "but takes a mention": ("@helper use staging", QUIET, Say()),
    "a reply to its own post": ("Use staging", QUIET | {"answers_me": True}, Say()),
    "an answer to its question": ("Staging", QUIET | {"state": "question"}, Say()),
    "and the word to go on": ("continue", QUIET, Say()),
    "a control is a whole message": ("Approve!", PROPOSAL, Typed("approve")),
    "with or without a mention": ("@helper: stop", WORKING, Typed("stop")),
    "or the quotes that a card shows": ("“did  not happen”", MINE, Typed("did not happen")),
    "a sentence is no control": ("approve if it is safe", PROPOSAL, Say()),
    "a batch is approved whole": ("Approve all.", PROPOSAL, Typed("approve")),
    "which is never a correction": ("approve all", WORKING, Typed("approve")),
    "or by its numbers": ("approve 1, 3 and 5-6", PROPOSAL, Typed("approve", calls=(1, 3, 5, 6))),
    "rejecting a number drops that call": ("reject 2", PROPOSAL, Typed("drop", calls=(2,))),
    "rejecting all takes a reason too": ("reject all: too soon", PROPOSAL, Typed("reject", "too soon")),
    "an edit names a call and its arguments": (
        "edit 2 note=two words tag=“a b=c”, url=x?y=z none=",
        PROPOSAL,
        Typed("edit", calls=(2,), texts={"note": "two words", "tag": "a b=c", "url": "x?y=z", "none": ""}),
    ),
    "a request to edit something is a sentence": ("edit the readme", PROPOSAL, Say()),
    "a tool is allowed in the card's words": ("Allow for this task", PROPOSAL, Typed("allow")),
    "a rejection may give a reason": ("Reject: too risky", PROPOSAL, Typed("reject", "too risky")),
    "only while a proposal waits": ("Reject old requests", WORKING, Say()),
    "continue is a control while it works": ("continue", WORKING, Typed("continue")),
    "unless it brings a file": ("continue", WORKING | FILE, Say()),
    "a control outside a task starts none": ("@helper stop", {}, Typed("stop")),
    "a word in a DM": ("Tasks?", DM, Word("tasks")),
    "with what it is about": ("forget `0a1b2c3d`", DM, Word("forget", "0a1b2c3d")),
    "is a request in a room": ("@helper tasks", {}, Start(here=True)),
    "and a request beside a file": ("help", DM | FILE, Start(here=True)),
    "a word in a thread": ("Remember: we ship on Fridays", MINE, Word("remember", "we ship on Fridays")),
    "is no word if it asks": ("remember when we shipped?", MINE, Say()),
    "a guest who asks is turned away": ("@helper ship it", {"author": GUS}, TurnAway()),
    "a guest decides nothing": ("approve", PROPOSAL | {"author": GUS}, OVERHEARD),
    "a bot gets no answer": ("@helper ship it", {"author": ROBO}, None),
    "and is only overheard": ("@helper stop", WORKING | {"author": ROBO}, OVERHEARD),
    "someone not permitted is turned away": ("Ship it", DM | {"permitted": False}, TurnAway()),
    "and the gate judges their controls": ("approve", PROPOSAL | {"permitted": False}, Typed("approve")),
    "but they resume nothing": ("continue", MINE | {"permitted": False}, OVERHEARD),
}


@pytest.mark.parametrize(("text", "facts", "expected"), TABLE.values(), ids=TABLE)
def test_what_a_message_means(text, facts, expected):
    around = {field.name: facts[field.name] for field in fields(Situation) if field.name in facts}
    mentions = tuple(word.strip("@:,") for word in text.split() if word.startswith("@"))
    message = Message("room", "m1", ANN, text, 0, mentions=mentions)
    message = replace(message, **{name: value for name, value in facts.items() if name not in around})
    assert meaning(message, replace(HELPER, **around)) == expected
