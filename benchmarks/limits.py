"""What large input costs, and what one busy person costs the rest: `python -m benchmarks.limits [NAME…]`."""

import os
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from functools import partial
from itertools import count
from pathlib import Path

import psutil
import uvloop

from tests.bots import Process
from tests.ops import Ops
from tests.platforms import mattermost, slack
from tests.reliability import firehose
from tests.stand_ins.model import call, says, serve_model
from tests.team import Team
from tests.triggers.automation import ANNS, SECRET, deliver
from tests.waiting import until

REPEATS = 3
MCP = ("stdio", "json", "events")
POUR = f"yes '{firehose.LINE.decode()}' | head -c"


class Inputs:
    """Each way into the bot, taking a size."""

    def __init__(self, team, host):
        self.team, self.host, self._numbers = team, host, count()
        team.chat.site.max_post_size = firehose.ENDLESS

    async def start(self, **limits):
        host, declared = (
            self.host,
            {"description": "Pours", "effect": "read", "parameters": firehose.PARAMETERS},
        )
        servers = {kind: {"url": f"http://{host}/mcp/{kind}"} for kind in MCP}
        servers["stdio"] = {"command": [sys.executable, firehose.__file__]}
        tables = {
            "limits": limits,
            "mcp": {"ops": None} | {kind: server | {"read": ["pour"]} for kind, server in servers.items()},
            "tools": {
                "program": declared | {"command": ["sh", "-c", f'{POUR} "$0"', "{size}"]},
                "request": declared | {"url": f"http://{host}/page/{{size}}", "method": "GET"},
            },
            "web": {"private_hosts": [host], "trusted_hosts": [host]},
            "watches": {"alerts": ANNS | {"on": "webhook", "secret": SECRET, "prompt": "Look", "burst": 99}},
        }
        tools = ["*", "shell", "program", "request"]
        tables |= self.team.linking("ann")
        await self.team.start(provider="openai", mcp=list(MCP), tools=tools, tables=tables)

    async def ask(self, text="hello", *replies, files=None):
        """What the model heard last."""
        self.team.model.will(*replies, done := f"Done {next(self._numbers)}.")
        await (await self.team.dms("ann", text, files)).sees(done)
        return self.team.model.requests.pop().news

    async def message(self, size):
        return await self.ask(text(size))

    async def attachment(self, size):
        thread = await self.team.dms("ann", "read this", {"log.txt": b""})
        site = self.team.chat.site
        [file] = site.posts[thread.root]["file_ids"]
        site.files[file] = site.files[file][0], firehose.flowing(firehose.pieces(size))
        self.team.model.will("Read it.")
        return (await thread.sees("Read it.")).text

    async def webhook(self, size):
        self.team.model.will(done := f"Done {next(self._numbers)}.")
        lines = [firehose.LINE.decode()] * (size // (len(firehose.LINE) + 4))
        assert await deliver(self.team, "alerts", {"id": done, "lines": lines}) == 202
        await self.team.gets_dm("ann", done)

    async def tool(self, name, size):
        return await self.ask("pour", call(name, size=size))

    async def shell(self, size):
        return await self.ask("pour", call("shell", command=f"{POUR} {size}"))

    async def page(self, size):
        return await self.ask("read", call("web_fetch", url=f"http://{self.host}/page/{size}"))

    async def nesting(self, depth):
        """In a message that has to be searched for names, and in the answer."""
        nested = "\n\n".join(f"{marker * depth}deep" for marker in ("> ", "- ", "[", "*a "))
        self.team.model.will(f"Done.\n\n{nested}")
        thread = await self.team.dms("ann", f"@helper\n{nested}")
        await thread.sees("Finished")
        # As sent, since the stand-in's own parser drops what is nested this deep.
        return "".join(self.team.chat.site.posts[post.id]["message"] for post in await thread.posts())

    async def tasks(self, number):
        self.team.model.will(*["Done."] * number)
        for _ in range(number):
            await self.team.dms("ann", "hello")
        await until(lambda: len(self.team.model.requests) >= number)


def text(size):
    return b"".join(firehose.pieces(size)).decode()


@asynccontextmanager
async def real_team(opening):
    with tempfile.TemporaryDirectory() as folder:
        async with opening as chat, serve_model() as model:
            team = Team(chat, model, Process(Path(folder)), Ops(Path(folder)))
            try:
                yield team
            finally:
                await team.bot.kill()


async def cpu(team, action, repeats):
    """Milliseconds a time, in the bot and the programs that it ran to their end."""
    process = psutil.Process(team.bot.process.pid)
    before = sum(process.cpu_times()[:4])
    for _ in range(repeats):
        team.model.requests.clear()
        await action()
        await team.idle()
    return (sum(process.cpu_times()[:4]) - before) * 1000 / repeats


async def sizes():
    yield "Input", "1×", "CPU at 1×", "CPU at 10×", "Ratio"
    async with real_team(mattermost.open_chat()) as team, firehose.serving() as host:
        await (inputs := Inputs(team, host)).start(tasks_per_minute=10_000)
        for what, send, size, unit in (
            ("A message", inputs.message, 19_900, "characters"),
            ("An attachment", inputs.attachment, 5_000_000, "bytes"),
            ("A webhook", inputs.webhook, 450_000, "bytes"),
            ("An MCP result, on stdio", partial(inputs.tool, "stdio__pour"), 3_000_000, "bytes"),
            ("An MCP result, as JSON", partial(inputs.tool, "json__pour"), 3_000_000, "bytes"),
            ("An MCP result, as events", partial(inputs.tool, "events__pour"), 3_000_000, "bytes"),
            ("A declared program's output", partial(inputs.tool, "program"), 200_000, "bytes"),
            ("A declared request's answer", partial(inputs.tool, "request"), 200_000, "bytes"),
            ("Shell output", inputs.shell, 200_000, "bytes"),
            ("A web page", inputs.page, 200_000, "bytes"),
            ("Markdown nesting", inputs.nesting, 200, "levels"),
            ("Tasks from one person", inputs.tasks, 30, "at once"),
        ):
            await cpu(team, partial(send, size // 100 or 1), 1)  # Whatever is loaded at first use.
            once, tenfold = [await cpu(team, partial(send, size * times), REPEATS) for times in (1, 10)]
            yield what, f"{size:,} {unit}", f"{once:,.0f} ms", f"{tenfold:,.0f} ms", f"{tenfold / once:.1f}"


async def chatter(team, number):
    for _ in range(number):
        await team.says("ann", "and another thing")


async def replies(team, number):
    thread = await team.says("ann", "@helper listen")
    for _ in range(number):
        await thread.reply("ann", "and another thing")


async def requests(team, number):
    for _ in range(number):
        await team.says("ann", "@helper and another thing")


async def wait_behind(opening, flood, number):
    """Seconds until Bob is answered, if he asks in the same room right after Ann's flood."""
    async with real_team(opening) as team:
        await team.start(provider="openai", mcp=[], tables={"mcp": {"ops": None}})
        team.model.answer = lambda request: says("For Bob." if "my turn" in request.news else "For Ann.")
        await (await team.dms("ada", "warm up")).sees("For Ann.")
        await flood(team, number)
        began = time.perf_counter()
        await (await team.says("bob", "@helper my turn")).sees("For Bob.", seconds=60)
        return f"{time.perf_counter() - began:.1f} s"


async def floods():
    yield "Ann sends, all at once", "1×", "Bob waits at 1×", "Bob waits at 10×"
    for what, opening, flood, number in (
        ("Messages in the room", mattermost.open_chat, chatter, 100),
        ("Replies in one thread", mattermost.open_chat, replies, 100),
        ("Tasks", mattermost.open_chat, requests, 30),
        ("Tasks, under Slack's rate limits", partial(slack.open_chat, rate_limits=True), requests, 4),
    ):
        yield what, str(number), *[await wait_behind(opening(), flood, number * times) for times in (1, 10)]


async def main():
    for measure in (sizes, floods):
        if measure.__name__ in sys.argv or not sys.argv[1:]:
            async for row in measure():
                print(f"| {' | '.join(row)} |", flush=True)
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    uvloop.run(main())
