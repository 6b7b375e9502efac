import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from adapters.errors import Refused
from adapters.mattermost.directory import Directory
from bot.core.refusals import Forbidden, Invalid, Missing, Refusal
from bot.operations.triggers import firing, managing
from bot.surfaces.chat.incoming import Incoming
from tests.stand_ins.model import call
from tests.triggers.automation import ANNS, acting_as, dm_thread, make_due, says_word, start, tasks
from tests.waiting import until

TRIAGE = {"triage": ANNS | {"prompt": "Triage new issues", "cron": "0 9 1 1 *"}}


async def asks_for(team, person, tool, *, in_room=False, **arguments):
    team.model.will(call("use_tool", name=tool, arguments=arguments), "That is settled.")
    return await (team.says(person, "@helper set it up") if in_room else team.dms(person, "set it up"))


async def approves(thread, person, *texts):
    card = await thread.card(*texts)
    await thread.click(person, card, "Approve")
    await thread.sees("That is settled.")
    return card


@pytest.mark.parametrize("platform", ["slack", "matrix", "mattermost"])
async def test_one_made_in_chat_shows_its_next_times_and_runs_in_the_owners_dm(team):
    await team.start()
    await says_word(team, "ann", "settings time zone Europe/Berlin", "Europe/Berlin")
    thread = await asks_for(team, "ann", "schedule", prompt="Triage new issues", when="0 9 * * 1-5")
    await thread.card()
    assert not team.query("SELECT 1 FROM triggers")
    card = await approves(thread, "ann", "Monday through Friday", "Europe/Berlin")
    assert card.text.count(" 09:00") == 1 + 3

    team.model.will("Two are urgent.")
    make_due(team)
    await (await dm_thread(team, "ann", "From schedule")).sees("Two are urgent.")
    assert "Triage new issues" in team.model.requests[-1].heard
    assert "finished" in await says_word(team, "ann", "schedules", "Last task")


async def test_a_bad_line_goes_back_to_the_model_and_draws_no_card(team):
    await team.start()
    thread = await asks_for(team, "ann", "schedule", prompt="Triage", when="61 9 * * *")
    await thread.sees("That is settled.")
    assert '"61 9 * * *" is not a cron line (bad minute)' in team.model.requests[1].results[0]


async def test_a_single_run_comes_on_time_and_never_again(team):
    await start(team)
    team.model.will("Time for the standup.")
    async with acting_as(team, "ann") as ann:
        soon = {"agent": "helper", "prompt": "Remind me", "at": datetime.now(UTC) + timedelta(seconds=3)}
        made = await managing.create_trigger(ann, "schedule", soon)
        await (await dm_thread(team, "ann", "Remind me")).sees("standup")
        after = await managing.read_trigger(ann, made.id)
        with pytest.raises(Invalid, match="has passed"):
            await managing.create_trigger(ann, "schedule", soon)
    assert 0 <= after.last_at - made.next_times[0] < 1000
    assert after.next_times == ()


async def test_runs_missed_while_killed_fire_once(real_team):
    team = real_team
    await start(team, schedules={"digest": ANNS | {"preset": "weekly-digest"}})
    await team.bot.kill()
    make_due(team, seconds_ago=30 * 86_400)
    await team.bot.start()
    await team.model.asked()
    await team.bot.kill()
    await team.bot.start()
    request = await team.model.asked()
    request.reply("A quiet month.")

    await (await dm_thread(team, "ann", "Late: it was due")).sees("A quiet month.")
    assert "digest of the last seven days" in request.heard
    assert [origin for origin, _ in tasks(team)] == ["schedule"]


async def test_of_several_processes_only_one_fires(team):
    await start(team, schedules=TRIAGE)
    await team.bot.stop()
    make_due(team)

    async def fire():
        async with acting_as(team, "ann") as ann, ann.workspace.store.transaction() as tx:
            await firing.if_due(tx, ann.workspace, "triage", "")

    await asyncio.gather(*(fire() for _ in range(4)))
    assert len(tasks(team)) == 1
    assert team.query("SELECT failure FROM triggers") == [("",)]


