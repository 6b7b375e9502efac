"""A task's content goes only where every reader could open the task."""

from dataclasses import replace

import pytest

from adapters.errors import Unavailable
from skills.tool import ToolError
from storage import notes
from storage.parts import Copy
from tests.gate.cast import ANN, ANN_ON_MATRIX, DAN, GUS, task
from tests.gate.world import TaskRoom, all_could_open, readable_rooms

# Anyone can join town, square and Matrix's hall. Some outsiders can join space. The rest are private.
SHOWN = [
    # the room of Ann's task, the rooms where it may be shown
    ("team", "slack:team slack:pair slack:dm matrix:den matrix:team"),
    ("pair", "slack:pair slack:dm matrix:den matrix:team"),
    ("others", "slack:pair slack:others slack:dm matrix:den matrix:team"),
    ("dm", "slack:dm"),
    ("", "slack:dm"),
    ("town", "slack:pair slack:town slack:square slack:space slack:dm matrix:den matrix:team"),
    ("square", "slack:square slack:space slack:dm"),
    ("space", "slack:space slack:dm"),
    ("deleted", ""),
]


def every_room(world):
    return [(on, room) for on in ("slack", "matrix") for room in getattr(world, on).rooms]


async def shown_in(world, task):
    return " ".join(
        [
            f"{on}:{room}"
            for on, room in every_room(world)
            if await all_could_open(world.workspace, task, f"{on}/helper", room)
        ]
    )


async def test_where_a_task_may_be_shown(world):
    assert [(room, await shown_in(world, task(room=room))) for room, _ in SHOWN] == SHOWN


async def test_in_doubt_a_task_is_shown_in_its_own_room_alone(world):
    assert await shown_in(world, task("gone")) == "slack:team"
    world.slack.trouble = Unavailable("Slack is down.")
    assert await shown_in(world, task()) == "slack:team"


async def test_a_task_learns_of_another_only_if_all_its_readers_could_open_that(world):
    others = [
        task(room="team"),
        task(room="dm"),
        task(room="others"),
        task(room="others", by=DAN),
        task(room="team", by=ANN_ON_MATRIX),
        task(room="hall", by=ANN_ON_MATRIX),
    ]
    for room, expected in [
        ("pair", [True, False, True, False, True, False]),
        ("", [True, True, True, False, True, True]),
    ]:
        here = TaskRoom(world.workspace, task(room=room))
        assert [await here.could_open(other) for other in others] == expected


async def test_a_notify_room_with_other_readers_gets_only_a_pointer(world):
    copies = await TaskRoom(world.workspace, task()).copies("helper")
    assert copies == (Copy("slack/helper", "wide", False), Copy("matrix/helper", "den", True))


async def scheduled(world, rooms, task):
    """A task from a schedule that names these rooms under `reads`."""
    await world.do(notes.write, f"reads {task.id}", {f"{on}:#{room}:x": room for on, room in rooms})
    return task


async def readable(world, task):
    await scheduled(world, [*every_room(world), ("slack", ""), ("slack", "deleted")], task)
    found = await readable_rooms(world.workspace, task)
    return {f"{entry.partition(':')[0]}:{room}" for entry, room in found.items()}


READABLE = [
    # a schedule's task, the rooms that it may read
    (task(room="team"), "slack:team slack:wide slack:town slack:square"),
    (task(room="pair"), "slack:team slack:pair slack:wide slack:town slack:square matrix:den matrix:hall"),
    (task(room="others"), "slack:wide slack:town slack:square"),
    (task(room="visited"), "slack:visited"),
    (task(room="square"), "slack:town slack:square"),
    (task(room="space"), "slack:town slack:square"),
    (task(room="", direct=True, by=DAN), "slack:wide slack:others slack:town slack:square"),
    (task(room="", direct=True, by=GUS), "slack:visited"),
    (task(room="", direct=True, by=replace(DAN, id="ULEFT")), ""),
    (task("strict", "pair"), "slack:team slack:pair slack:wide slack:town slack:square"),
    (task("gone"), ""),
    (task("strict", "den", by=ANN_ON_MATRIX), ""),
    (task(room="deleted"), ""),
]


async def test_a_schedule_reads_only_the_rooms_that_all_who_see_its_answer_could_read(world):
    for each, rooms in READABLE:
        assert await readable(world, each) == set(rooms.split()), each
    world.slack.trouble = Unavailable("Slack is down.")
    assert await readable(world, task()) == set()


async def test_a_task_reads_its_thread_its_room_and_what_its_schedule_names(world):
    pair = await scheduled(
        world, [("matrix", "den"), ("slack", "dm")], replace(task(room="pair"), thread="t")
    )
    here = TaskRoom(world.workspace, pair)
    assert await here.history("thread", "m9", 5) == [("pair", "t", "m9", 5)]
    assert await here.history("room", None, 5) == [("pair", None, None, 5)]
    assert await here.history("matrix:#den:x", None, 5) == [("den", None, None, 5)]
    assert await TaskRoom(world.workspace, task()).history("thread", None, 5) == []
    assert await TaskRoom(world.workspace, task()).history("room", None, 5) == [("team", None, None, 5)]
    dm = replace(pair, room="dm", direct=True)
    assert await TaskRoom(world.workspace, dm).history("thread", None, 5) == [("dm", "t", None, 5)]

    for reader, where, words in [
        (pair, "slack:#dm:x", "This task can read only: thread, room, matrix:#den:x."),
        (dm, "room", "The rest of this DM belongs to other tasks. Only this thread can be read."),
        (task(room="deleted"), "room", "There is no room deleted."),
    ]:
        with pytest.raises(ToolError) as error:
            await TaskRoom(world.workspace, reader).history(where, None, 5)
        assert str(error.value) == words


async def test_a_task_finds_only_people_and_only_in_its_room(world):
    here = TaskRoom(world.workspace, task(room="visited"))
    assert [await here.people(name) for name in ("Ann", "Gus", "Robo", "Bob")] == [[ANN], [GUS], [], []]
    with pytest.raises(ToolError, match="no room deleted"):
        await TaskRoom(world.workspace, task(room="deleted")).people("Ann")


async def test_a_task_links_to_its_thread_or_else_to_the_console(world):
    public = replace(world.workspace, paths=replace(world.workspace.paths, public_url="https://bot.x.org"))
    assert await TaskRoom(public, replace(task(), thread="t")).link() == "team/t"
    assert await TaskRoom(public, task()).link() == "https://bot.x.org/tasks/a1"


async def test_a_notify_room_that_was_never_found_gets_nothing(world):
    del world.workspace.roles.rooms["slack:#wide"]
    copies = await TaskRoom(world.workspace, task()).copies("helper")
    assert copies == (Copy("matrix/helper", "den", True),)
