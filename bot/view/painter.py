"""Puts what a task should show into the outbox, for its thread and for wherever its cards are copied."""

import time
from collections.abc import Iterator
from dataclasses import replace

from adapters.markdown import literal
from adapters.posts import STATE_EMOJI, Post
from bot.models.interface import Draft
from bot.view import reply
from bot.view.thread import Scene, Shown, shown
from bot.view.wanted import Wanted
from bot.view.words import STATES
from bot.workspace import Workspace
from storage import outbox
from storage.chat import Person
from storage.journal import Journal
from storage.outbox import Entry
from storage.record import Card, Run

FIRST_PAINT = 0.2
"""Seconds. A quicker answer is its own sign of life."""


def card_key(task: str, card: int) -> str:
    return f"{task}.{card}"


class Painter:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._painted: dict[str, Entry] = {}
        self._began = time.monotonic()
        self._due = self._began + FIRST_PAINT

    def due_in(self) -> float:
        return self._due - time.monotonic()

    async def paint(self, journal: Journal, draft: Draft | None = None, *, paused: bool = False) -> None:
        # Edits thin out as a run ages: about 120 in ten minutes, and under 300 in a day.
        self._due = time.monotonic() + max(1, (time.monotonic() - self._began) / 30)
        workspace, task, tx = self._workspace, journal.task, journal.tx
        hide = tx.store.secrets.hide
        scene = Scene(task, journal.record, workspace.config.agents[task.agent], workspace.roles, tx.now)
        if draft:
            scene = replace(scene, draft=hide("".join(draft.pieces)), setback=hide(draft.setback))
        entries = self._entries(replace(scene, paused=paused))
        changed = [entry for entry in entries if self._painted.get(entry.key) != entry]
        await outbox.want(tx, *changed)
        tx.after_commit(lambda: self._painted.update((entry.key, entry) for entry in changed))

    def _entries(self, scene: Scene) -> Iterator[Entry]:
        task, record = scene.task, scene.record

        def entry(name: str, step: int, wanted: Wanted) -> Entry:
            key = f"{task.id}.{name}"
            return Entry(key, task.account, wanted.encoded(), task.room, None, task.thread, task.id, step)

        for run in record.runs[-1:]:
            for item in shown(scene, run):
                here = entry(f"{item.step}{item.part}", item.step, item.wanted)
                if task.thread in record.erased:
                    yield from _without_a_thread(here, item, run, task.requester)
                else:
                    yield here
                if item.card and item.wanted.post:
                    yield from self._copies(scene, item.card, item.wanted.post, here)
        if scene.paused and record.wanted and not record.run:
            text = "An admin has paused me. I will start on this once they resume me."
            yield entry(f"paused{len(record.runs)}", len(record.steps), Wanted(Post("notice", text=text)))
        if task.thread not in record.erased:
            yield entry("state", 0, Wanted(mark=STATE_EMOJI[record.state]))

    def _copies(self, scene: Scene, card: Card, post: Post, original: Entry) -> Iterator[Entry]:
        task = scene.task
        asker = f"From {literal(task.requester.name)}'s task “{literal(task.title)}”."
        copy = replace(post, text=f"{asker}\n\n{post.text}", notify=(), state=None)
        loose = replace(original, room=None, thread=None)
        for name in scene.agent.approvers if card.state == "approval" else ():
            if reach := self._workspace.reach(task.agent, name, task.platform):
                account, id = reach
                approver = Person(account.partition("/")[0], id, name.capitalize())
                wanted = Wanted(replace(copy, notify=() if card.closed_by else (approver,))).encoded()
                yield replace(loose, key=f"{original.key}.{name}", account=account, person=id, wanted=wanted)
        for number, place in enumerate(card.copied.copies if card.copied else ()):
            there = replace(loose, key=f"{original.key}.{number}c", account=place.account, room=place.room)
            if place.whole:
                yield replace(there, wanted=Wanted(copy).encoded())
            else:
                text = "A task that not everyone here can open needs a person. DM me “tasks” to see yours."
                status = "Settled" if card.closed_by else STATES[card.state]
                yield replace(
                    there, task=None, wanted=Wanted(Post("notice", text=text, status=status)).encoded()
                )


def _without_a_thread(entry: Entry, item: Shown, run: Run, requester: Person) -> Iterator[Entry]:
    """The root is deleted, so nothing more is posted under it. Changes that stay are told by DM."""
    yield replace(
        entry,
        wanted=replace(item.wanted, keep="if sent").encoded()
        if item.wanted.keep == "always"
        else entry.wanted,
    )
    if item.wanted.post and item.wanted.post.kind == "answer" and run.stopped_by and reply.changes(run):
        yield replace(entry, key=f"{entry.key}.dm", room=None, thread=None, person=requester.id)
