"""What a task puts in the outbox, as a table: its steps, what else holds, and the entries."""

from dataclasses import replace

import pytest

from bot.core.config.schema import Agent
from bot.delivery.view.entries import entries
from bot.delivery.view.thread import Scene
from bot.delivery.view.wanted import Wanted
from storage import steps as s
from storage.parts import Copy, Text
from storage.record import Record
from storage.tasks import Task
from tests.gate.cast import ANN, CALL, PROPOSAL, ROLES

HOME = Task("home", "helper", "mention", ANN, "slack", "team", "m1", "Ship it")
UNSTARTED = replace(HOME, thread=None, origin="cli")
SCHEDULED = replace(UNSTARTED, origin="schedule")
CHILD = replace(HOME, id="child", thread=None, parent="home")

ASK = s.Said("team", "m1", ANN, "Go.", "request")
BEGUN = [ASK, s.RunStarted(), s.TookIn()]
ENDED = [*BEGUN, s.Replied((Text("Done."),), "end"), s.RunEnded("finished")]
CALLED = [*BEGUN, s.Replied((CALL,), "tools")]
PROPOSED = [*CALLED, PROPOSAL]
COPIED = [*PROPOSED, s.Copied(4, (Copy("slack/helper", "ops", True), Copy("slack/helper", "all", False)))]
CHANGED = [*CALLED, s.Started(CALL.id, "write"), s.Finished(CALL.id, "succeeded")]
ROOT_DELETED = [s.Erased("m1"), s.StopAsked(None, "deletion"), s.RunEnded("stopped")]

PROGRESS, ANSWER, MARK = "reply: progress in the thread", "reply: answer in the thread", "mark in the thread"
AT_A_CARD = [f"{PROGRESS} if sent", "post: card in the thread"]

TABLE = {
    "a task that has not begun is only marked": ([ASK], {}, [MARK]),
    "unless its agent is paused": ([ASK], {"paused": True}, ["post: notice in the thread", MARK]),
    "a run shows its progress": (BEGUN, {}, [PROGRESS, MARK]),
    "which becomes the answer": (ENDED, {}, [ANSWER, MARK]),
    "a late answer is a new post": (
        [*ENDED[:-1], s.RunEnded("finished", at=60_000)],
        {},
        [f"{PROGRESS} no longer", "post: answer in the thread", MARK],
    ),
    "an earlier run is not drawn again": ([*ENDED, ASK, s.RunStarted()], {}, [f"{PROGRESS} if sent", MARK]),
    "what was said outside chat is relayed": (
        [*BEGUN, replace(ASK, via="console")],
        {},
        [PROGRESS, "relay: notice in the thread", MARK],
    ),
    "a proposal is a card": (PROPOSED, {}, [*AT_A_CARD, MARK]),
    "each approver gets a copy": (
        PROPOSED,
        {"task": replace(HOME, agent="strict")},
        [*AT_A_CARD, "copy: card to bob", "copy: card to cy", MARK],
    ),
    "a room that may not see it gets a pointer": (
        COPIED,
        {},
        [*AT_A_CARD, "copy: card in ops", "copy: notice in all", MARK],
    ),
    "a child shows no progress": (BEGUN, {"task": CHILD}, []),
    "but shows its cards": (PROPOSED, {"task": CHILD}, ["post: card in the thread"]),
    "a root from outside chat waits for something to say": (
        BEGUN,
        {"task": UNSTARTED},
        ["root: notice in team if quiet", "reply: progress held", "mark held"],
    ),
    "and is not asked for twice": (
        BEGUN,
        {"task": UNSTARTED, "has_root": True},
        ["reply: progress held", "mark held"],
    ),
    "an answer needs the root": (
        ENDED,
        {"task": UNSTARTED, "has_root": True},
        ["root: notice in team", "reply: answer held", "mark held"],
    ),
    "a schedule's run shows nothing while it works": (
        BEGUN,
        {"task": SCHEDULED},
        ["reply: progress held if sent"],
    ),
    "and its report is a new post": (
        ENDED,
        {"task": SCHEDULED},
        ["root: notice in team", "reply: progress held no longer", "post: answer held", "mark held"],
    ),
    "nothing new goes under a deleted root": ([*BEGUN, *ROOT_DELETED], {}, [f"{ANSWER} if sent"]),
    "and changes that stay are told by DM": (
        [*CHANGED, *ROOT_DELETED],
        {},
        [f"{ANSWER} if sent", "post: answer to UANN"],
    ),
    "until someone asks there again": (
        [*BEGUN, *ROOT_DELETED, replace(ASK, message="m2")],
        {},
        [ANSWER, MARK],
    ),
}


def described(entry):
    wanted = Wanted.decoded(entry.wanted)
    where = f"to {entry.person}" if entry.person else f"in {'the thread' if entry.thread else entry.room}"
    what = f"{entry.kind}: {wanted.post.kind}" if wanted.post else entry.kind
    return f"{what} {'held' if entry.held else where} {wanted.keep}".removesuffix(" always")


def entries_of(steps, task=HOME, *, paused=False, has_root=False):
    record = Record(replace(step, seq=seq) for seq, step in enumerate(steps))
    return entries(
        Scene(task, record, Agent(), ROLES, 0, paused=paused),
        HOME if task.parent else task,
        lambda agent, name, platform: (platform, name),
        lambda task, step: f"{task.id}.{step.seq}",
        has_root=has_root,
    )


@pytest.mark.parametrize(("steps", "facts", "expected"), TABLE.values(), ids=TABLE)
def test_what_a_task_shows(steps, facts, expected):
    found = list(entries_of(steps, **facts))
    assert [described(entry) for entry in found] == expected
    assert len({entry.key for entry in found}) == len(found)


def test_the_answer_takes_the_place_of_the_progress():
    assert next(entries_of(BEGUN)).key == next(entries_of(ENDED)).key
