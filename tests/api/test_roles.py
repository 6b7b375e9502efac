"""Every route, with every role. Ann's task and her things are in her DM, which nobody else is in."""

import jsonschema

from bot.surfaces.api.catalogue import OPERATIONS
from tests.api.client import AGENT_TOKEN, Api, as_person, claimed
from tests.stand_ins.model import call

ROLES = ("nobody", "guest", "other", "admin", "requester", "agent token", "task token")


def people(other, admin, requester):
    return 401, 403, other, admin, requester, 401, 401


MEMBERS, HERS, ADMINS = people(200, 200, 200), people(403, 403, 200), people(403, 200, 403)
HIDDEN, OWNERS = people(404, 404, 200), people(404, 200, 200)
AGENT, TASK = (401, 401, 401, 401, 401, 200, 401), (401, 401, 401, 401, 401, 401, 200)
SCHEDULE = {"agent": "helper", "prompt": "Say hello", "cron": "0 0 1 1 *"}

# In the order in which they are tried. `{second}` is another task of Ann's.
ROWS = {
    "list_tasks": (MEMBERS, None),
    "list_waiting": (MEMBERS, None),
    "read_task": (HERS, None),
    "read_steps": (HERS, None),
    "read_attachment": (people(403, 403, 404), None),
    "reply_to_task": (HERS, {"text": "approve"}),
    "branch_task": (HERS, {}),
    "decide": (HERS, {"verdict": "withdraw"}),
    "revoke_allowances": (people(403, 403, 409), {}),
    "stop_task": (HERS, {}),
    "create_task": (MEMBERS, {"agent": "scout", "prompt": "hello"}),
    "list_sagas": (MEMBERS, None),
    "read_saga": (HIDDEN, None),
    "rename_saga": (HIDDEN, {"name": "Launch"}),
    "merge_sagas": (HIDDEN, {"into": "{second}"}),
    "attach_task": (HERS, {"task": "{second}"}),
    "list_triggers": (MEMBERS, None),
    "create_trigger": (MEMBERS, {"kind": "schedule", "settings": SCHEDULE}),
    "read_trigger": (OWNERS, None),
    "read_trigger_secret": (people(404, 400, 400), None),
    "pause_trigger": (OWNERS, {"paused": True}),
    "run_trigger": (people(404, 200, 409), {}),
    "delete_trigger": (people(404, 200, 404), None),
    "list_agents": (MEMBERS, None),
    "pause_agent": (ADMINS, {"paused": False}),
    "list_memory": (MEMBERS, None),
    "remember": (MEMBERS, {"agent": "helper", "line": "Be brief"}),
    "share_memory": (HIDDEN, {}),
    "forget": (people(200, 404, 404), None),  # It is shared by now, so the first member to ask deletes it.
    "list_tokens": (MEMBERS, None),
    "revoke_token": (people(404, 200, 404), None),
    "set_key": (ADMINS, {"key": "sk-the-workspace-key"}),
    "list_keys": (ADMINS, None),
    "remove_key": (ADMINS, None),
    "read_audit": (ADMINS, None),
    "claim": (AGENT, {"wait": 0}),
    "step": (TASK, {"id": "a", "seen": 0, "text": "Looking."}),
    "spend": (TASK, {"id": "a", "seen": 0, "dollars": 0.01}),
    "tool": (TASK, {"id": "a", "seen": 0, "tool": "ops__lookup", "arguments": {"service": "api"}}),
    "renew": (TASK, {"seen": 0}),
    "finish": (TASK, {"seen": 0, "text": "Done."}),
}


def test_every_route_has_a_row():
    assert sorted(ROWS) == sorted(operation.name for operation in OPERATIONS)


async def test_every_route_answers_each_role_as_its_row_and_the_description_say(team):
    await team.start(agents=("helper", "scout"), tables={"agents": {"scout": {"token": AGENT_TOKEN}}})
    gus, bob, ada, ann = [await as_person(team, name) for name in ("gus", "bob", "ada", "ann")]
    team.model.will(call("ops__deploy", service="api"))
    thread = await team.dms("ann", "ship the secret project")
    await thread.card()
    await thread.reply("ann", "remember the secret project is blue")
    await thread.sees("Kept")
    (card,) = await ann.ok("GET", "waiting")
    second = await ann.ok("POST", "tasks", agent="scout", prompt="wait for the harness")
    await as_person(team, "ann")
    names = {
        "task": card["task"],
        "card": card["number"],
        "saga": card["task"],
        "agent": "scout",
        "model": "default",
        "name": "notes.txt",
        "line": (await ann.ok("GET", "memory"))[0]["id"],
        "token": (await ann.ok("GET", "tokens"))[-1]["id"],
        "trigger": (await ann.ok("POST", "triggers", kind="schedule", settings=SCHEDULE))["id"],
    }
    callers = Api(team, None), gus, bob, ada, ann, Api(team, AGENT_TOKEN), await claimed(team, "scout")
    description = await callers[0].ok("GET", "openapi.json")

    for name, (expected, body) in ROWS.items():
        (operation,) = (each for each in OPERATIONS if each.name == name)
        responses = description["paths"][operation.path][operation.method.lower()]["responses"]
        body = body and {key: second["id"] if value == "{second}" else value for key, value in body.items()}
        for role, caller, wanted in zip(ROLES, callers, expected, strict=True):
            status, answer = await caller.request(operation.method, operation.path.format(**names), body)
            assert status == wanted, f"{name} as {role}: {answer}"
            assert role == "requester" or "secret project" not in str(answer), f"{name} as {role}"
            schema = responses.get(str(status), responses["default"])["content"]["application/json"]["schema"]
            jsonschema.Draft202012Validator(schema | {"components": description["components"]}).validate(
                answer
            )

    for caller, wanted in zip(callers, MEMBERS, strict=True):
        ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
        assert (await caller.request("POST", "/mcp", ping))[0] == wanted
    assert team.ops.ledger == []
