"""A task's outbox entries: for its thread, and for wherever its cards are copied. Pure."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from adapters.markdown import literal
from adapters.posts import STATE_EMOJI, Post
from bot.core.words import STATES, clipped
from bot.delivery.view import reply
from bot.delivery.view.thread import Scene, Shown, allowance, shown
from bot.delivery.view.wanted import Keep, Wanted
from storage.chat import Person
from storage.outbox import Kind, OutboxEntry
from storage.record import CardHistory, Record, Run
from storage.steps import Erased, Said, Step
from storage.tasks import UNATTENDED, Task, account_name

Reach = Callable[[str, str, str], tuple[str, str]]
MOST_RELAYED = 20
PAUSED = "An admin has paused me. I will start on this once they resume me."
POINTER = "A task that not everyone here can open needs a person. DM me “tasks” to see yours."


def entries(
    scene: Scene, home: Task, reach: Reach, key_of: Callable[[Task, Step], str], *, has_root: bool
) -> Iterator[OutboxEntry]:
    """The entries that show a task's latest run. Those of a child show only its cards.

    `has_root` says that the outbox holds the root already. Once something needs it, it stays needed.
    """
    task, record = scene.task, scene.record
    rootless = _is_rootless(record, home.thread)

    in_thread = partial(OutboxEntry, room=home.room, thread=home.thread, task=task.id, lane=home.id)

    def entry(kind: Kind, key: str, step: int, wanted: Wanted) -> OutboxEntry:
        return in_thread(key, home.account, wanted.encoded(), step=step, held=home.thread is None, kind=kind)

    runs = [run for run in record.runs[-1:] if run.start.seq >= record.own_from]
    items = [(run, item) for run in runs for item in shown(scene, run)]
    items = [(run, item) for run, item in items if item.card or item.about_a_card or not task.parent]
    items = [(run, _held_back(item) if _works_unseen(scene, run) else item) for run, item in items]
    for run in runs:
        earlier = (card for seq, card in record.cards.items() if record.own_from <= seq < run.start.seq)
        items += [(run, item) for card in earlier if card.revoked for item in allowance(scene, card)]
    if home.thread is None and (items or not task.parent):
        wanted_now = home.origin in ("mention", "branch") or any(_needs_a_person(item) for _, item in items)
        if wanted_now or not (task.parent or has_root or home.origin in UNATTENDED):
            yield _root(home, "always" if wanted_now else "if quiet")
    for run, item in items:
        kind: Kind = "reply" if item.part == "r" else "post"
        here = entry(kind, key_of(task, record.steps[item.step]) + item.part, item.step, item.wanted)
        yield from _without_a_thread(here, item, run, task.requester) if rootless else [here]
        if item.card and item.wanted.post:
            yield from _copies(scene, item.card, item.wanted.post, here, reach)
    if task.parent or rootless:
        return
    for said in (said for said in record.relayed[-MOST_RELAYED:] if said.seq > record.own_from):
        text = f"**{literal(said.author.name)}, from {said.via}:** {literal(clipped(said.text, 1500))}"
        yield entry("relay", f"{key_of(task, said)}s", said.seq, Wanted(Post("notice", text=text)))
    if scene.paused and record.needs_answer and not record.run:
        key = f"{task.id}.paused{len(record.runs)}"
        yield entry("post", key, len(record.steps), Wanted(Post("notice", text=PAUSED)))
    if not _has_shown_nothing(scene):
        yield entry("mark", f"{task.id}.state", 0, Wanted(mark=STATE_EMOJI[scene.held_up or record.state]))


def root_key(task: Task) -> str:
    return f"{task.home}.root"


def _works_unseen(scene: Scene, run: Run) -> bool:
    """Tell whether a run shows no progress, since it may yet end with nothing to report."""
    had_a_card = scene.held_up or any(use.cards for use in run.uses)
    waits_in_view = run.by_event and scene.record.waiting
    return scene.is_unasked(run) and len(run.anchors) == 1 and not (had_a_card or waits_in_view)


def _held_back(item: Shown) -> Shown:
    is_progress = item.part == "r" and item.wanted.keep == "always" and not _needs_a_person(item)
    return replace(item, wanted=replace(item.wanted, keep="if sent")) if is_progress else item


def _has_shown_nothing(scene: Scene) -> bool:
    """Tell whether a trigger's task has had nothing to say so far. Subtasks may have shown cards."""
    record = scene.record
    unseen = (_works_unseen(scene, run) and (not run.end or run.end.silent) for run in record.runs)
    return scene.task.origin in UNATTENDED and not record.children and all(unseen)


def _is_rootless(record: Record, thread: str | None) -> bool:
    """Whether the thread's root has been deleted, and nobody has asked anything there since."""
    for step in reversed(record.steps) if thread in record.erased else ():
        if isinstance(step, Said) and step.role != "context":
            return False
        if isinstance(step, Erased) and step.message == thread:
            return True
    return False


def _needs_a_person(item: Shown) -> bool:
    return bool(item.wanted.post and (item.wanted.post.kind in ("card", "answer") or item.wanted.post.notify))


def _root(home: Task, keep: Keep) -> OutboxEntry:
    wanted = Wanted(Post("notice", text=home.source), keep, starts_thread=True).encoded()
    root = OutboxEntry(root_key(home), home.account, wanted, task=home.id, step=-1, lane=home.id, kind="root")
    return replace(root, room=home.room) if home.room else replace(root, person=home.requester.id)


def _copies(
    scene: Scene, card: CardHistory, post: Post, original: OutboxEntry, reach: Reach
) -> Iterator[OutboxEntry]:
    task = scene.task
    asker = f"From {literal(task.requester.name)}'s task “{literal(task.title)}”."
    copy = replace(post, text=f"{asker}\n\n{post.text}", notify=(), state=None)
    loose = replace(original, room=None, thread=None, held=False, kind="copy")
    told = {_digest(person.account): person for person in (card.copied.people if card.copied else ())}
    for name in scene.roles.people_for(task, card):
        told[name] = Person(*reach(task.agent, name, task.platform), name.capitalize())
    for name, person in told.items():
        wanted = Wanted(replace(copy, notify=() if card.closed_by else (person,)))
        key, account = f"{original.key}.{name}", account_name(person.platform, task.agent)
        yield replace(loose, key=key, lane=key, account=account, person=person.id, wanted=wanted.encoded())
    for number, place in enumerate(card.copied.copies if card.copied else ()):
        key = f"{original.key}.{number}c"
        there = replace(loose, key=key, lane=key, account=place.account, room=place.room)
        if place.whole:
            yield replace(there, wanted=Wanted(copy).encoded())
        else:
            status = "Settled" if card.closed_by else STATES[card.state]
            pointer = Wanted(Post("notice", text=POINTER, status=status)).encoded()
            yield replace(there, task=None, about=task.id, wanted=pointer)


def _digest(account: str) -> str:
    """Stands for an account in a post's key, which holds only letters, digits and a few signs."""
    return hashlib.blake2b(account.encode(), digest_size=6).hexdigest()


def _without_a_thread(entry: OutboxEntry, item: Shown, run: Run, requester: Person) -> Iterator[OutboxEntry]:
    """The entries for a post whose root is deleted. Nothing new goes there, and changes are told by DM."""
    only_if_sent = replace(item.wanted, keep="if sent")
    yield replace(entry, wanted=only_if_sent.encoded()) if item.wanted.keep == "always" else entry
    if item.wanted.post and item.wanted.post.kind == "answer" and run.stopped_by and reply.changes(run):
        yield replace(entry, key=f"{entry.key}.dm", room=None, thread=None, person=requester.id, kind="post")
