"""A family of tasks on real SQLite, where nothing happens until a test says so.

The intake, the run loop, the sender, backups and deletion are the real ones. The platform is in memory.
"""

import asyncio
from contextlib import AsyncExitStack, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import count
from types import SimpleNamespace
from unittest.mock import patch

from adapters.errors import PlatformError, Unavailable
from adapters.events import Click, Deleted, Edited
from adapters.interface import Found, Limit
from bot.app.upkeep import archive, people, restoring
from bot.core.config.load import load
from bot.core.refusals import Refusal
from bot.core.workspace import opened
from bot.delivery.sending.sender import Sender
from bot.engine.agents.resources import Resources
from bot.engine.run.advance import advance
from bot.engine.runtime import Runtime
from bot.operations.caller import Caller
from bot.operations.tasks import deciding
from bot.operations.tools.catalogue import own_tools
from bot.surfaces.chat import changes, controls, messages
from bot.surfaces.chat.incoming import Incoming
from skills.tool import Tool, Unsure
from storage import database, signals, tasks
from storage import steps as s
from storage.chat import Message, Person
from storage.record import Record
from tests.bots import Bot
from tests.stand_ins.model import serve_model

ANN, BOB, ADA, EVE = (Person("mattermost", name, name.capitalize()) for name in ("ann", "bob", "ada", "eve"))
"""Ann asks. Ada is an admin, and so was Eve until her account was closed."""
GUS, ME = Person("mattermost", "gus", "Gus", "guest"), Person("mattermost", "helper", "helper", "bot")
CLASSES = {"peek": "read", "note": "write", "edit": "write", "pay": "irreversible"}
"""An edit can be cut short, as a shell command can."""
ROOM, ROOT, ACCOUNT = "room", "m0", "mattermost/helper"
CENT, EXPIRY = 10_000, 100_000
_driver = ContextVar("driver")


@dataclass(frozen=True)
class Setup:
    """The config, as far as it matters here."""

    helper_asks: bool = False
    helper_has_a_grant: bool = False
    scout_has_a_grant: bool = False
    scout_is_a_delegate: bool = False
    bob_approves: bool = False
    pay_has_a_rule: bool = False
    """Bob approves it, may allow it for a task, and has `EXPIRY` to do so."""
    grants_are_for_even_codes: bool = False
    helper_is_gone: bool = False
    scout_is_gone: bool = False
    monthly_cents: float | None = None
    run_cents: float | None = None

    def config(self, model):
        def grant(given):
            when = {"code": "*[02468]"} if self.grants_are_for_even_codes else {}
            return {"pay": {"granted_by": "ada", "runs_without_asking": True, "when": when}} if given else {}

        rule = {"approvers": ["bob"], "expires_seconds": EXPIRY / 1000, "allow_for_task": True}
        common = {"tools": ["ask_person", "wait", "delegate", "plan"], "max_steps": 3, "auto_continue": 1}
        helper = common | {
            "cooldown_seconds": 60,
            "ask": ["note"] * self.helper_asks,
            "grants": grant(self.helper_has_a_grant),
            "delegates": ["scout"] * (self.scout_is_a_delegate and not self.scout_is_gone),
            "approvers": ["bob"] * self.bob_approves,
            "approvals": {"pay": rule} if self.pay_has_a_rule else {},
            "max_cost": self.run_cents and self.run_cents / 100,
            "mattermost": {"url": "http://127.0.0.1:9", "token": "never-used-token"},
        }
        return {
            "models": {"default": model | {"prices": {"input": 0, "output": 500}, "max_tokens": 20}},
            "limits": {"monthly_cost": self.monthly_cents and self.monthly_cents / 100},
            "people": {p.id: {"mattermost": p.id, "admin": p in (ADA, EVE)} for p in (ANN, BOB, ADA, EVE)},
            "agents": {
                "renamed" if self.helper_is_gone else "helper": helper,
                "scout": None if self.scout_is_gone else common | {"grants": grant(self.scout_has_a_grant)},
            },
        }


