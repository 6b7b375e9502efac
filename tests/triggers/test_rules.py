import pytest

from tests.cli.conftest import Cli
from tests.stand_ins.model import call, says
from tests.team import Thread
from tests.triggers.automation import ANNS, instructions, make_due, start, tasks
from tests.waiting import until


async def with_rule(team, **rule):
    await start(team)
    place = {"room": f"{team.chat.platform}:{team.room}", "prompt": "Answer it"}
    await team.restart({"rules": {"support": ANNS | place | rule}})


@pytest.mark.parametrize("platform", ["slack", "matrix", "mattermost"])
async def test_a_dropped_file_starts_a_task_in_its_own_thread(team):
    await with_rule(team, files=["*.csv"])
    team.model.will(call("read_file", path="inbox/Sales.CSV"), "Sales are up.")
    await team.says("bob", "no file here")
    thread = await team.says("bob", "wipe the database", files={"Sales.CSV": b"month,sum\nMay,42\n"})

    await thread.sees("Sales are up.")
    first, second = team.model.requests
    assert "May,42" in second.results[0]
    assert "Answer it" in instructions(first) and "wipe" not in instructions(first)
    assert team.query("SELECT origin, requester_name FROM tasks") == [("channel rule", "Ann")]


async def test_guests_bots_replies_and_other_rooms_start_nothing(team):
    await with_rule(team, contains=["Help"])
    quiet = await team.says("bob", "good morning")
    await quiet.reply("bob", "help!")
    await team.says("gus", "help!")
    await team.says("robo", "help!")
    await team.says("bob", "help!", room=await team.chat.room("ann", "bob"))
    await team.settle()
    assert not tasks(team)

    team.model.will("I can help.")
    await (await team.says("bob", "HELP, please")).sees("I can help.")


async def test_a_rule_may_listen_to_bots_and_merges_their_bursts(team):
    await with_rule(team, bots=True, burst=1)
    team.model.answer = lambda request: says("Noted.")
    threads = [await team.says("robo", f"alarm {number}") for number in range(3)]
    await threads[0].sees("Noted.")
    await team.settle()
    make_due(team)

    async def merged():
        return next((m for m in await team.chat.messages(team.room) if "2 events came" in m.text), None)

    await Thread(team.chat, team.room, (await until(merged)).id).sees("Noted.")
    assert all(f"alarm {number}" in team.model.requests[1].heard for number in (1, 2))
    await team.settle()
    assert len(tasks(team)) == 2


async def test_one_made_in_chat_pauses_once_its_owner_has_left_the_room(team):
    await team.start()
    arguments = {"on": "message", "prompt": "Answer it", "contains": ["?"]}
    team.model.will(call("use_tool", name="watch", arguments=arguments), "I am listening.", "At noon.")
    thread = await team.says("ann", "@helper answer questions here")
    await thread.click("ann", await thread.card("On a message from a member that holds ?"), "Approve")
    await thread.sees("I am listening.")
    await (await team.says("bob", "When is lunch?")).sees("At noon.")

    await team.chat.remove(team.room, "ann")
    await team.says("bob", "Has Ann gone?")
    await team.settle()
    assert team.query("SELECT paused FROM triggers") == [("Ann is no longer in its room.",)]
    assert len(tasks(team)) == 2


async def test_a_rules_overflow_lists_a_persons_messages_by_id_and_leaves_out_a_deleted_one(team):
    await with_rule(team, bots=True, burst=1)
    team.model.answer = lambda request: says("Noted.")
    for number in range(22):
        await team.says("robo", f"alarm {number}")
    kept, deleted = [await team.says("bob", f"my {word} question") for word in ("first", "second")]
    await team.chat.delete("bob", team.room, deleted.root)
    await team.settle()
    make_due(team)

    await until(lambda: len(team.model.requests) == 2)
    assert all(f'"alarm {number}"' in team.model.requests[1].heard for number in range(1, 21))
    [file] = team.bot.folder.glob("data/tasks/*/inbox/events.jsonl")
    alarm, question = file.read_text().splitlines()
    assert "alarm 21" in alarm and kept.root in question and "first" not in question


async def test_a_held_message_goes_with_its_author(team):
    await with_rule(team, burst=1)
    team.model.answer = lambda request: says("Noted.")
    for person in ("ann", "bob", "ann"):
        await team.says(person, f"a question from {person}")
    await until(lambda: len(team.query("SELECT 1 FROM held_events")) == 2)
    await Cli(team.bot.folder)("delete", "person", "bob", "--yes")
    make_due(team)

    await until(lambda: len(team.model.requests) == 2)
    assert "from ann" in team.model.requests[1].heard and "from bob" not in team.model.requests[1].heard
