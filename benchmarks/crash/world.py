"""One system with fresh accounts on all three platforms, and the people who keep it busy."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from random import Random

from benchmarks.crash import agent, judge
from benchmarks.crash.ledger import Ledger
from benchmarks.crash.people import Notes, Room, Story
from benchmarks.crash.system import Opener, System
from tests.platforms import Chat, matrix, mattermost, slack
from tests.platforms.synapse import Synapse
from tests.stand_ins.model import Model, Reply, Request, serve_model
from tests.waiting import until

PATIENCE = 240
"""Seconds that a bot which is left alone gets to start, and then to answer everything."""
MOST_OPEN = 18
"""Stories. On a slow machine, more would measure only the backlog."""


class World:
    def __init__(self, system: System, chats: list[Chat], model: Model, ledger: Ledger, seed: str) -> None:
        self.system, self.chats, self.model, self.ledger = system, chats, model, ledger
        self.notes, self.rooms, self.stories = Notes(), list[Room](), list[asyncio.Task[None]]()
        self._random, self._pace, self._numbers = Random(f"load {seed}"), Random(f"pace {seed}"), count()
        self._kinds: list[str] = []
        model.answer = self._respond
        helper = {"tools": ["*", *ledger.tools], "cooldown_seconds": 0, "max_steps": 10_000}
        system.configure(
            {
                "models": {"default": model.config("openai")},
                "tools": ledger.tools,
                "agents": {"helper": helper | {chat.platform: chat.account("helper") for chat in chats}},
            },
            *(chat.extra_config for chat in chats),
        )

    async def answers(self, *statuses: int) -> None:
        """Wait until `/healthz` gives one of these."""

        async def does() -> bool:
            return (await self.system.health())[0] in statuses

        await until(does, lambda: f"the bot to start:\n{self.system.log[-3000:]}", PATIENCE)

    async def kill(self, moment: str, random: Random) -> None:
        """And start again."""
        await self.system.hurt(random)
        self.notes.kills += 1
        self.notes.acts[f"kills {moment}"] += 1
        await self.system.launch()

    async def move_to_new_rooms(self) -> None:
        """The notes start afresh too, so that judging costs the same however long a run has been."""
        self.notes = Notes()
        self.rooms = [Room(chat, await chat.room("ann", "bob")) for chat in self.chats]

    def begin_stories(self, within: float, kind: str = "") -> None:
        """One on each platform. Unless told which, every kind comes up before any comes up again."""
        if not kind and sum(not story.done() for story in self.stories) >= MOST_OPEN:
            return
        for room in self.rooms:
            self._kinds = self._kinds or self._random.sample(Story.KINDS, len(Story.KINDS))
            code, random = f"job{next(self._numbers):05}{room.chat.platform}", Random(self._random.random())
            story = Story(room, code, random, self.notes, self.ledger)
            telling = story.tell(kind or self._kinds.pop(), after=random.uniform(0, within))
            self.stories.append(asyncio.create_task(telling))

    async def finish_stories(self, patience: float = PATIENCE) -> None:
        """One that does not end is given up, and the judge finds what it is owed."""
        stories, self.stories = self.stories, []
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*stories), patience)

    async def faults(self, patience: float = PATIENCE) -> judge.Faults:
        """Tidying up may lag behind the last answer, so what looks wrong is looked at again for a while."""
        deadline = time.monotonic() + patience
        while True:
            posts = [post for room in self.rooms for post in await room.posts()]
            effects = [
                e for e in self.ledger.effects if e.partition("try")[0].removesuffix("b") in self._codes
            ]
            activity = {code: self.notes.activity(code, self.ledger) for code in self.notes.stopped}
            orphans = [f"process {process.pid}" for process in self.ledger.processes()]
            found = judge.faults(self.notes, posts, effects, activity, orphans)
            if not any(found.values()) or time.monotonic() > deadline:
                return found
            await asyncio.sleep(1)

    @property
    def _codes(self) -> set[str]:
        return {*self.notes.owed, *self.notes.to_stop}

    def _respond(self, request: Request) -> Reply:
        self.model.requests.clear()
        self.notes.model_calls[agent.asked(request)[0][1]] += 1
        return replace(agent.respond(request), delay=self._pace.uniform(0, 0.4))


@asynccontextmanager
async def open_world(
    opener: Opener, synapse: Synapse, folder: Path, seed: str, *, encrypted: bool = False
) -> AsyncIterator[World]:
    async with AsyncExitStack() as stack:
        openings = slack.open_chat(), matrix.open_chat(synapse, encrypted=encrypted), mattermost.open_chat()
        chats = [await stack.enter_async_context(opening) for opening in openings]
        model, ledger = await stack.enter_async_context(serve_model()), Ledger(folder)
        stack.callback(ledger.end_processes)
        world = World(await stack.enter_async_context(opener(folder)), chats, model, ledger, seed)
        stack.push_async_callback(world.finish_stories, 0)
        yield world
        assert not model.refused, f"the provider would have refused a request: {model.refused}"
