"""Small and large jobs through each interface: `python -m benchmarks.wide [PLATFORM…]`.

Each cell is the bot's CPU time for the job, and in brackets its longest turn of the event loop if over 10 ms.
"""

import asyncio
import sys
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import psutil

from tests.bots import COMMAND, Process
from tests.ops import Ops
from tests.platforms import console, matrix, mattermost, slack
from tests.platforms.synapse import running_synapse
from tests.stand_ins.model import call, says, serve_model
from tests.team import Team
from tests.waiting import until

HERE = Path(__file__).parent
LOG = "".join(
    f"2030-01-01 12:00:{n % 60:02} INFO request {n} took {n % 97} ms\n" for n in range(100_000)
).encode()
PROSE = "".join(
    f"## Part {n}\n\nSome **words** and `code` in part {n}.\n\n- one\n- two\n\n" for n in range(1600)
)


class Timed:
    def __init__(self, team):
        self.team, self.process, self.cells = team, psutil.Process(team.bot.process.pid), {}

    def cpu(self):
        return (
            sum(
                int(file.read_text().split()[0])
                for file in Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
            )
            / 1e9
        )

    @asynccontextmanager
    async def job(self, name, *replies):
        team, stalls = self.team, self.team.bot.folder / "stalls"
        done = "SELECT count(*) FROM tasks WHERE state = 'finished' AND parent IS NULL"
        unsent = "SELECT 1 FROM outbox WHERE pending = 1 AND key NOT LIKE '%.state'"
        await until(lambda: not team.query("SELECT 1 FROM inbox WHERE payload IS NOT NULL"), seconds=120)
        team.model.will(*replies)
        before, cpu = team.query(done), self.cpu()
        stalls.write_text("0\n")
        yield
        await until(lambda: team.query(done) != before and not team.query(unsent), name, seconds=120)
        longest = max(map(float, stalls.read_text().split())) * 1000
        self.cells[name] = f"{(self.cpu() - cpu) * 1000:.0f} ms" + (f" ({longest:.0f})" if longest else "")


async def in_chat(timed):
    team = timed.team
    for _ in range(3):
        async with timed.job("Hello", "Hello."):
            await team.says("ann", "@helper hello")
    thread = await team.says("bob", "A long talk")
    for number in range(500):
        await thread.reply("bob", f"Point {number}, with **some** words in it.")
    async with timed.job("A 500-message thread, 200 read", call("read_thread", limit=200), "Read."):
        await thread.reply("ann", "@helper sum up")
    async with timed.job("A 5 MB log, searched", call("search_files", text="request 99999"), "Found."):
        await team.dms("ann", "look", files={"big.log": LOG})
    for name, size in (
        ("A 20 kB answer in small pieces", 20_000),
        ("A 100 kB answer in small pieces", 100_000),
    ):
        async with timed.job(name, says(PROSE[:size], piece=8)):
            await team.says("ann", "@helper write")
    lookup = call("use_tool", name="many__look_at_thing_299", arguments={"name": "x"})
    async with timed.job(
        "One of 300 MCP tools, found and used", call("find_tools", query="299"), lookup, "Fine."
    ):
        await team.says("ann", "@helper look")
    async with timed.job("One of 200 skills, read", call("read_skill", name="skill-199"), "Read."):
        await team.says("ann", "@helper read")
    nodes = [{"id": f"n{n}", "task": "Do it.", "needs": [f"n{n // 2}"] if n else []} for n in range(50)]
    async with timed.job("A 50-node plan", call("plan", nodes=nodes), *["Done."] * 51):
        await team.says("ann", "@helper plan")


async def from_outside(timed):
    bot = timed.team.bot

    async def command(*words):
        process = await asyncio.create_subprocess_exec(
            COMMAND, *words, "--config", bot.path, stdout=-1, stderr=-1
        )
        return (await process.communicate())[0].decode()

    token = next(word for word in (await command("token", "create")).split() if word.startswith("twt-"))
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
    async with aiohttp.ClientSession(bot.url, headers=headers, raise_for_status=True) as session:
        for name, prompt in (("Hello", "hello"), ("Hello", "hello"), ("A 100 kB prompt", PROSE[:100_000])):
            task = {"agent": "helper", "prompt": prompt}
            async with timed.job(f"{name}, by the CLI", "Hello."):
                await command("task", "create", "helper", prompt)
            async with timed.job(f"{name}, by the API", "Hello."):
                await session.post("/api/tasks", json=task)
            async with timed.job(f"{name}, by MCP", "Hello."):
                used = {"name": "create_task", "arguments": task}
                await session.post(
                    "/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": used}
                )


async def measure(folder, opening, jobs):
    for number in range(200):
        (skill := folder / "skills" / f"skill-{number}").mkdir(parents=True)
        (skill / "SKILL.md").write_text(
            f"---\ndescription: How to do job {number} the way we like it\n---\nDo it."
        )
    async with opening as chat, serve_model() as model:
        team = Team(chat, model, Process(folder), Ops(folder))
        team.bot.command = sys.executable, HERE / "watched.py"
        many = {"many": {"command": [sys.executable, str(HERE / "many_tools.py")], "read": ["*"]}}
        try:
            await team.start(provider="openai", mcp=["many"], tables={"mcp": many})
            await jobs(timed := Timed(team))
        finally:
            await team.bot.stop()
    return timed.cells


async def main(top, synapse):
    chats = {
        "Slack": lambda folder: slack.open_chat(),
        "Matrix": lambda folder: matrix.open_chat(synapse),
        "Encrypted": lambda folder: matrix.open_chat(synapse, encrypted=True),
        "Mattermost": lambda folder: mattermost.open_chat(),
        "Console": console.open_chat,
    }
    columns = {}
    for name in [name for name in chats if name in sys.argv or not sys.argv[1:]]:
        (folder := top / name).mkdir()
        columns[name] = await measure(folder, chats[name](folder), in_chat)
    print("| |", " | ".join(columns), "|")
    for job in next(iter(columns.values()), ()):
        print(f"| {job} |", " | ".join(cells[job] for cells in columns.values()), "|")
    if "Outside" in sys.argv or not sys.argv[1:]:
        for job, cell in (await measure(top / "outside", mattermost.open_chat(), from_outside)).items():
            print(f"| {job} | {cell} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, running_synapse(Path(folder, "synapse")) as server:
        asyncio.run(main(Path(folder), server))
