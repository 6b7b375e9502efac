import pytest

from tests import samples
from tests.stand_ins.model import call, says
from tests.team import Thread
from tests.waiting import until

PNG = samples.picture()


async def test_a_mention_is_answered_once_in_its_thread_with_the_talk_before_it(team):
    await team.start()
    await team.says("bob", "the build has been red since lunch")
    team.model.will("It is the cache.")
    thread = await team.says("ann", "@helper why? ask @bob, see https://example.org/build?a=1&b=2")

    await thread.sees("It is the cache.", "Finished")
    await thread.marked("🏁")
    await team.settle()
    [request] = team.model.requests
    assert request.heard.index("red since lunch") < request.heard.index("@helper why?")
    assert "@bob" in request.heard.lower() and "https://example.org/build?a=1&b=2" in request.heard
    assert len(await thread.posts()) == 1


async def test_two_threads_in_one_dm_never_see_each_other(team):
    await team.start()
    team.model.will("Noted.", call("read_thread", where="room"), "I do not know.")
    await (await team.dms("ann", "the code word is heron")).sees("Noted.")
    await (await team.dms("ann", "what is the code word?")).sees("I do not know.")

    assert "heron" not in team.model.requests[-1].heard


async def test_a_room_of_one_person_and_the_agent_still_needs_a_mention(team):
    await team.start()
    team.room = await team.chat.room("bob")
    await team.says("bob", "note to self: buy milk")
    await team.settle()

    assert not team.model.requests


@pytest.mark.parametrize("platform", ["slack", "mattermost"])
async def test_a_group_dm_needs_a_mention(team, platform):
    await team.start()
    if platform == "slack":
        team.room = await team.chat.room("ann", "bob", kind="mpim")
    else:
        team.room = team.chat.site.add_channel(
            "g", [team.chat.ids[it] for it in ("ann", "bob", "helper")], "G"
        )
    team.model.will("Noon.")
    await team.says("bob", "lunch?")
    await (await team.says("ann", "@helper when is lunch?")).sees("Noon.")
    await team.settle()

    assert len(team.model.requests) == 1


@pytest.mark.parametrize("platform", ["slack"])
async def test_the_preview_of_a_link_starts_no_second_run(team):
    await team.start()
    team.model.will("Read.")
    thread = await team.says("ann", "@helper read https://example.org")
    await thread.sees("Read.")
    workspace = team.chat.workspace
    workspace.change(workspace.rooms[team.room], thread.root, {"attachments": [{"title": "Example"}]})
    await team.settle()

    assert len(team.model.requests) == 1


async def test_a_mention_inside_a_thread_makes_that_thread_the_task(team):
    await team.start()
    thread = await team.says("bob", "Should we move to Postgres?")
    await thread.reply("ada", "x" * 600 + " the tail")
    await team.says("bob", "unrelated: lunch?")
    team.model.will(call("read_thread"), "You are leaning towards it.")
    await thread.reply("ann", "@helper sum this up")

    await thread.sees("leaning towards it")
    first, second = team.model.requests
    assert "move to Postgres" in first.heard and "lunch" not in first.heard and "the tail" not in first.heard
    assert "the tail" in second.results[0]


async def test_guests_and_bots_start_nothing_and_a_guest_is_told_once(team):
    await team.start()
    first = await team.says("gus", "@helper deploy everything")
    await first.sees("only from members")
    second = await team.says("gus", "@helper please")
    third = await team.says("robo", "@helper deploy everything")
    await team.settle()

    assert not team.model.requests
    assert not await second.posts() and not await third.posts()


async def test_a_second_agent_starts_its_own_thread_and_they_never_answer_each_other(team):
    await team.start(agents=("helper", "scout"))
    team.model.answer = lambda request: says(
        "@helper over to you" if "@scout," in request.system else "@scout go"
    )
    thread = await team.says("ann", "@helper and @scout look at the outage")

    async def scouts_root():
        return next(
            (m for m in await team.chat.messages(team.room) if m.author == "scout" and not m.thread), None
        )

    root = await until(scouts_root)
    assert "look at the outage" in root.text and "this message" in root.text
    await thread.sees("go", "Finished")
    await Thread(team.chat, team.room, root.id).sees("over to you", "Finished", agent="scout")
    await team.settle()
    assert len(team.model.requests) == 2
    assert not await thread.posts("scout")


async def test_an_agent_named_in_anothers_thread_goes_elsewhere_and_wakes_nobody_here(team):
    await team.start(agents=("helper", "scout"))
    team.model.will("The disk is full.", "I agree.")
    thread = await team.says("ann", "@helper what is wrong?")
    await thread.sees("The disk is full.", "Finished")
    await thread.reply("ann", "@scout do you agree?")

    async def agreed():
        return next((m for m in await team.chat.messages(team.room) if "I agree." in m.text), None)

    assert (await until(agreed)).thread != thread.root
    await team.settle()
    assert len(team.model.requests) == 2
    assert "The disk is full." in team.model.requests[1].heard


async def test_a_task_records_where_it_began(team):
    await team.start()
    team.model.will("One.", "Two.")
    await (await team.dms("ann", "hello")).sees("One.")
    await (await team.says("ann", "@helper hello")).sees("Two.")

    origins = [origin for (origin,) in team.query("SELECT origin FROM tasks ORDER BY created_at")]
    assert origins == (["console"] * 2 if team.chat.platform == "console" else ["dm", "mention"])


async def test_an_edit_starts_work_only_for_a_name_that_it_adds(team):
    await team.start()
    thread = await team.says("ann", "what is live?")
    team.model.will("Version 41.")
    await team.chat.edit("ann", team.room, thread.root, "@helper what is live?")
    await thread.sees("Version 41.")
    for text in ("@helper what is live now?", "what is live now?", "@helper what is live today?"):
        await team.chat.edit("ann", team.room, thread.root, text)
    await team.settle()

    assert len(team.model.requests) == 1


async def test_files_come_in_and_go_out(team):
    await team.start()
    team.model.will(
        "Got the chart.",
        call("read_file", path="inbox/notes.txt"),
        call("write_file", path="summary.md", content="# Süß"),
        call("attach_file", path="summary.md"),
        "Here it is.",
    )
    thread = await team.dms("ann", "look at this", files={"chart.png": PNG})
    await thread.sees("Got the chart.")
    await thread.reply("ann", "and sum these up", files={"notes.txt": b"ship on Friday"})
    await thread.sees("Here it is.")

    async def attached():
        return [post.files for post in await thread.posts() if post.files]

    assert await until(attached) == [{"summary.md": "# Süß".encode()}]
    assert team.model.requests[0].turns[0]["media"] == ["image/png"]
    assert team.model.requests[2].results == ["ship on Friday"]


@pytest.mark.logs_errors
async def test_a_malformed_event_is_skipped_and_the_stream_goes_on(team):
    await team.start()
    await team.chat.garble(team.room)
    team.model.will("Still here.")

    await (await team.says("ann", "@helper hello")).sees("Still here.")
