"""Puts what a task should show into the outbox."""

import time

from adapters.posts import Post
from bot.core.words import BROKEN
from bot.core.workspace import Workspace
from bot.delivery.view.entries import entries, root_key
from bot.delivery.view.states import zone_for
from bot.delivery.view.thread import Scene
from bot.delivery.view.wanted import Wanted
from storage import outbox, signals, tasks
from storage.database import Store
from storage.journal import Journal
from storage.outbox import OutboxEntry

FIRST_PAINT = 0.2
"""Seconds. A quicker answer is its own sign of life."""
MOST_PAINTS_A_SECOND = 50


def pause_between_paints(age: float, platform: str) -> float:
    """The seconds between edits, which grow with age: about 120 edits in ten minutes, under 300 in a day."""
    return max(0.2 if platform == "console" else 1, age / 30)


class Painter:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._painted: dict[str, OutboxEntry] = {}
        self._began = time.monotonic()
        self._painted_at, self._pause = self._began, FIRST_PAINT

    def due_in(self) -> float:
        """The seconds until the next paint. With very many tasks at work, progress gives way to answers."""
        pause = max(self._pause, self._workspace.store.working / MOST_PAINTS_A_SECOND)
        return self._painted_at + pause - time.monotonic()

    async def paint(
        self, journal: Journal, draft: str = "", setback: str = "", output: str = "", *, paused: bool = False
    ) -> None:
        self._painted_at = time.monotonic()
        self._pause = pause_between_paints(self._painted_at - self._began, journal.task.platform)
        workspace, task, tx = self._workspace, journal.task, journal.tx
        scene = Scene(
            task,
            journal.record,
            workspace.config.agents[task.agent],
            workspace.roles,
            tx.now,
            workspace.paths.page(task),
            tx.store.secrets.hide_so_far(draft),
            tx.store.secrets.hide(setback),
            paused,
            await journal.held_up(),
            zone=await zone_for(journal, workspace.roles),
            output=output,
        )
        home = await tasks.home_of(tx, task)
        has_root = bool(home.thread or await outbox.get(tx, home.account, root_key(home)))
        wanted = entries(scene, home, workspace.identities.reach, workspace.paths.post, has_root=has_root)
        changed = [entry for entry in wanted if self._painted.get(entry.key) != entry]
        await outbox.want(tx, *changed)
        if task.parent and changed:  # One of its cards has opened or closed.
            tx.signal(signals.TASK_DUE, task.home)
        self._painted.update((entry.key, entry) for entry in changed)

    def forget(self) -> None:
        """Forget what has been painted, so that what a failed transaction lost is written again."""
        self._painted.clear()


async def say_it_is_stuck(store: Store, id: str) -> None:
    """Tell a task's thread, once, that it is stuck. The record is not read, as it may be what is broken."""
    wanted = Wanted(Post("notice", text=f"{BROKEN} I keep trying.")).encoded()
    async with store.transaction() as tx:
        if (task := await tasks.find(tx, id)) and (home := await tasks.home_of(tx, task)).thread:
            entry = OutboxEntry(f"{id}.stuck", home.account, wanted, home.room, thread=home.thread, about=id)
            await outbox.want(tx, entry)
