"""Measures search_chat through a running bot: how often it is right, how fast it is, and what indexing costs.

python -m benchmarks.search quality FOLDER
python -m benchmarks.search speed [--messages N]
"""

import argparse
import asyncio
import gzip
import itertools
import json
import random
import statistics
import tempfile
import time
from contextlib import ExitStack, asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path

import uvloop

from bot.core.config.load import load
from bot.core.workspace import opened
from storage import codec
from storage.chat import Message, Person
from storage.database import now
from storage.fulltext import indexes, messages, threads
from storage.steps import Finished
from tests.bots import InProcess
from tests.fleet.servers import Postgres
from tests.ops import free_port
from tests.platforms import mattermost
from tests.search.asking import threads as threads_in
from tests.stand_ins.model import call, says, serve_model

A_MINUTE = 60_000


class Bench:
    def __init__(self, chat, model, bot):
        self.chat, self.model, self.bot = chat, model, bot
        self._answered, self._asked = asyncio.Event(), 0
        chat.on_write.append(self._wrote)

    def _wrote(self, action, post):
        if f"Answer {self._asked}." in post["message"]:
            self._answered.set()

    async def task(self, room, text, *calls):
        """Runs one task, and returns the seconds until its answer and what its last call gave."""
        self.model.requests.clear()
        self._asked += 1
        self.model.will(*calls, says(f"Answer {self._asked}."))
        self._answered.clear()
        began = time.perf_counter()
        await self.chat.say("ann", room, f"@helper {text}")
        await asyncio.wait_for(self._answered.wait(), 120)
        return time.perf_counter() - began, "".join(self.model.requests[-1].results)