class Platform:
    """An account's directory and writer. `trouble` is "", "down" or "loses receipts"."""

    has_buttons, leaves_tombstones, posts_quietly = True, False, True

    def __init__(self):
        self.trouble, self.posts, self.marks = "", {}, []

    def _reach(self, answer=None):
        if self.trouble == "down":
            raise Unavailable("The platform is down.")
        return answer

    async def time_zone(self, person):
        return ""

    async def person(self, id):
        known = {person.id: person for person in (ANN, BOB, ADA, GUS)}
        return self._reach(known.get(id) or Person("mattermost", id, "Eve", "guest"))

    async def members(self, room):
        return self._reach({"ann", "bob", "ada", "eve", "gus"})

    async def dm(self, person):
        return self._reach(f"dm-{person}")

    async def post(self, place, mark, page):
        self.marks.append(self._reach(mark))
        await self.edit(place, mark, mark, page)
        return mark

    async def edit(self, place, message, mark, page):
        self.posts[message] = self._reach(page)
        if self.trouble:
            raise Unavailable("No answer came.")

    async def find(self, place, mark):
        return self._reach(Found(mark, 0) if mark in self.posts else None)

    async def delete(self, room, message):
        self.posts.pop(self._reach(message), None)

    async def react(self, room, message, emoji):
        return self._reach(emoji)

    async def unreact(self, room, message, reaction):
        self._reach()

    def render(self, key, post):
        return [{"kind": post.kind, "text": post.text, "status": post.status}]

    def limit(self, action, room):
        return Limit(action, 1000, 1000)


@dataclass
class Running:
    """A tool call that waits for the test to end it."""

    tool: str
    code: str
    agents: list[str]
    """Of its task, and of each task above that."""
    task: str
    driver: asyncio.Task
    ending: asyncio.Future