async def test_a_run_is_skipped_and_reported_while_the_last_one_waits(team):
    await start(team, schedules=TRIAGE)
    team.model.will(call("ops__deploy", service="api"))
    make_due(team, seconds_ago=60)
    thread = await dm_thread(team, "ann", "From schedule")
    await thread.card()
    make_due(team)

    await thread.sees("was skipped", "waiting for approval")
    await says_word(team, "ann", "schedules run triage", "has not ended")
    assert "was skipped" in await says_word(team, "ann", "schedules", "Last failure")
    assert len(tasks(team)) == 1


async def test_a_run_with_nothing_to_report_ends_without_an_answer(team):
    await start(team, schedules=TRIAGE)
    team.model.will("NO_REPLY")
    make_due(team)
    await until(lambda: tasks(team) == [("schedule", "finished")])
    await team.idle()
    assert not any("NO_REPLY" in m.text or m.notified for m in await team.chat.dms("ann") if m.thread)
    assert "failure" not in await says_word(team, "ann", "schedules", "Last task")


@pytest.mark.parametrize("platform", ["slack"])
async def test_the_root_waits_until_someone_is_needed(team):
    await start(team, schedules=TRIAGE)
    make_due(team)
    request = await team.model.asked()
    await until(lambda: team.query("SELECT 1 FROM outbox WHERE kind = 'reply'"))
    assert not await team.chat.dms("ann")

    request.reply(call("ops__deploy", service="api"))

    assert (await (await dm_thread(team, "ann", "From schedule")).card()).notified == {"ann"}
    assert "Waiting on you: 1" in str(await team.chat.home("ann"))
    assert "Nothing waits on you" in str(await team.chat.home("bob"))


@pytest.mark.parametrize("action", ["pause", "run", "delete"])
async def test_a_word_whose_answer_is_not_stored_changes_nothing(team, patch, action):
    await start(team)
    async with acting_as(team, "ann") as ann:
        table = {"agent": "helper", "prompt": "Triage", "cron": "0 9 1 1 *"}
        made = await managing.create_trigger(ann, "schedule", table)
    tell = Incoming.tell

    async def failing(incoming, tx, place, what, *rest, **named):
        if what != "No answer.":
            raise Refusal("No answer.")
        await tell(incoming, tx, place, what, *rest, **named)

    patch(Incoming, "tell", failing)
    await says_word(team, "ann", f"schedules {action} {made.id}", "No answer.")

    assert team.query("SELECT paused, last_task FROM triggers") == [("", None)]


async def test_only_its_owner_or_an_admin_changes_it(team):
    await start(team, schedules=TRIAGE)
    await says_word(team, "bob", "schedules pause triage", "You have no schedule")
    await says_word(team, "ada", "schedules pause triage", "Paused.")
    await says_word(team, "ann", "schedules", "Ada paused it")
    make_due(team)
    await says_word(team, "ann", "schedules resume triage", "Resumed.")
    await says_word(team, "ann", "schedules delete triage", "config file")
    assert not tasks(team)

    team.model.will("Nothing new.")
    await says_word(team, "ann", "schedules run triage", "Started")
    await (await dm_thread(team, "ann", "Run by hand")).sees("Nothing new.")
    assert team.query("SELECT action FROM audit") == [
        ("pause schedule",),
        ("resume schedule",),
        ("run schedule",),
    ]


async def test_operations_keep_people_to_their_own(team):
    await start(team)
    digest = {"agent": "helper", "preset": "issue-risks", "cron": ""}
    async with acting_as(team, "ann") as ann, acting_as(team, "bob") as bob, acting_as(team, "ada") as ada:
        with pytest.raises(Forbidden):
            await managing.create_trigger(bob, "schedule", digest | {"owner": "ann"})
        with pytest.raises(Refusal, match=r"^time_zone: There is no time zone Mars/Base"):
            await managing.create_trigger(ann, "schedule", digest | {"time_zone": "Mars/Base"})
        made = await managing.create_trigger(ada, "schedule", digest | {"owner": "ann"})
        assert [each.title for each in await managing.list_triggers(ann)] == ["Risks in open issues"]
        assert await managing.list_triggers(bob) == []
        with pytest.raises(Missing):
            await managing.delete_trigger(bob, made.id)
        await managing.delete_trigger(ann, made.id)
        assert await managing.list_triggers(ada) == []


