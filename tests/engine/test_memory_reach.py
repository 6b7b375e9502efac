"""Which tasks and which people a remembered line or a stored key reaches, and from when."""

import pytest

from tests.api.client import as_person
from tests.stand_ins.model import KEY, call, says
from tests.waiting import until


async def prompt_for(team, request):
    found = await until(lambda: [it for it in team.model.requests if request in it.heard], request)
    return found[0].system


@pytest.mark.parametrize("origin", ["api", "schedule"])
async def test_a_dms_lines_reach_the_tasks_that_are_started_for_that_dm_and_no_others(team, origin):
    await team.start()
    team.model.answer = lambda request: says("Fine.")
    await team.dms("ann", "remember We deploy on Tuesdays")
    await team.gets_dm("ann", "its own room only")

    for name in ("ann", "bob"):
        api, job = await as_person(team, name), {"agent": "helper", "prompt": f"Plan {name}'s week"}
        if origin == "api":
            await api.ok("POST", "tasks", **job)
        else:
            made = await api.ok("POST", "triggers", kind="schedule", settings=job | {"cron": "0 0 1 1 *"})
            await api.ok("POST", f"triggers/{made['id']}/runs")

    assert "Tuesdays" in await prompt_for(team, "Plan ann")
    assert "Tuesdays" not in await prompt_for(team, "Plan bob")
    await team.gets_dm("ann", "Fine.")


async def test_a_forgotten_line_is_gone_from_the_next_model_call_of_a_run(team):
    await team.start()
    ann = await as_person(team, "ann")
    await ann.ok("POST", "memory", agent="helper", line="We deploy on Tuesdays")
    await team.says("ann", "@helper look around")
    first = await team.model.asked()

    [line] = await ann.ok("GET", "memory")
    await ann.ok("DELETE", f"memory/{line['id']}")
    first.reply(call("list_files"))

    assert "Tuesdays" in first.system and "Tuesdays" not in (await team.model.asked()).system


async def test_each_model_call_of_a_run_uses_the_key_that_is_stored_then(team):
    await team.start()
    ada = await as_person(team, "ada")
    await ada.ok("PUT", "keys/default", key=f"{KEY}-first")
    await team.says("ann", "@helper look around")

    for method, body in (("PUT", {"key": f"{KEY}-second"}), ("DELETE", {})):
        request = await team.model.asked()
        await ada.ok(method, "keys/default", **body)
        request.reply(call("list_files", path=method))
    await team.model.asked()

    used = [it.headers["authorization"].removeprefix("Bearer ") for it in team.model.requests]
    assert used == [f"{KEY}-first", f"{KEY}-second", KEY]


async def test_only_an_agents_members_see_share_or_delete_its_lines(team):
    await team.start(tables=team.linking("ann", "bob"))
    await team.dms("bob", "remember Bob likes tea")
    await team.gets_dm("bob", "its own room only")
    ann, bob = await as_person(team, "ann"), await as_person(team, "bob")
    await ann.ok("POST", "memory", agent="helper", line="We deploy on Tuesdays")
    his, hers = (line["id"] for line in await bob.ok("GET", "memory"))

    await team.restart(members=["ann"])

    assert await bob.ok("GET", "memory") == []
    assert (await bob.request("DELETE", f"/api/memory/{hers}"))[0] == 404
    assert (await bob.request("POST", f"/api/memory/{his}/share"))[0] == 404
    assert [line["id"] for line in await ann.ok("GET", "memory")] == [hers]
