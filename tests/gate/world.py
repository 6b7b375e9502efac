"""A real workspace on SQLite, whose platforms are tables in memory.

The tests of this folder reach the code under `bot/` through this module alone.
"""

from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from unittest.mock import patch

from adapters.errors import Refused
from bot.core import refusals
from bot.core.access import still_a_member
from bot.core.config.load import Loaded
from bot.core.config.schema import Config
from bot.core.readable_rooms import readable_rooms
from bot.core.workspace import opened
from bot.engine.tasks.rooms import TaskRoom, all_could_open
from bot.operations import memory
from bot.operations.caller import Caller
from storage import database, tasks
from storage.journal import Journal
from storage.secrets import Secrets
from tests.gate.cast import ADA, ANN, ANN_ON_MATRIX, BOB, BOB_ON_MATRIX, CY, DAN, GUS, LINKED, OPENING, ROBO

__all__ = ["TaskRoom", "all_could_open", "memory", "readable_rooms", "refusals", "still_a_member"]

SECRET = "sk-0123456789abcdef"
SLACK = {"slack": {"bot_token": "xoxb-1", "app_token": "xapp-1"}}
MATRIX = {"matrix": {"homeserver": "https://x.org", "user_id": "@helper:x.org", "password": "pw"}}
TABLES = {
    "people": {
        "ann": {"slack": ANN.id, "matrix": ANN_ON_MATRIX.id},
        "bob": {"slack": BOB.id, "matrix": BOB_ON_MATRIX.id},
        "cy": {"slack": CY.id},
        "ada": {"slack": ADA.id, "admin": True},
        "eve": {},
    },
    "agents": {
        "helper": SLACK | MATRIX | {"notify": ["slack:#team", "slack:#wide", "matrix:#den:x"]},
        "strict": SLACK | {"approvers": ["bob", "cy"]},
        "paired": SLACK | {"two_approvals": ["deploy"]},
    },
}


@dataclass
class Platform:
    """Every agent on it is in every room."""

    people: tuple
    agent: str
    rooms: dict
    """From a room's id to its people."""
    public: dict
    """What `is_public` says, for the rooms where that is not False."""
    trouble: Exception | None = None
    asked: list = field(default_factory=list)

    def _room(self, room):
        assert room, "a platform cannot be asked about no room"
        if self.trouble:
            raise self.trouble
        if room not in self.rooms:
            raise Refused(f"There is no room {room}.")
        return self.rooms[room]

    async def members(self, room):
        self.asked.append(room)
        return {self.agent, *(person.id for person in self._room(room))}

    async def is_public(self, room):
        self._room(room)
        return self.public.get(room, False)

    async def person(self, id):
        assert id, "a platform cannot be asked about nobody"
        if self.trouble:
            raise self.trouble
        return next((person for person in self.people if person.id == id), None)

    async def named(self, room, name):
        return [person for person in self._room(room) if person.name == name]

    async def history(self, place, before, limit):
        self._room(place.room)
        return [(place.room, place.thread, before, limit)]

    async def link(self, room, message):
        return f"{room}/{message}"


class World:
    def __init__(self, workspace):
        self.workspace, self.store, self._accounts = workspace, workspace.store, {}
        self.slack = Platform(
            (ANN, BOB, CY, ADA, DAN, GUS, ROBO),
            "UHELPER",
            {
                "team": (ANN, BOB, ADA),
                "pair": (ANN, BOB),
                "wide": (ANN, BOB, ADA, DAN),
                "others": (BOB, DAN),
                "visited": (ANN, GUS, ROBO),
                "town": (ANN, BOB),
                "square": (ANN,),
                "space": (ANN,),
                "dm": (ANN,),
            },
            {"town": True, "square": True, "space": None},
        )
        self.matrix = Platform(
            (ANN_ON_MATRIX, BOB_ON_MATRIX),
            "@helper:x.org",
            {"den": (ANN_ON_MATRIX, BOB_ON_MATRIX), "hall": (ANN_ON_MATRIX,), "team": (BOB_ON_MATRIX,)},
            {"hall": True},
        )

    def connect(self, account):
        self._accounts[account] = stack = ExitStack()
        stack.enter_context(
            self.workspace.connections.registered(account, getattr(self, account.partition("/")[0]))
        )

    def disconnect(self, *accounts):
        for account in accounts:
            self._accounts.pop(account).close()

    def access(self, person, route="api"):
        return Caller(self.workspace, person, route)

    async def add(self, task, *steps, at=1):
        """Store a task, whose model has made one call if there are `steps`."""

        async def storing(tx):
            journal = await Journal.open(tx, await tasks.create(tx, task))
            journal.add(*(*OPENING, *steps) if steps else ())
            await journal.save_without_waking()
            return journal.task

        return await self.do(storing, at=at)

    def clock(self, at):
        return patch.object(database, "now", database.now if at is None else lambda: at)

    async def do(self, function, *arguments, at=None, **named):
        """Call a function that takes a transaction. `at` sets that transaction's clock."""
        with self.clock(at):
            async with self.store.transaction() as tx:
                return await function(tx, *arguments, **named)


@asynccontextmanager
async def open_world(folder):
    async with opened(Loaded(Config(**TABLES), folder, Secrets([SECRET])), as_the_bot=True) as workspace:
        world = World(workspace)
        await workspace.identities.learn(
            {f"{person.platform} {person.id}": person.id for person in LINKED}
            | {f"room slack:#{room}": room for room in world.slack.rooms}
            | {"room matrix:#den:x": "den"}
            | {"slack/helper": world.slack.agent, "matrix/helper": world.matrix.agent}
        )
        for account in ("slack/helper", "slack/strict", "slack/paired", "matrix/helper"):
            world.connect(account)
        yield world
