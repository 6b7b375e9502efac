"""Where a kept line applies, and who can see, delete and share it."""

from dataclasses import replace

import pytest

from adapters.errors import Unavailable
from storage import audit
from storage import memory as stored
from storage.chat import Person
from tests.gate import cast
from tests.gate.cast import ANN, ANN_ON_MATRIX, BOB, BOB_ON_MATRIX, PROPOSAL, decided, names, task
from tests.gate.world import SECRET, memory, refusals


def line(room, author=ANN, account="slack/helper", text="Never on a Friday."):
    return memory.drafted("", account, room, "a1", author, text)


async def kept(world, *arguments, **named):
    await world.do(memory.keep, draft := line(*arguments, **named), "word")
    return (await world.do(stored.select, "id = :id", id=draft.id))[0]


async def refusal(kind, attempt):
    with pytest.raises(kind) as caught:
        await attempt
    return str(caught.value)


async def test_only_a_line_from_a_room_that_is_known_to_be_public_applies_everywhere(world):
    async def scopes(*rooms, account="slack/helper"):
        return [await memory.scope(world.workspace, account, room) for room in rooms]

    assert await scopes("town") == [None]
    assert await scopes(*(closed := ["team", "dm", "space", "deleted", ""])) == closed
    assert await scopes("town", account="slack/gone") == ["town"]
    world.slack.trouble = Unavailable("Slack is down.")
    assert await scopes("town") == ["town"]


async def test_a_subtasks_line_has_the_scope_of_its_home(world):
    for id, room, scope in (("a1", "team", "team"), ("a2", "town", None)):
        await world.add(task(room=room, id=id))
        assert await memory.scope_of(world.workspace, task("gone", "", id="b", parent=id, home=id)) == scope


async def test_a_line_is_in_the_prompts_of_its_own_agent_and_scope_alone(world):
    await kept(world, "team", text="team"), await kept(world, None, text="everywhere")
    for place, lines in [
        (("helper", "slack", "team"), {"team", "everywhere"}),
        (("helper", "slack", "pair"), {"everywhere"}),
        (("helper", "matrix", "team"), {"everywhere"}),
        (("strict", "slack", "team"), set()),
    ]:
        assert {it.line for it in await world.do(stored.applying_in, *place)} == lines


async def test_whoever_can_see_a_line_can_find_it_to_delete_it(world):
    for room, author, expected in [
        ("others", ANN, "Ann Bob Dan operator"),
        ("dm", BOB_ON_MATRIX, "Ann Bob operator"),
        ("dm", Person("console", cast.DAN.account, "Dan"), "Ann Dan operator"),
        ("deleted", ANN, "Ann operator"),
        (None, ANN, names(cast.EVERYONE)),
    ]:
        it = await kept(world, room, author)
        seeing = [person for person in cast.EVERYONE if it in await memory.list_memory(world.access(person))]
        assert names(seeing) == expected
        for person in cast.EVERYONE:
            finding = memory.find(world.access(person), it.id)
            if person in seeing:
                assert await finding == it
            else:
                assert await refusal(refusals.Missing, finding) == f"You can see no line {it.id}."
    assert await refusal(refusals.Missing, memory.find(world.access(ANN), "0")) == "You can see no line 0."


async def test_lines_can_be_listed_for_one_agent(world):
    _, strict = await kept(world, None), await kept(world, None, account="slack/strict")
    assert await memory.list_memory(world.access(ANN), "strict") == [strict]


async def test_only_its_author_shares_a_line_and_every_change_is_audited(world):
    it, ann = line("team", text=f"Use\n {SECRET}"), world.access(ANN_ON_MATRIX)
    told = await world.do(memory.keep, it, "word", at=1)
    assert told == "Kept for its own room only. DM me “memory” to see or change it."
    [it] = await world.do(stored.select)
    assert it == stored.Memory(it.id, "helper", "Use [secret]", ANN.account, "Ann", "a1", "slack", "team", 1)

    for other in (BOB, cast.ADA):
        sharing = memory.share_memory(world.access(other), it.id)
        assert await refusal(refusals.Forbidden, sharing) == "Only Ann can share that line."
    with world.clock(2):
        await memory.share_memory(ann, it.id)
    assert await world.do(stored.select) == [replace(it, room=None)]
    with world.clock(3):
        await memory.forget(world.access(BOB, "cli"), it.id)
    another = await kept(world, "team")
    await refusal(refusals.Missing, memory.share_memory(ann, it.id))
    assert await world.do(stored.select) == [another]

    assert [tuple(entry.values()) for entry in await world.do(audit.entries, 9, 9)] == [
        (at, action, person.account, route, "a1", {"agent": "helper", "id": it.id})
        for at, action, person, route in [
            (3, "forget", BOB, "cli"),
            (2, "share", ANN_ON_MATRIX, "api"),
            (1, "remember", ANN, "word"),
        ]
    ]


async def test_what_cannot_be_kept(world, monkeypatch):
    for text in (" ", "x" * 501):
        with pytest.raises(refusals.Invalid, match=r"^I keep lines of 1 to 500 characters"):
            line("team", text=text)
    assert [len(line("team", text="x" * length).line) for length in (1, 500)] == [1, 500]
    no_room = "This task has no room yet, so nothing was kept. DM me “remember” and the line."
    assert await refusal(refusals.Invalid, kept(world, "")) == no_room

    monkeypatch.setattr(memory, "MOST_LINES", 1)
    await kept(world, "team")
    assert "I already keep 1 lines" in await refusal(refusals.Invalid, kept(world, "team"))
    assert (await world.do(memory.keep, line(None), "word")).startswith("Kept for every room.")


def test_one_cause_keeps_one_line():
    first, again = (memory.drafted("a call", "slack/helper", None, None, ANN, "Go.") for _ in range(2))
    assert first.id == again.id and len(first.id) == 8


async def test_remember_this_means_ones_own_latest_reason_in_the_whole_family(world):
    home = await world.add(task(), PROPOSAL, decided("reject", ANN, reason="First."), at=2)
    for at, decision in [
        (1, decided("reject", ANN, reason="Earlier.")),
        (3, decided("reject", ANN_ON_MATRIX, reason="Latest.")),
        (4, decided("reject", ANN)),
        (5, decided("withdraw", ANN, reason="Withdrawn.")),
        (6, decided("reject", BOB, reason="Bob's.")),
    ]:
        child = await world.add(task(id=f"b{at}", parent=home.id, home=home.id), PROPOSAL, decision, at=at)
    reasons = [await memory.latest_reason(world.workspace, child, it) for it in (ANN, BOB, cast.DAN)]
    assert reasons == ["Latest.", "Bob's.", ""]
