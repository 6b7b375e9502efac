"""Every address of the console, tried in every role."""

import pytest
from aiohttp import web

from bot.core.config.load import load
from bot.core.workspace import opened
from bot.engine.runtime import Runtime
from bot.surfaces.console import routes
from bot.surfaces.console.site import cookie_name
from storage.chat import Person
from tests.console.visitors import Visitor, issued
from tests.stand_ins.model import call, says
from tests.waiting import until

AGENT_TOKEN = "agent-token-0123456789abcdef"
SCHEDULE = {"agent": "helper", "prompt": "triage", "cron": "0 9 1 1 *"}

# Ann is the requester. Ada is an admin, and in her room. Bob is a member, and is not.
# Each row gives the form, and the status for Bob, Ada and Ann, who try it in that order.
# Nobody, a guest and an agent get 401 from every one.
TABLE = {
    "GET /": ({}, 303, 303, 303),
    "GET /live": ({}, 403, 200, 200),
    "POST /diagram": ({"source": "graph LR; a-->b"}, 200, 200, 200),
    "GET /activity": ({}, 200, 200, 200),
    "GET /waiting": ({}, 200, 200, 200),
    "GET /agents": ({}, 200, 200, 200),
    "GET /spend": ({}, 200, 200, 200),
    "GET /rooms": ({}, 200, 200, 200),
    "POST /rooms": ({"name": "taken-once"}, 303, 400, 400),
    "GET /rooms/{room}": ({}, 404, 200, 200),
    "POST /rooms/{room}": ({"member": ["ann", "ada", "agent/helper"]}, 404, 303, 303),
    "POST /rooms/{room}/rename": ({"name": "operations"}, 404, 303, 303),
    "GET /chat/{room}": ({}, 404, 200, 200),
    "POST /chat/{room}": ({"text": "hello"}, 404, 303, 303),
    "GET /chat/{room}/{message}": ({}, 404, 200, 200),
    "POST /chat/{room}/{message}": ({"text": "and the worker"}, 404, 303, 303),
    "GET /chat/{room}/{message}/files/{file}": ({}, 404, 200, 200),
    "POST /chat/{room}/{message}/edit": ({"text": "@helper ship the heron now"}, 404, 403, 303),
    "POST /chat/{room}/{message}/control": ({"control": "happened"}, 404, 409, 409),
    "GET /tasks/{task}": ({}, 403, 200, 200),
    "GET /tasks/{task}/trace": ({}, 403, 200, 200),
    "GET /tasks/{task}/files/{step}/{file}": ({}, 403, 200, 200),
    "POST /tasks/{task}/reply": ({"text": "carefully"}, 403, 303, 303),
    "POST /tasks/{task}/branch": ({"step": "0"}, 403, 303, 303),
    "POST /tasks/{task}/control": ({"control": "approve"}, 403, 303, 409),
    "GET /sagas": ({}, 200, 200, 200),
    "GET /sagas/{saga}": ({}, 404, 200, 200),
    "POST /sagas/{saga}/rename": ({"name": "The heron release"}, 404, 303, 303),
    "POST /sagas/{saga}/attach": ({}, 404, 303, 303),
    "POST /sagas/{saga}/merge": ({}, 404, 400, 400),
    "GET /memory": ({}, 200, 200, 200),
    "POST /memory": ({"agent": "helper", "line": "be brief"}, 303, 303, 303),
    "POST /memory/{line}/share": ({}, 404, 404, 303),
    "POST /memory/{line}/forget": ({}, 303, 404, 404),
    "GET /settings": ({}, 200, 200, 200),
    "POST /settings": ({"language": "German"}, 303, 303, 303),
    "POST /tokens": ({}, 200, 200, 200),
    "POST /tokens/{token}/revoke": ({}, 404, 303, 404),
    "GET /automation": ({}, 200, 200, 200),
    "GET /automation/new/{kind}": ({}, 200, 200, 200),
    "POST /automation/new/{kind}": (SCHEDULE, 303, 303, 303),
    "POST /automation/{trigger}/secret": ({}, 404, 200, 200),
    "POST /automation/{trigger}/change": ({"do": "pause"}, 404, 303, 303),
    "POST /agents/{agent}/pause": ({}, 403, 303, 403),
    "POST /agents/{agent}/resume": ({}, 403, 303, 403),
    "GET /keys": ({}, 403, 200, 403),
    "POST /keys/{model}": ({"key": "sk-own-0123456789"}, 403, 303, 403),
    "POST /keys/{model}/remove": ({}, 403, 303, 403),
    "GET /audit": ({}, 403, 200, 403),
    "POST /chat/{room}/{message}/delete": ({}, 404, 403, 303),
    "POST /rooms/{room}/delete": ({}, 404, 303, 404),
    "POST /sign-out": ({}, 303, 303, 303),
}
FOR_ANYONE = {"GET /static/{name}": 200, "GET /sign-in/{secret}": 401, "POST /sign-in/{secret}": 401}


