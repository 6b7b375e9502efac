from tests.api.client import as_person
from tests.stand_ins.model import says


async def test_other_peoples_sagas_take_no_place_on_a_page_of_mine(team):
    await team.start()
    team.model.answer = lambda request: says("Done.")
    ann, bob = await as_person(team, "ann"), await as_person(team, "bob")

    async def task(api, prompt):
        return (await api.ok("POST", "tasks", agent="helper", prompt=prompt))["id"]

    for api, title in ((ann, "older"), (ann, "newer"), (bob, "his"), (bob, "his too")):
        await api.ok("POST", f"sagas/{await task(api, title)}/tasks", task=await task(api, "more"))
    assert [saga["name"] for saga in await ann.ok("GET", "sagas?limit=2")] == ["newer", "older"]

    await ann.ok("PUT", f"sagas/{await task(ann, 'alone')}/name", name="Named")
    assert [saga["name"] for saga in await ann.ok("GET", "sagas?limit=2")] == ["Named", "newer"]
    assert [saga["name"] for saga in await ann.ok("GET", "sagas?limit=2&offset=2")] == ["older"]
