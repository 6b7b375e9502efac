"""What the console, the CLI and the API draw a task's thread from."""

from bot.core.config.schema import Agent, Config
from bot.delivery.view.entries import root_key
from bot.delivery.view.states import zone_for
from bot.delivery.view.thread import Scene
from bot.delivery.view.wanted import Wanted
from gate.roles import Roles
from storage import notes, outbox
from storage.database import Transaction
from storage.journal import Journal
from storage.tasks import Task


async def scene_of(tx: Transaction, config: Config, roles: Roles, task: Task) -> Scene:
    journal = await Journal.of(tx, task.id)
    return Scene(
        journal.task,
        journal.record,
        config.agents.get(task.agent) or Agent(),
        roles,
        tx.now,
        paused=task.agent in await notes.read(tx, "paused"),
        held_up=await journal.held_up(),
        unposted=await _unposted(tx, journal.task),
        in_chat=False,
        zone=await zone_for(journal, roles),
    )


async def _unposted(tx: Transaction, task: Task) -> frozenset[int]:
    """The steps of answers and open cards that were given up on, or whose thread's root was."""
    rows = await outbox.unsent(tx, task.id, task.home)
    needed = [(row, it.post) for row in rows if (it := Wanted.decoded(row["wanted"])).keep == "always"]
    rootless = any(row["key"] == root_key(task) for row, _ in needed)
    own = ((row, post) for row, post in needed if row["task"] == task.id and (rootless or not row["pending"]))
    return frozenset(row["step"] for row, post in own if post and post.state and post.kind != "progress")
