"""One task on real SQLite, with the real intake and `advance`, where nothing happens until a test says so."""

import asyncio
from contextlib import AsyncExitStack
from contextvars import ContextVar
from itertools import count
from types import SimpleNamespace
from unittest.mock import patch

from adapters.events import Click, Deleted, Edited
from bot.agents.equipment import Equipment
from bot.config.load import load
from bot.intake import changes, controls, messages
from bot.intake.desk import Desk
from bot.run.advance import advance
from bot.workspace import opened
from skills.tool import Tool, Unsure
from storage import database, tasks
from storage import steps as s
from storage.chat import Message, Person
from storage.record import Record
from tests.bots import Bot
from tests.stand_ins.model import serve_model

ANN, BOB = Person("console", "ann", "Ann"), Person("console", "bob", "Bob")
GUS, ME = Person("console", "gus", "Gus", "guest"), Person("console", "helper", "helper", "bot")
CLASSES = {"peek": "read", "note": "write", "pay": "irreversible"}
ROOM, ROOT = "room", "m0"

_driver = ContextVar("driver")


class Machine:
    async def open(self, folder, provider):
        self.stack, self.skew, self.numbers = AsyncExitStack(), 0, count()
        self.drivers, self.pending, self.answered, self.calls = {}, [], [], []
        self.model = await self.stack.enter_async_context(serve_model())
        bot, agent = Bot(folder), {"tools": ["ask_person"], "max_steps": 6, "cooldown_seconds": 60}
        bot.configure({"models": {"default": self.model.config(provider)}, "agents": {"helper": agent}})
        real_now = database.now
        self.stack.enter_context(patch.object(database, "now", lambda: real_now() + self.skew))
        self.stack.enter_context(patch.object(Equipment, "_declared", lambda *_: map(self._tool, CLASSES)))
        self.workspace = await self.stack.enter_async_context(opened(load(bot.path)))
        self.store = self.workspace.store
        self.workspace.equipment = Equipment(self.workspace.loaded)
        self.stack.push_async_callback(self.workspace.equipment.roster.close)
        self.stack.push_async_callback(self.crash)
        await messages.take(self._desk(), Message(ROOM, ROOT, ANN, "Begin.", 0, direct=True))
        async with self.store.reading() as tx:
            self.id = (await tasks.in_thread(tx, "console", ROOM, ROOT)).id

    async def read(self):
        """The task, and its record as the database has it."""
        async with self.store.reading() as tx:
            rows = await tx.run("SELECT body FROM steps WHERE task = :id ORDER BY seq", id=self.id)
            return await tasks.get(tx, self.id), Record(s.CODEC.validate_json(row["body"]) for row in rows)

    async def say(self, person, text):
        id = f"m{next(self.numbers) + 1}"
        await messages.take(self._desk(), Message(ROOM, id, person, text, 0, ROOT, direct=person != GUS))
        return id

    async def edit(self, id):
        message = Message(ROOM, id, ANN, f"Edit {next(self.numbers)}.", 0, ROOT, direct=True)
        await changes.edited(self._desk(), Edited(message, ()))

    async def delete(self, id):
        await changes.deleted(self._desk(), Deleted(ROOM, id))

    async def click(self, person, control, card=None):
        key = card and f"{self.id}.{card.step.seq}"
        await controls.clicked(self._desk(), Click(ROOM, ROOT, key, person, control))

    def drive(self):
        """Any driver that is at work goes on too, unaware."""

        async def run():
            _driver.set(asyncio.current_task())
            await advance(self.workspace, self.id, poked)

        poked = asyncio.Event()
        self.drivers[asyncio.create_task(run())] = poked

    async def crash(self):
        for driver in self.drivers:
            driver.cancel()
        await asyncio.gather(*self.drivers, return_exceptions=True)
        self.drivers.clear()
        self.store.records.clear()

    @property
    def asking(self):
        """The requests that the model has not answered yet."""
        return [r for r in self.model.requests if not r.closed and id(r) not in self.answered]

    def reply(self, request, reply):
        self.answered.append(id(request))
        request.reply(reply)

    async def settle(self):
        """Go on until every driver waits for the model or a tool, and start one if the task is due."""
        for poked in self.drivers.values():
            poked.set()
        calm = 0
        async with asyncio.timeout(60):
            while calm < 3:
                await asyncio.sleep(0.001)
                for driver in [driver for driver in self.drivers if driver.done()]:
                    del self.drivers[driver]
                    driver.result()
                async with self.store.reading() as tx:
                    due = not self.drivers and (await tasks.due(tx))[0]
                if due:
                    self.drive()
                waiting = len(self.asking) + len({driver for driver, _ in self.pending})
                poked = any(poked.is_set() for poked in self.drivers.values())
                calm = calm + 1 if waiting == len(self.drivers) and not poked else 0

    def _desk(self):
        return Desk(self.workspace, "helper", SimpleNamespace(me=ME), None, f"event{next(self.numbers)}")

    def _tool(self, name):
        async def run(context, arguments):
            self.calls.append((name, arguments["code"]))
            self.pending.append(entry := (_driver.get(), asyncio.get_running_loop().create_future()))
            try:
                if await entry[1] == "unsure":
                    raise Unsure("It timed out.")
                return "Done."
            finally:
                self.pending.remove(entry)

        return Tool(name, name, {"type": "object"}, CLASSES[name], lambda arguments: name, run)
