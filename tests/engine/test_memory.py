import re

import pytest

from tests.stand_ins.model import call, says
from tests.team import Thread
from tests.waiting import until


async def prompt_in(team, room, person="ann"):
    team.model.will("Fine.")
    await (await team.says(person, "@helper hi", room=room)).sees("Fine.", "Finished")
    return team.model.requests[-1].system


async def test_a_line_kept_in_a_dm_applies_only_there_until_its_author_shares_it(team):
    await team.start()
    await team.dms("ann", "remember We deploy on Tuesdays")
    await team.gets_dm("ann", "its own room only")
    assert "Tuesdays" in await prompt_in(team, await team.chat.dm("ann"))
    assert "Tuesdays" not in await prompt_in(team, team.room)

    await team.dms("ann", "memory")
    [code] = re.findall(r"[0-9a-f]{8}", (await team.gets_dm("ann", "We deploy on Tuesdays (Ann")).text)
    await (await team.dms("bob", f"forget {code}")).sees("You can see no line")
    await team.dms("ann", f"share {code}")
    await team.gets_dm("ann", "Shared.")
    assert '{"from": "Ann", "text": "We deploy on Tuesdays"}' in await prompt_in(team, team.room, "bob")

    await team.dms("bob", f"forget {code}")
    await team.gets_dm("bob", "Forgotten.")
    assert "Tuesdays" not in await prompt_in(team, team.room)
    assert [action for action, _ in team.audit()] == ["remember", "share", "forget"]


@pytest.mark.parametrize("platform", ["slack"])
async def test_a_line_stays_with_its_agent_and_from_a_private_room_in_that_room(team):
    await team.start(agents=("helper", "scout"))
    private = await team.chat.room("ann", "bob", kind="group")
    await (await team.says("ann", "@helper remember the merger is on", room=private)).sees("its own room")
    await (await team.says("ann", "@helper remember lunch is at noon")).sees("every room")

    assert "merger" in (prompt := await prompt_in(team, private, "bob")) and "lunch" in prompt
    assert "merger" not in await prompt_in(team, team.room)
    team.model.will("Fine.")
    await (await team.says("ann", "@scout hi")).sees("Fine.", agent="scout")
    assert "lunch" not in team.model.requests[-1].system


async def test_a_skill_is_listed_read_on_demand_and_edited_with_no_restart(team):
    await team.start()
    (file := team.bot.folder / "skills" / "notes" / "SKILL.md").parent.mkdir(parents=True)

    for description, body in (("Take notes", "Be terse."), ("Take minutes", "Be thorough.")):
        file.write_text(f"---\ndescription: {description}\n---\n{body}")
        team.model.will(call("read_skill", name="notes"), "Done.")
        await (await team.dms("ann", "write it up")).sees("Done.", "Finished")
        request = team.model.requests[-1]
        assert f"notes: {description}" in request.system and body not in request.system
        assert request.results == [body]


async def test_a_rejections_reason_can_be_kept(team):
    await team.start()
    team.model.will(call("ops__deploy", service="api"), "Understood.")
    thread = await team.says("ann", "@helper ship")
    await team.chat.click(
        "ann", team.room, (await thread.card()).id, "Reject", "never on Fridays", remember=True
    )
    await thread.sees("Understood.")

    assert "never on Fridays" in await prompt_in(team, team.room)


async def test_the_model_keeps_a_line_only_once_a_person_confirms(team):
    await team.start(approvers=["bob"], tables=team.linking("bob"))
    team.model.will(call("remember", line="Staging is eu-2"), "Kept.")
    thread = await team.says("ann", "@helper remember when we moved staging?")
    await thread.click("ann", await thread.card("Staging is eu-2", "from Ann"), "Approve")
    await thread.sees("Kept.")

    assert team.query("SELECT line, author_name FROM memory") == [("Staging is eu-2", "Ann")]


async def test_settings_go_into_that_requesters_prompt_alone(team):
    await team.start()
    await (await team.dms("ann", "settings time zone Berlin")).sees("did you mean Europe/Berlin?")
    await team.dms("ann", "settings time zone Europe/Berlin")
    await team.gets_dm("ann", "Time zone: Europe/Berlin")

    assert "Europe/Berlin" in await prompt_in(team, team.room)
    assert "Europe/Berlin" not in await prompt_in(team, team.room, "bob")

    team.model.will(call("change_setting", name="tags", value="billing"), "Changed.")
    thread = await team.dms("ann", "tag my issues with billing")
    await thread.click("ann", await thread.card("Ann's tags"), "Approve")
    await thread.sees("Changed.", "Finished")
    assert '"tags": "billing"' in await prompt_in(team, team.room)


async def test_search_finds_only_tasks_that_everyone_here_could_open(team):
    await team.start()
    team.model.will("We chose Postgres for billing.", "Billing pays Ann 90k.")
    await (await team.says("bob", "@helper which database?")).sees("Postgres", "Finished")
    await (await team.dms("ann", "what do I earn?")).sees("90k", "Finished")
    search = call("search_tasks", words='billing" (')

    team.model.will(search, "Here.", search, "In private.")
    await (await team.says("ann", "@helper what about billing?")).sees("Here.")
    await (await team.dms("ann", "what about it?")).sees("In private.")
    [public], [private] = team.model.requests[3].results, team.model.requests[5].results
    assert "Postgres" in public and "90k" not in public
    assert "Postgres" in private and "90k" in private


async def test_a_branch_has_the_record_and_files_but_no_approval(team):
    await team.start()
    team.model.will(
        call("write_file", path="plan.txt", content="step one"), call("ops__deploy", service="api")
    )
    thread = await team.says("ann", "@helper ship the api")
    await thread.card()
    await thread.reply("bob", "branch")

    async def root():
        return next((m for m in await team.chat.messages(team.room) if "A branch of" in m.text), None)

    branch = Thread(team.chat, team.room, (await until(root)).id)
    await branch.reply("bob", "approve")
    await branch.sees("Nothing here waits")
    team.model.will(call("read_file", path="plan.txt"), "Read it.")
    await branch.reply("bob", "read the plan instead")
    await branch.sees("Read it.")

    assert all(text in team.model.requests[-1].heard for text in ("ship the api", "Not run", "step one"))
    assert await thread.card() and team.ops.ledger == []
    assert team.query("SELECT requester_name FROM tasks WHERE origin = 'branch'") == [("Bob",)]


async def test_help_says_what_to_say(team):
    await team.start()
    await team.dms("ann", "Help!")

    assert "Helps the team" in (await team.gets_dm("ann", "thread becomes a task")).text


async def test_unlisted_tools_are_found_by_keywords(team):
    await team.start()
    team.model.will(says(call("find_tools", query="graph of subtasks")), "Found.")
    await (await team.says("ann", "@helper plan")).sees("Found.")

    assert "plan" not in team.model.requests[0].tools
    assert team.model.requests[1].results[0].startswith('{"name":"plan"')