class Machine:
    async def open(self, folder, provider, setup, watch):
        """`watch` is called with each `Running` as it starts, and again if its outcome is hidden."""
        self.stack, self.skew, self.numbers, self.watch = AsyncExitStack(), 0, count(), watch
        self.drivers, self.pending, self.answered = {}, [], []
        self.folder, self.provider, self.platform = folder, provider, Platform()
        self.model = await self.stack.enter_async_context(serve_model())
        real_now = database.now
        self.stack.enter_context(patch.object(database, "now", lambda: real_now() + self.skew))
        self.stack.enter_context(patch.object(Resources, "_declared", lambda *_: map(self._tool, CLASSES)))
        await self.start(setup)
        self.stack.push_async_callback(self.kill)
        await messages.take(self._incoming(), Message(ROOM, ROOT, ANN, "Begin.", 0, direct=True))
        async with self.store.reading() as tx:
            self.id = (await tasks.in_thread(tx, "mattermost", ROOM, ROOT)).id

    async def start(self, setup):
        bot, self.process, self.signalled, self.tried = Bot(self.folder), AsyncExitStack(), set(), set()
        bot.configure(setup.config(self.model.config(self.provider)))
        self.loaded = load(bot.path)
        self.workspace = await self.process.enter_async_context(opened(self.loaded, as_the_bot=True))
        self.store = self.workspace.store
        self.store.listen(signals.TASK_DUE, self.signalled.add)
        self.runtime = Runtime(self.workspace, Resources(self.loaded, own_tools))
        self.process.push_async_callback(self.runtime.resources.roster.close)
        await self.runtime.resources.roster.learn_rates(self.store)
        await self.workspace.identities.learn(
            {f"mattermost {name}": name for name in self.loaded.config.people}
        )
        for handle in self.loaded.config.agents:
            self.process.enter_context(
                self.workspace.connections.registered(f"mattermost/{handle}", self.platform)
            )

    async def kill(self):
        await self.crash()
        await self.process.aclose()

    async def crash(self):
        for driver in self.drivers:
            driver.cancel()
        await asyncio.gather(*self.drivers, return_exceptions=True)
        self.drivers.clear()
        self.tried.clear()
        self.store.records.clear()

    async def ask_to_shut_down(self):
        self.runtime.closing = True

    async def back_up(self):
        self.backup = self.folder / f"backup{next(self.numbers)}.zip"
        await asyncio.to_thread(archive.write, self.loaded, self.backup)

    async def restore(self):
        await restoring.restore(self.loaded, self.backup)

    async def delete_person(self, person):
        await people.delete_person(self.workspace, person)
        self.store.records.clear()

    async def read(self):
        """Every task with its record, read afresh from what is stored."""
        async with self.store.reading() as tx:
            found = {
                task.id: (task, Record()) for task in await tasks.select(tx, "1 = 1 ORDER BY created_at")
            }
            for row in await tx.run("SELECT task, body FROM steps ORDER BY seq"):
                found[row["task"]][1].apply(s.CODEC.validate_json(row["body"]))
        return found

    async def say(self, person, text):
        id = f"m{next(self.numbers) + 1}"
        await messages.take(self._incoming(), Message(ROOM, id, person, text, 0, ROOT, direct=person != GUS))
        return id

    async def edit(self, id):
        message = Message(ROOM, id, ANN, f"Edit {next(self.numbers)}.", 0, ROOT, direct=True)
        await changes.edited(self._incoming(), Edited(message, ()))

    async def delete(self, id):
        await changes.deleted(self._incoming(), Deleted(ROOM, id))

    async def click(self, person, control, task=None, card=None, **form):
        key = card and self.workspace.paths.post(task, card.step)
        with suppress(PlatformError, Refusal):
            person = await self.platform.person(person.id)
            await controls.clicked(self._incoming(), Click(ROOM, ROOT, key, person, control, **form))

    async def use_the_api(self, person, control, task, card, **choice):
        caller, choice = Caller(self.workspace, person, "api"), deciding.Choice(**choice)
        with suppress(Refusal):
            await deciding.control(caller, task, control, card=card.step.seq, choice=choice)

    async def send(self):
        """Give the outbox one try."""
        account = SimpleNamespace(writer=self.platform, directory=self.platform)
        sender = Sender(self.store, ACCOUNT, account, lambda: True)
        await sender.start()
        await sender.close(30)

    def drive(self, task):
        """Any driver that is at work goes on too, unaware."""

        async def run():
            _driver.set(asyncio.current_task())
            await advance(self.runtime, task, poked)

        poked = asyncio.Event()
        self.drivers[asyncio.create_task(run())] = task, poked

    @property
    def asking(self):
        """The requests that the model has not answered yet."""
        return [r for r in self.model.requests if not r.closed and id(r) not in self.answered]

    def reply(self, request, reply):
        self.answered.append(id(request))
        request.reply(reply)

    async def settle(self):
        """Go on until every driver waits for the model or a tool, and start one for each task that is due."""
        for _, poked in self.drivers.values():
            poked.set()
        calm = 0
        async with asyncio.timeout(60):
            while calm < 3:
                await asyncio.sleep(0.001)
                for driver in [driver for driver in self.drivers if driver.done()]:
                    del self.drivers[driver]
                    driver.result()
                await self._wake()
                waiting = len(self.asking) + len({running.driver for running in self.pending})
                poked = any(poked.is_set() for _, poked in self.drivers.values())
                calm = calm + 1 if waiting == len(self.drivers) and not poked else 0

    async def _wake(self):
        async with self.store.reading() as tx:
            due = {
                (t.id, t.length, t.wake_at) for t in await tasks.select(tx, "wake_at <= :now")
            } - self.tried
        self.tried |= due
        woken = {*self.signalled, *(id for id, *_ in due)} if not self.runtime.closing else ()
        for task in sorted(woken):
            if at_work := [poked for id, poked in self.drivers.values() if id == task]:
                if task in self.signalled:
                    at_work[-1].set()
                self.tried -= {each for each in due if each[0] == task}
            else:
                self.drive(task)
        self.signalled.clear()

    def _incoming(self):
        account = SimpleNamespace(me=ME, directory=self.platform)
        return Incoming(self.workspace, "helper", account, None, f"event{next(self.numbers)}")

    def _tool(self, name):
        async def run(context, arguments):
            async with context.store.reading() as tx:
                agents = [task.agent for task in await tasks.lineage(tx, context.task)]
            ending = asyncio.get_running_loop().create_future()
            self.pending.append(
                running := Running(name, arguments["code"], agents, context.task.id, _driver.get(), ending)
            )
            self.watch(running, "started")
            try:
                if await ending == "unsure":
                    raise Unsure("It timed out.")
                return "Done."
            except BaseException:
                self.watch(running, "hidden")
                raise
            finally:
                self.pending.remove(running)

        return Tool(
            name, name, {"type": "object"}, CLASSES[name], lambda _: name, run, stoppable=name == "edit"
        )
