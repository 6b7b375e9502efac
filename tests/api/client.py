"""The API as its users call it."""

import aiohttp

from bot.core.config.load import load
from bot.core.workspace import opened
from storage import credentials
from storage.chat import Person
from tests.waiting import until

AGENT_TOKEN = "the-agent-token-of-helper"


class Api:
    def __init__(self, team, token):
        self.team, self.token = team, token

    async def request(self, method, path, body=None, **options):
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        async with aiohttp.request(
            method, self.team.bot.url + path, json=body, headers=headers, **options
        ) as response:
            return response.status, await response.json()

    async def ok(self, method, path, **body):
        status, answer = await self.request(method, f"/api/{path}", body or None)
        assert status == 200, answer
        return answer

    async def newest(self, state):
        return (await until(lambda: self._tasks(state), f"a task in state {state}"))[0]["id"]

    async def _tasks(self, state):
        return (await self.ok("GET", f"tasks?state={state}"))["tasks"]


async def as_person(team, name):
    """With a token such as the console gives to someone who signed in from chat."""
    person = Person("mattermost", team.chat.ids[name], name.capitalize())
    async with opened(load(team.bot.path)) as workspace, workspace.store.transaction() as tx:
        return Api(team, await credentials.issue(tx, "token", person))


class Held(Api):
    """A harness that holds one task."""

    def __init__(self, team, claim):
        super().__init__(team, claim["token"])
        self.claim, self.seen = claim, claim["seen"]

    async def send(self, what, **body):
        turn = await self.ok("POST", f"harness/{what}", **{"seen": self.seen} | body)
        self.seen = turn["seen"]
        return turn

    async def call(self, id, tool, **arguments):
        return await self.send("tool", id=id, tool=tool, arguments=arguments)

    async def is_dead(self):
        return (await self.request("POST", "/api/harness/renew", {"seen": 0}))[0] == 401


async def claimed(team, agent="helper", token=AGENT_TOKEN, **options):
    claim = await Api(team, token).ok("POST", f"agents/{agent}/claim", **{"wait": 20} | options)
    return claim and Held(team, claim)
