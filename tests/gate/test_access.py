"""Which tasks a person can open, and which wait for them."""

import pytest

from adapters.errors import Unavailable
from tests.gate import cast
from tests.gate.cast import ANN, BOB, DAN, DOUBT, FOR_TWO, PERSONAL, PROPOSAL, decided, names, task
from tests.gate.world import refusals


async def readers(world, task):
    return names([person for person in cast.EVERYONE if await world.access(person).can_open(task)])


async def test_a_task_opens_to_its_requester_and_the_members_of_its_room(world):
    home = await world.add(task(room="others"))
    assert await readers(world, home) == "Ann Bob Dan operator"
    assert (
        await readers(world, task(room="", id="b2", parent=home.id, home=home.id)) == "Ann Bob Dan operator"
    )
    assert await readers(world, task(room="team", by=cast.ANN_ON_MATRIX)) == "Ann Bob operator"
    assert await readers(world, task(room="")) == "Ann operator"


async def test_a_room_that_cannot_be_looked_up_lets_nobody_in(world):
    assert await readers(world, task(room="deleted")) == "Ann operator"
    assert await readers(world, task("gone")) == "Ann operator"
    world.slack.trouble = Unavailable("Slack is down.")
    assert await readers(world, task()) == "Ann operator"


async def test_one_request_asks_about_a_room_once_and_the_next_asks_again(world):
    ann = world.access(ANN)
    rooms = [("slack/helper", "team"), ("matrix/helper", "team"), ("slack/helper", "others")] * 2
    assert [await ann.is_in(*room) for room in rooms] == [True, False, False] * 2
    assert world.slack.asked == ["team", "others"]
    world.slack.rooms["team"] = ()
    assert not await world.access(ANN).is_in("slack/helper", "team")


async def test_anyone_else_learns_only_that_a_task_exists(world):
    await world.add(task(id="a1")), await world.add(task(id="a2"))
    assert (await world.access(BOB).task("a2")).id == "a2"
    closed = "This task exists, but only its requester and the members of its room can open it."
    for person, id, kind, words in [
        (DAN, "a1", refusals.Forbidden, closed),
        (ANN, "a", refusals.Missing, "Several tasks start with a. Give more of the id."),
        (ANN, "b", refusals.Missing, "There is no task b."),
    ]:
        with pytest.raises(kind) as refusal:
            await world.access(person).task(id)
        assert str(refusal.value) == words


WAITING = [
    # agent, room, the record so far, for whom it waits
    ("helper", "team", [PROPOSAL], "Ann Ada operator"),
    ("helper", "pair", [PROPOSAL], "Ann operator"),
    ("helper", "team", [DOUBT], "Ann Ada operator"),
    ("helper", "team", [PROPOSAL, decided("approve", ANN)], ""),
    ("helper", "team", [cast.QUESTION], "Ann operator"),
    ("helper", "team", [cast.TEAM_QUESTION], "Ann Bob Ada operator"),
    ("helper", "visited", [cast.TEAM_QUESTION], "Ann operator"),
    ("strict", "pair", [cast.TEAM_QUESTION], "Ann Bob operator"),
    ("strict", "team", [PROPOSAL], "Bob Cy Ada operator"),
    ("strict", "pair", [PROPOSAL], "Bob Cy operator"),
    ("strict", "team", [PERSONAL], "Ann Ada operator"),
    ("strict", "team", [DOUBT], "Ann Ada operator"),
    ("strict", "team", [FOR_TWO, decided("approve", cast.BOB_ON_MATRIX, final=False)], "Cy Ada operator"),
    ("paired", "team", [FOR_TWO, decided("approve", ANN, final=False)], "Ada operator"),
    ("gone", "team", [PROPOSAL], ""),
]


async def waits_for(world):
    """From the id of each task that waits to the people who are told so."""
    told = {}
    for person in cast.EVERYONE:
        for each in await world.access(person).waiting():
            told.setdefault(each.id, []).append(person)
    return {id: names(people) for id, people in told.items()}


async def test_waiting_on_you_holds_only_what_you_can_answer(world):
    for number, (agent, room, steps, _) in enumerate(WAITING):
        await world.add(task(agent, room, id=str(number)), *steps)
    assert await waits_for(world) == {str(number): row[-1] for number, row in enumerate(WAITING) if row[-1]}


async def test_a_subtask_that_inherits_two_approvals_no_longer_waits_for_the_first_approver(world):
    home = await world.add(task("paired"))
    first = decided("approve", ANN, final=False)
    await world.add(task("helper", id="b2", parent=home.id, home=home.id), FOR_TWO, first)
    assert await waits_for(world) == {"b2": "Ada operator"}


async def test_a_subtasks_card_waits_for_the_approvers_above_it(world):
    home = await world.add(task("strict", "dm"))
    await world.add(task("helper", "dm", id="b2", parent=home.id, home=home.id), cast.under("strict"))
    assert await waits_for(world) == {"b2": "Bob Cy operator"}


async def test_a_card_that_is_decided_while_the_list_is_made_is_left_out(world):
    await world.add(task("strict"), PROPOSAL, decided("approve", BOB))
    await world.do(lambda tx: tx.run("UPDATE tasks SET state = 'approval'"))
    assert await waits_for(world) == {}
