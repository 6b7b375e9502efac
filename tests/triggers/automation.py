"""What the tests of schedules, watches and rules share."""

import hmac
import json
from contextlib import asynccontextmanager

import aiohttp

from bot.core.config.load import load
from bot.core.workspace import opened
from bot.operations.caller import Caller
from bot.operations.triggers.definitions import named
from storage import signals
from tests.team import Thread
from tests.waiting import until

SECRET = "a-secret-for-signing"
ANNS = {"agent": "helper", "owner": "ann"}


async def start(team, **tables):
    return await team.start(tables=team.linking("ann", "bob") | tables)


@asynccontextmanager
async def acting_as(team, name):
    """As the command line does: beside the bot, with a connection of its own."""
    async with opened(load(team.bot.path)) as workspace:
        yield Caller(workspace, named(name), "cli")


def make_due(team, seconds_ago=0):
    team.query("UPDATE triggers SET due_at = (strftime('%s', 'now') - ?) * 1000", seconds_ago)
    signals.send(team.bot.folder / "data" / "signals", [(signals.TRIGGERS, "")])


def tasks(team):
    return team.query("SELECT origin, state FROM tasks ORDER BY created_at")


async def dm_thread(team, person, text):
    root = await team.gets_dm(person, text)
    return Thread(team.chat, await team.chat.dm(person), root.id)


async def says_word(team, person, words, answer):
    """The bot's new answer to a word in a DM."""
    before = {message.id for message in await team.chat.dms(person)}
    await team.dms(person, words)

    async def answered():
        new = [m for m in await team.chat.dms(person) if m.id not in before and m.author == "helper"]
        return next((message.text for message in new if answer in message.text), None)

    return await until(answered, f"{answer!r} in answer to {words!r}")


async def deliver(team, path, body, *, secret=SECRET, event="", header="X-Hub-Signature-256", headers=None):
    raw = body if isinstance(body, bytes) else json.dumps(body).encode()
    signature = hmac.new(secret.encode(), raw, "sha256").hexdigest()
    headers = {header: f"sha256={signature}", "X-GitHub-Event": event} | (headers or {})
    async with aiohttp.request("POST", f"{team.bot.url}/hooks/{path}", data=raw, headers=headers) as response:
        return response.status


def instructions(request):
    """What the model was told outside every <context>."""
    first, *rest = request.heard.split("<context")
    return first + "".join(part.partition("</context>")[2] for part in rest)
