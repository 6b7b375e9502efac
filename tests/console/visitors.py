"""People who use the console over plain HTTP, as a browser without scripts would."""

from dataclasses import dataclass

import aiohttp
from bs4 import BeautifulSoup

from bot.core.config.load import load
from bot.core.workspace import opened
from storage import credentials
from storage.chat import Person
from tests.waiting import until


async def issued(team, kind, person):
    person = Person("console", person, person.capitalize()) if isinstance(person, str) else person
    async with opened(load(team.bot.path)) as workspace, workspace.store.transaction() as tx:
        return await credentials.issue(tx, kind, person)


async def link_for(team, person):
    return f"{team.bot.url}/sign-in/{await issued(team, 'link', person)}"


async def shows(visitor, path, text):
    async def found():
        return (answer := await visitor.get(path)) and text in answer.text and answer

    return await until(found, f"{text!r} at {path}")


def page_of(team, title):
    return f"/tasks/{team.query('SELECT id FROM tasks WHERE title = ? ORDER BY created_at', title)[0][0]}"


@dataclass
class Answer:
    status: int
    headers: dict
    body: bytes

    @property
    def html(self):
        return BeautifulSoup(self.body, "lxml")

    @property
    def text(self):
        return " ".join(self.html.main.get_text(" ").split())

    @property
    def location(self):
        assert self.status == 303, self.text
        return self.headers["Location"]


class Visitor:
    def __init__(self, url, headers=None):
        self.url, self.headers, self.csrf = url, headers or {}, ""

    @classmethod
    async def signed_in(cls, team, person):
        visitor = cls(team.bot.url)
        answer = await visitor.post(f"/sign-in/{await issued(team, 'link', person)}")
        visitor.headers["Cookie"] = answer.headers["Set-Cookie"].partition(";")[0]
        visitor.csrf = (await visitor.get("/settings")).html.select_one("[name=csrf]")["value"]
        return visitor

    async def get(self, path, **headers):
        return await self._ask("GET", path, headers)

    async def post(self, path, fields=None, **headers):
        form = aiohttp.FormData()
        for name, value in ({"csrf": self.csrf} | (fields or {})).items():
            for each in value if isinstance(value, list) else [value]:
                filename, content = each if isinstance(each, tuple) else (None, each)
                form.add_field(name, content, filename=filename)
        return await self._ask("POST", path, headers, data=form)

    async def _ask(self, method, path, headers, **options):
        options |= {"headers": self.headers | headers, "allow_redirects": False}
        async with aiohttp.request(method, self.url + path, **options) as response:
            endless = response.content_type == "text/event-stream"
            return Answer(response.status, response.headers, b"" if endless else await response.read())
