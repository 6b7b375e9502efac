import asyncio
import io

import pytest

from tests.api.client import as_person
from tests.stand_ins.model import call
from tests.waiting import until


async def test_a_task_from_the_api_lands_in_the_dm_and_is_decided_there_or_here(team):
    await team.start()
    ann = await as_person(team, "ann")
    team.model.will(call("ops__deploy", service="api"), "It is live.")
    task = await ann.ok("POST", "tasks", agent="helper", prompt="ship the api")
    await team.gets_dm("ann", "From the API: ship the api")
    await ann.newest("approval")
    (card,) = (await ann.ok("GET", f"tasks/{task['id'][:6]}"))["cards"]

    path = f"/api/tasks/{task['id']}/cards/"
    assert (await ann.request("POST", f"{path}{card['number'] + 1}", {"verdict": "approve"}))[0] == 409
    assert await ann.request("POST", f"{path}{card['number']}", {"verdict": "approve"}) == (
        200,
        {"message": "Approved by Ann."},
    )
    assert (await ann.request("POST", f"{path}{card['number']}", {"verdict": "approve"}))[0] == 409
    await team.gets_dm("ann", "It is live.")
    assert team.ops.ledger == ["deploy api"] and ("approve", "api") in team.audit()
    assert task["origin"] == "api"


async def test_a_retry_with_a_key_takes_effect_once(team):
    await team.start()
    ann, bob = await as_person(team, "ann"), await as_person(team, "bob")
    team.model.will(*["Done."] * 4)
    request = {"agent": "helper", "prompt": "hello", "key": "1"}
    first, again = await asyncio.gather(*(ann.ok("POST", "tasks", **request) for _ in range(2)))
    assert first["id"] == again["id"]
    assert (await bob.ok("POST", "tasks", **request))["id"] != first["id"]
    assert (await ann.ok("POST", "tasks", **request | {"prompt": "goodbye"}))["id"] != first["id"]

    for _ in range(2):
        await ann.ok("POST", f"tasks/{first['id']}/replies", text="and more", key="1")
    steps = await ann.ok("GET", f"tasks/{first['id']}/steps")
    assert [step["text"] for step in steps if step["kind"] == "said"] == ["hello", "and more"]


async def test_a_room_member_reads_and_an_admin_there_decides(team):
    await team.start()
    team.model.will(call("ops__deploy", service="api"), "It is live.")
    thread = await team.says("ann", "@helper ship the api")
    await thread.card()
    bob, ada = await as_person(team, "bob"), await as_person(team, "ada")
    (card,) = (await bob.ok("GET", f"tasks/{await bob.newest('approval')}"))["cards"]

    path = f"/api/tasks/{card['task']}/cards/{card['number']}"
    status, answer = await bob.request("POST", path, {"verdict": "approve"})
    assert status == 409 and "This waits for Ann" in answer["error"]
    assert (await ada.request("POST", path, {"verdict": "approve"}))[0] == 200
    await thread.sees("It is live.")


async def test_an_approver_decides_on_a_task_that_they_cannot_open(team):
    await team.start(approvers=["bob"], tables=team.linking("bob"))
    team.model.will(call("ops__deploy", service="api"), "It is live.")
    thread, bob = await team.dms("ann", "ship the api"), await as_person(team, "bob")
    (card,) = await until(lambda: bob.ok("GET", "waiting"))

    assert (await bob.request("GET", f"/api/tasks/{card['task']}"))[0] == 403
    await bob.ok("POST", f"tasks/{card['task']}/cards/{card['number']}", verdict="approve")
    await thread.sees("It is live.")


async def test_pages_hold_each_task_once_and_search_finds_answers(team):
    await team.start()
    ann, bob = await as_person(team, "ann"), await as_person(team, "bob")
    team.model.will(*["A walrus."] * 6)
    made = [await who.ok("POST", "tasks", agent="helper", prompt="guess") for who in (ann, bob) * 3]
    await team.idle()
    team.query("UPDATE tasks SET created_at = 5")

    first = await ann.ok("GET", "tasks?limit=2&words=walrus")
    rest = await ann.ok("GET", f"tasks?limit=2&cursor={first['next']}")
    assert sorted(it["id"] for it in first["tasks"] + rest["tasks"]) == sorted(it["id"] for it in made[::2])
    assert rest["next"] is None and not (await ann.ok("GET", "tasks?words=otter"))["tasks"]


async def test_pages_of_the_audit_log_hold_each_entry_once_though_some_share_a_moment(team):
    await team.start()
    ada = await as_person(team, "ada")
    for word in ("one", "two", "three"):
        await ada.ok("POST", "memory", agent="helper", line=word)
    team.query("UPDATE audit SET at = 5")
    await ada.ok("PUT", "keys/default", key="sk-the-workspace-key")
    await ada.ok("DELETE", "keys/default")

    entries = await ada.ok("GET", "audit?limit=1")
    while page := await ada.ok("GET", f"audit?limit=2&before={entries[-1]['at']}"):
        entries += page

    assert sorted(entry["action"] for entry in entries) == [*["remember"] * 3, "remove key", "set key"]


async def test_a_deleted_message_is_in_neither_the_thread_nor_the_steps(team):
    await team.start()
    ann = await as_person(team, "ann")
    team.model.will("Hello.", "Noted.")
    thread = await team.dms("ann", "hi")
    await thread.sees("Hello.")
    message = await thread.reply("ann", "my pin is zebra")
    await thread.sees("Noted.")
    task = await ann.newest("finished")
    assert "zebra" in str(await ann.ok("GET", f"tasks/{task}"))

    await team.chat.delete("ann", thread.room, message)
    await until(lambda: team.query("""SELECT 1 FROM steps WHERE body LIKE '%"erased"%'"""))
    assert "zebra" not in str([await ann.ok("GET", f"tasks/{task}{part}") for part in ("", "/steps")])


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "told"),
    [
        ("POST", "tasks", b"{", 400, "not JSON"),
        ("POST", "tasks", b"[" * 100_000, 400, "not JSON"),
        ("POST", "tasks", b"[]", 400, "JSON object"),
        ("POST", "tasks", b'{"agent": "helper"}', 400, "prompt: Field required"),
        ("POST", "tasks", b'{"agent": "helper", "prompt": "x", "promt": 1}', 400, "promt"),
        ("POST", "tasks", b'{"agent": "helpr", "prompt": "x"}', 400, "did you mean helper"),
        (
            "POST",
            "tasks",
            b'{"agent": "helper", "prompt": "x", "requester": "ada"}',
            403,
            "Only the operator",
        ),
        ("POST", "tasks", b" " * 5_000_000, 413, "at most"),
        ("GET", "tasks?state=done", b"", 400, "state: Input should be"),
        ("GET", "tasks?cursor=x", b"", 400, "cursor"),
        ("GET", "tasks/abc", b"", 404, "no task abc"),
        ("GET", "nothing", b"", 404, "openapi.json"),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_bad_input_is_told_its_cause(team, method, path, body, status, told):
    await team.start()
    got, answer = await (await as_person(team, "ann")).request(method, f"/api/{path}", data=io.BytesIO(body))
    assert got == status and told in answer["error"]
    assert not team.query("SELECT 1 FROM tasks")