@asynccontextmanager
async def open_bench(postgres):
    with ExitStack() as stack:
        bot = InProcess(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        if postgres:
            database = stack.enter_context(stack.enter_context(Postgres()).database())
            bot.configure({"storage": {"url": database.url}})
        async with mattermost.open_chat() as chat, serve_model() as model:
            bot.configure(
                {
                    "server": {"listen": f"127.0.0.1:{free_port()}"},
                    "limits": {"tasks_per_minute": 10**6},
                    "models": {"default": model.config()},
                    "agents": {"helper": {"mattermost": chat.account("helper")}},
                }
            )
            try:
                yield Bench(chat, model, bot)
            finally:
                await bot.stop()


async def load_conversation(chat, conversation):
    """Makes a room of it. Returns the room, and each thread's name by its root."""
    people = {message["from"] for thread in conversation["threads"] for message in thread["messages"]}
    chat.ids |= {name: chat.site.add_user(name.lower()) for name in people - chat.ids.keys()}
    room, names = await chat.room("ann", *people), {}
    for thread in conversation["threads"]:
        at, root = int(datetime.fromisoformat(thread["at"]).replace(tzinfo=UTC).timestamp() * 1000), None
        for nth, message in enumerate(thread["messages"]):
            id = await chat.say(message["from"], room, message["text"], thread=root)
            chat.site.posts[id]["create_at"], root = at + nth * 1000, root or id
        names[root] = thread["id"]
    chat.site.rows[room].sort(key=lambda row: row["create_at"])
    return room, names


async def quality(bench, folder):
    """Each question is asked in the room itself, so earlier ones stand in the way as they would in life."""
    conversations = [json.loads(gzip.decompress(file.read_bytes())) for file in sorted(folder.glob("*.gz"))]
    rooms = [await load_conversation(bench.chat, conversation) for conversation in conversations]
    await bench.bot.start()
    first, within_five = [], []
    for conversation, (room, names) in zip(conversations, rooms, strict=True):
        for each in conversation["questions"]:
            _, result = await bench.task(room, each["question"], call("search_chat", query=each["question"]))
            right = {evidence.partition(":")[0] for evidence in each["evidence"]}
            hits = [names.get(thread) in right for thread in threads_in(result)]
            first.append(any(hits[:1]))
            within_five.append(any(hits[:5]))
    shares = map(statistics.mean, (first, within_five))
    print("{} questions: {:.1%} first, {:.1%} within five".format(len(first), *shares))


class Talk:
    """Made-up words, as frequent by rank as those of English are once its commonest are left out."""

    def __init__(self):
        self.random = random.Random(1)
        self._words = ["".join(self.random.choices("bcdfghklmnprtaeiou", k=7)) for _ in range(50_000)]
        self._weights = list(itertools.accumulate(1 / (rank + 30) for rank in range(len(self._words))))

    def words(self, count):
        return self.random.choices(self._words, cum_weights=self._weights, k=count)

    def messages(self, room, count):
        """Half of them are replies, in threads of about five."""
        root, start = None, now() - count * A_MINUTE
        for number in range(count):
            chance, who = (
                self.random.random(),
                Person("mattermost", f"u{number % 50}", f"person{number % 50}"),
            )
            text = " ".join(self.words(self.random.randint(3, 20)))
            thread = root if chance < 0.5 else None
            root = f"m{number:025}" if not root or chance > 0.88 else root
            yield Message(room, f"m{number:025}", who, text, start + number * A_MINUTE, thread)


async def seed(bench, room, count, talk):
    """Stores the messages as filling would, with no platform to wait for. Returns some of them."""
    samples, said = [], talk.messages(room, count)
    async with opened(load(bench.bot.path)) as workspace:
        store = workspace.store
        async with store.transaction() as tx:
            index = await indexes.find_or_add(tx, "mattermost/helper", room)
            await indexes.advance(tx, index.id, "", True, now() - count * A_MINUTE)
        while page := list(itertools.islice(said, 200)):
            async with store.transaction() as tx:
                await messages.put(tx, index.id, page, now() + 600 * A_MINUTE, set())
            await threads.refresh(store, index.id)
            samples.append(talk.random.choice(page))
        async with store.reading() as tx:
            await tx.run("ANALYZE" if store.dialect == "postgres" else "SELECT 1")  # As autovacuum would.
    return samples


async def search_times(bench, count):
    async with opened(load(bench.bot.path)) as workspace, workspace.store.reading() as tx:
        rows = await tx.run("SELECT body FROM steps WHERE body LIKE '%was searched back to%'")
    steps = sorted((codec.decoded(row[0]) for row in rows), key=lambda step: step.at)
    return [step.took for step in steps if isinstance(step, Finished)][-count:]


async def speed(bench, count):
    talk, (room, plain) = Talk(), [await bench.chat.room("ann") for _ in range(2)]
    began = time.perf_counter()
    samples = await seed(bench, room, count, talk)
    print(f"Indexed {count:,} messages in {time.perf_counter() - began:.0f} s")
    await bench.bot.start()
    await bench.task(room, "warm up", call("search_chat", query="warm"))
    month = datetime.fromtimestamp((now() - 30 * 1440 * A_MINUTE) / 1000, UTC).date().isoformat()
    for name, narrowing in {
        "plain": {},
        "last month": {"after": month},
        "one person": {"person": "person7"},
    }.items():
        found = 0
        for sought in talk.random.choices(samples, k=60):
            query = " ".join(sought.text.split()[:4] + talk.words(2))
            _, result = await bench.task(room, "look", call("search_chat", query=query, **narrowing))
            found += sought.id in result
        took = sorted(await search_times(bench, 60))
        print(
            f"Search, {name}: median {took[30]} ms, 95% within {took[56]} ms",
            "" if narrowing else f"; found {found} of 60",
        )
    times = {room: [], plain: []}
    for where in [room, plain] * 200:
        times[where].append((await bench.task(where, "hello"))[0] * 1000)
    indexed, unindexed = map(statistics.median, times.values())
    more = indexed / unindexed - 1
    print(f"A task: {indexed:.1f} ms in an indexed room, {unindexed:.1f} ms in another ({more:+.1%})")


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["quality", "speed"])
    parser.add_argument("folder", nargs="?", type=Path, help="conversations, as docs/search.md describes")
    parser.add_argument("--messages", type=int, default=1_000_000)
    parser.add_argument("--postgres", action="store_true", help="start a PostgreSQL server, and use it")
    options = parser.parse_args()
    if options.what == "quality" and not options.folder:
        parser.error("quality needs a folder")
    async with open_bench(options.postgres) as bench:
        await (
            quality(bench, options.folder) if options.what == "quality" else speed(bench, options.messages)
        )


if __name__ == "__main__":
    uvloop.run(main())