async def test_a_room_sees_and_the_model_changes_only_what_posts_there(team):
    await start(team, schedules=TRIAGE)
    made = await asks_for(team, "ann", "schedule", in_room=True, prompt="Say hello", when="0 9 1 1 *")
    await approves(made, "ann", "in this room")
    [(id,)] = team.query("SELECT id FROM triggers WHERE configured = 0")
    await (await asks_for(team, "ann", "schedules", in_room=True)).sees("That is settled.")
    [listing] = team.model.requests[-1].results
    assert "Say hello" in listing and "Triage" not in listing

    await says_word(team, "bob", f"schedules delete {id}", "Only Ann or an admin")
    await approves(await asks_for(team, "ann", "set_schedule", in_room=True, id=id, action="delete"), "ann")
    assert team.query("SELECT id FROM triggers") == [("triage",)]


async def test_the_config_file_decides_what_exists_but_a_pause_lasts(team):
    await start(team, schedules=TRIAGE | {"old": TRIAGE["triage"]})
    await says_word(team, "ann", "schedules pause triage", "Paused.")
    await team.restart({"schedules": {"old": None, "triage": {"cron": "0 7 1 1 *"}}})
    listing = await says_word(team, "ann", "schedules", "At 07:00")
    assert "Ann paused it" in listing and "old" not in listing


async def test_a_deactivated_owners_schedule_pauses(team):
    await start(team, schedules=TRIAGE)
    team.chat.site.update_user(team.chat.ids["ann"], delete_at=1)
    make_due(team)
    await until(lambda: team.query("SELECT 1 FROM triggers WHERE paused <> ''"))
    await says_word(team, "ada", "schedules", "Paused: Ann is no longer a member.")
    await says_word(team, "ada", "schedules resume triage", "no longer a member")
    assert not tasks(team)


async def test_a_post_that_cannot_be_delivered_shows_as_its_failure(team):
    await start(team)
    await team.restart({"schedules": {"triage": TRIAGE["triage"] | {"room": f"mattermost:{team.room}"}}})
    await team.chat.remove(team.room)
    team.model.will("Two are urgent.")
    make_due(team)
    await team.gets_dm("ann", "Two are urgent.")
    assert "could not be posted in its room" in await says_word(team, "ann", "schedules", "Last failure")


async def test_a_post_that_arrives_nowhere_shows_as_its_failure(team, patch):
    async def closed(self, person):
        raise Refused("That DM is closed.")

    await start(team, schedules=TRIAGE)
    patch(Directory, "dm", closed)
    team.model.will("Two are urgent.")
    make_due(team)
    await until(lambda: tasks(team) == [("schedule", "finished")])
    await team.idle()
    assert "could not be posted anywhere" in await says_word(team, "ann", "schedules", "Last failure")


@pytest.mark.parametrize("platform", ["matrix"])
async def test_it_reads_a_named_room_only_if_its_whole_audience_can(team):
    await start(team)
    private = await team.chat.room("ann")
    await team.chat.say("ann", private, "The launch moves to May.")
    reading = ANNS | {"preset": "weekly-digest", "reads": [entry := f"matrix:{private}"]}
    await team.restart({"schedules": {"mine": reading, "ours": reading | {"room": f"matrix:{team.room}"}}})

    for name, expected in (("mine", "moves to May"), ("ours", "can read only: thread, room.")):
        await team.dms("ann", f"schedules run {name}")
        (await team.model.asked()).reply(call("read_thread", where=entry))
        request = await team.model.asked()
        assert expected in request.results[0]
        request.reply("Done.")


async def test_nobody_schedules_into_a_room_that_they_are_not_in(team):
    await team.start()
    private = await team.chat.room("ada")
    thread = await asks_for(team, "bob", "schedule", prompt="Sum it up", when="0 9 * * *", room=private)
    await thread.sees("That is settled.")
    assert "with both Bob and helper in it" in team.model.requests[1].results[0]
