"""Stores a database as this version writes it, for every later version to open.

    python -m tests.upkeep.make_fixture

Run it once for each release. A released version's fixture is never made again.
"""

import asyncio
import sqlite3
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.bots import InProcess
from tests.ops import free_port
from tests.platforms import console
from tests.stand_ins.model import call, says, serve_model
from tests.team import Team
from tests.waiting import until

FIXTURES = Path(__file__).with_name("fixtures")
DEPLOY = {"description": "Deploy", "command": ["mktemp", "deployed.XXXXXX"]}
"""An approval covers the tool's config, so this stays as it is. Each call leaves one file."""


def configure(team):
    yearly = {"agent": "helper", "owner": "ann", "prompt": "Say hello", "cron": "0 9 1 1 *"}
    team.bot.configure(
        team.chat.extra_config,
        {
            "server": {"listen": f"127.0.0.1:{free_port()}"},
            "models": {"default": team.model.config()},
            "tools": {"deploy": DEPLOY},
            "agents": {"helper": {"tools": ["*", "deploy"], "cooldown_seconds": 0}},
            "schedules": {"yearly": yearly},
        },
    )


async def converse(team):
    team.model.will("The api runs version 41.")
    finished = await team.dms("ann", "which version is live?")
    await finished.sees("version 41")
    await finished.reply("ann", "remember deploys go out at noon")
    await until(lambda: team.query("SELECT 1 FROM memory"))
    team.model.will(call("delegate", task="Check the build"), "It is green.")
    team.model.will(call("ask_person", question="Now?"), says("Deploying.", call("deploy")))
    waiting = await team.dms("ann", "ship the api")
    await waiting.sees("Now?")
    await waiting.reply("ann", "yes")
    await waiting.card()
    await team.idle()


def dump(path):
    """`iterdump` cannot write a search index in a form that loads again."""
    with closing(sqlite3.connect(path)) as database:
        schema = """SELECT type, name, sql FROM sqlite_master WHERE sql NOT NULL AND name <> 'sqlite_sequence'
            AND name NOT GLOB 'conclusions_*' AND name NOT GLOB 'search_words_*'"""
        for kind, name, sql in database.execute(schema).fetchall():
            yield f"{sql};\n"
            if kind == "table":
                columns = [
                    row[0] for row in database.execute("SELECT name FROM pragma_table_info(?)", [name])
                ]
                for row in database.execute(
                    f"SELECT {', '.join(f'quote({c})' for c in columns)} FROM {name}"
                ):
                    yield f"INSERT INTO {name} VALUES ({', '.join(row)});\n"


async def fill(folder):
    async with serve_model() as model, console.open_chat(folder) as chat:
        configure(team := Team(chat, model, InProcess(folder), None))
        await team.bot.start()
        try:
            await converse(team)
        finally:
            await team.bot.stop()
        team.query("UPDATE triggers SET due_at = NULL")  # Or it would fire in whichever year opens this.


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        asyncio.run(fill(Path(folder)))
        fixture = FIXTURES / f"{version('threadwork')}.sql"
        fixture.write_text("".join(dump(Path(folder, "data", "threadwork.db"))), "utf-8")
    print(fixture)