@pytest.fixture
def platform():
    """The guest comes from a platform that has guests."""
    return "mattermost"


async def test_every_route_answers_each_role_as_the_table_says(team):
    outside = {"agents": {"outside": {"token": AGENT_TOKEN}}}
    await team.start(tables=team.linking("ann", "bob") | outside)
    async with opened(load(team.bot.path)) as workspace:
        routes.add_to(app := web.Application(), Runtime(workspace, resources=None))
        cookie = cookie_name(workspace.config)
    assert {f"{r.method} {r.resource.canonical}" for r in app.router.routes()} == {*TABLE, *FOR_ANYONE}

    members = bob, ada, ann = [await Visitor.signed_in(team, name) for name in ("bob", "ada", "ann")]
    guest = await issued(team, "session", Person("mattermost", team.chat.ids["gus"], "Gus"))
    strangers = [
        Visitor(team.bot.url),
        Visitor(team.bot.url, {"Cookie": f"{cookie}={guest}"}),
        Visitor(
            team.bot.url, {"Cookie": f"{cookie}={AGENT_TOKEN}", "Authorization": f"Bearer {AGENT_TOKEN}"}
        ),
        Visitor(team.bot.url, {"Cookie": f"{cookie}={await issued(team, 'token', 'ann')}"}),
    ]
    ids, paths = await anns_things(team, ann)
    known = {"card": ids["step"], "task": ids["task"], "into": ids["saga"]}

    for route, (form, *expected) in TABLE.items():
        method, path = route.split()
        path = paths.get(route) or path.format(**ids)

        async def tried(visitor, method=method, path=path, form=known | form):
            return await (visitor.get(path) if method == "GET" else visitor.post(path, form))

        assert [(await tried(stranger)).status for stranger in strangers] == [401] * 4, route
        if method == "POST":
            assert (await tried(ada, form=form | {"csrf": bob.csrf})).status == 403, route
        answers = [await tried(member) for member in members]
        assert [answer.status for answer in answers] == expected, (route, [a.body[-600:] for a in answers])
        assert b"heron" not in answers[0].body, route
        assert all("default-src 'none'" in a.headers["Content-Security-Policy"] for a in answers), route
    for route, status in FOR_ANYONE.items():
        method, path = route.format(name="console.css", secret=AGENT_TOKEN).split()
        for visitor in (*strangers, *members):
            assert (await (visitor.get if method == "GET" else visitor.post)(path)).status == status, route
    assert (await ann.get("/activity")).status == 401
    await team.ops.started("deploy heron" + "s" * 5000)


async def anns_things(team, ann):
    """A room with a task that waits for approval, a memory, a token and a watch. Each mentions a heron."""
    team.model.will(call("ops__deploy", service="heron" + "s" * 5000))
    team.model.answer = lambda request: says("Done.")
    room = (await ann.post("/rooms", {"name": "ops", "member": ["ada", "agent/helper"]})).location
    said = {"text": "@helper ship the heron", "files": ("heron.txt", b"heron")}
    thread = (await ann.post(room, said)).location

    async def card():
        return (await ann.get(thread)).html.select_one(".card form")

    control = (await until(card))["action"]
    await ann.post("/memory", {"agent": "helper", "line": "the heron is shy"})
    await ann.post("/automation/new/watch", {"agent": "helper", "on": "webhook", "prompt": "feed the heron"})
    [(task,)], [(line,)] = team.query("SELECT id FROM tasks"), team.query("SELECT id FROM memory")
    page = (await ann.get(f"/tasks/{task}")).html
    ids = {
        "room": room.split("/")[2],
        "message": thread.split("/")[3],
        "file": "0",
        "task": task,
        "saga": task,
        "step": page.select_one("[name=card]")["value"],
        "line": line,
        "token": team.query("SELECT substr(digest, 1, 8) FROM credentials WHERE kind = 'token'")[0][0],
        "trigger": team.query("SELECT id FROM triggers")[0][0],
        "kind": "schedule",
        "model": "default",
        "agent": "outside",
    }
    return ids, {
        "GET /live": f"/live?task={task}",
        "GET /chat/{room}/{message}/files/{file}": (await ann.get(room)).html.select_one("a.file")["href"],
        "POST /chat/{room}/{message}/control": control,
    }
