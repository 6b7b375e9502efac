"""Everything that one run shows in its thread, in order. Pure."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from adapters.markdown import literal
from adapters.posts import Post
from bot.core.config import times
from bot.core.config.schema import Agent
from bot.core.words import STATES, awaited, one_line
from bot.delivery.view import attachments, reply
from bot.delivery.view.cards import allowance_post, card_post, waits_for
from bot.delivery.view.wanted import Wanted
from gate.roles import Roles
from storage.chat import Person, State
from storage.record import CardHistory, Record, Run, Use
from storage.steps import Decided, Expired, Step
from storage.tasks import UNATTENDED, Task

NOTIFY_AFTER = 20_000
"""Whoever asked has looked away by then, so the answer is a new message."""
MAY_STAY_SILENT_FOR = 5_000

CHILD_FIRST = "A decision on the card above comes first. I will read your reply once that part has ended."
UNPOSTED = "I could not post this in its thread or by DM. An admin can find the cause in my log."
_MOVED = Wanted(Post("progress", status="Continued below"), "no longer")


@dataclass(frozen=True, slots=True)
class Scene:
    task: Task
    record: Record
    agent: Agent
    roles: Roles
    now: int
    link: str = ""
    draft: str = ""
    setback: str = ""
    paused: bool = False
    held_up: State | None = None
    """The state of a child that waits for a person."""
    unposted: frozenset[int] = frozenset()
    """The steps whose posts the platform refused."""
    in_chat: bool = True
    """False where a reply is never a control: on a task's page, and in the CLI and the API."""
    output: str = ""
    """The latest output of the command that is running, in Markdown and without secrets."""
    zone: str = "UTC"
    """The requester's time zone, while the task waits."""

    def is_unasked(self, run: Run) -> bool:
        """Tell whether a trigger or an outside event started a run, so that nobody is looking."""
        return run.by_event or (self.task.origin in UNATTENDED and run is self.record.runs[0])


@dataclass(frozen=True, slots=True)
class Shown:
    step: int
    """Its place in the thread, and its name in the outbox."""
    wanted: Wanted
    card: CardHistory | None = None
    part: str = ""
    """Tells it from another post at the same step."""
    about_a_card: bool = False
    """A subtask shows only its cards, and these."""


def shown(scene: Scene, run: Run) -> list[Shown]:
    posts = [*_reply(scene, run), *_cards(scene, run)]
    for gathered in attachments.gathered_in(scene.record, run):
        if gathered.heard:
            posts.append(Shown(gathered.seq, Wanted(attachments.heard(gathered))))
    for use in run.uses:
        if use.result and (tag := use.result.tag):
            posts.append(Shown(use.result.seq, Wanted(Post("notice", text=tag.text, notify=(tag.person,)))))
        if use.result and (why := _why_it_lapsed(use)):
            text = literal(f"Not done: {one_line(use.call.label, 150)}. {one_line(why, 400)}")
            posts.append(Shown(use.result.seq, Wanted(Post("notice", text=text))))
        if use.held:
            posts.append(Shown(use.held.seq, Wanted(Post("notice", text=CHILD_FIRST))))
    for step in scene.unposted.intersection(post.step for post in posts):
        posts.append(Shown(step, Wanted(Post("notice", text=UNPOSTED)), part="u"))
    return sorted(posts, key=lambda post: post.step)


def _why_it_lapsed(use: Use) -> str:
    """Say why an approved call came to nothing after its wait, whatever the model makes of it."""
    if not (use.waits and use.result and use.cards and use.cards[-1].state == "approval"):
        return ""
    if use.result.outcome == "stopped":
        return "A new message came first, so it needs a new approval."
    return use.result.text.removeprefix("Not run. ") if use.result.outcome == "failed" else ""


def _reply(scene: Scene, run: Run) -> Iterator[Shown]:
    *earlier, anchor = run.anchors
    yield from (Shown(step, _MOVED, part="r") for step in earlier)
    if not (end := run.end):
        yield Shown(anchor, _progress(scene, run), part="r")
        return
    if end.silent:
        yield Shown(anchor, Wanted(Post("progress", status="Nothing to add"), "no longer"), part="r")
        return
    post = replace(reply.ending(scene.record, run, end, scene.agent), link=scene.link)
    if scene.in_chat and scene.task.platform != "console":  # The console draws them in place.
        post = replace(post, files=post.files + attachments.diagrams(post.text))
    expected = end.ending == "finished" or run.stopped_by
    comes_back = (run.woken or scene.is_unasked(run)) and not run.stopped_by
    if expected and not comes_back and end.at - run.start.at <= NOTIFY_AFTER:
        yield Shown(anchor, Wanted(post), part="r")
    else:
        yield Shown(anchor, _MOVED, part="r")
        yield Shown(end.seq, Wanted(replace(post, notify=(scene.task.requester,))))


def _progress(scene: Scene, run: Run) -> Wanted:
    post = reply.progress(scene.record, run, scene.now, scene.draft, scene.setback, scene.output)
    passing = bool(run.woken) or scene.now - run.start.at > NOTIFY_AFTER
    post = replace(post, link=scene.link, passing=passing)
    if scene.record.state == "waiting" and (waiting := scene.record.waiting):
        until = awaited(one_line(waiting.what, 200), times.with_zone(waiting.until, scene.zone))
        status = f"{STATES['waiting']} {until} · A reply ends the wait"
        return Wanted(replace(post, doing=(), status=status, state="waiting", passing=True))
    if scene.paused and not scene.record.card:
        return Wanted(replace(post, doing=(), status="Paused by an admin · It goes on once they resume me"))
    if scene.held_up:
        status = f"{STATES[scene.held_up]} · See the card below"
        return Wanted(replace(post, status=status, state=scene.held_up))
    follow_up = run is not scene.record.runs[0]
    undecided = follow_up and not (post.text or run.uses) and scene.now - run.start.at < MAY_STAY_SILENT_FOR
    return Wanted(post, "if sent" if scene.record.card or undecided else "always")


def _cards(scene: Scene, run: Run) -> Iterator[Shown]:
    task = scene.task
    for use in run.uses:
        for card in (card for card in use.cards if card.step.call == use.call.id):
            post = replace(card_post(task, card, use, scene.roles, in_chat=scene.in_chat), link=scene.link)
            if task.parent:
                post = replace(post, text=f"_From {task.agent}, on “{literal(task.title)}”._\n\n{post.text}")
            yield Shown(card.step.seq, Wanted(post), card)
            for step, text, notify in _about(scene, card):
                yield Shown(step.seq, Wanted(Post("notice", text=text, notify=notify)), about_a_card=True)
            yield from allowance(scene, card)


def allowance(scene: Scene, card: CardHistory) -> Iterator[Shown]:
    """The notice of what was allowed on this card, if anything was. It can change after its run has ended."""
    if isinstance(decision := card.closed_by, Decided) and decision.verdict == "allow":
        yield Shown(decision.seq, Wanted(allowance_post(card, in_chat=scene.in_chat)), about_a_card=True)


def _about(scene: Scene, card: CardHistory) -> Iterator[tuple[Step, str, tuple[Person, ...]]]:
    """What the thread is told while a card waits: at which step, in which words, and whom it notifies."""
    who = literal(waits_for(scene.task, card, scene.roles))
    if card.held:
        yield card.held, f"A decision from {who} comes first. I will read your reply right after it.", ()
    for failed in card.failed_edits:
        why = literal(one_line(failed.why, 500))
        yield failed, f"That edit did not work, so the card stands as it was. {why}", ()
    if card.escalated:
        yield card.escalated, f"Nobody has decided yet, so this now waits for {who}.", _deciders(scene, card)
    if card.reminded:
        stop = "reply “stop”" if scene.in_chat else "stop the task"
        text = f"This has waited a day for {who}. Answer it above, or {stop}."
        yield card.reminded, text, _deciders(scene, card)
    if isinstance(card.closed_by, Expired):
        text = "The card above has expired, so nothing on it ran. Ask me again if it is still needed."
        yield card.closed_by, text, (scene.task.requester,)


def _deciders(scene: Scene, card: CardHistory) -> tuple[Person, ...]:
    """The requester, and those of the approvers who are on this platform."""
    platform, roles = scene.task.platform, scene.roles
    ids = {name: roles.accounts(name).get(platform) for name in roles.people_for(scene.task, card)}
    return scene.task.requester, *(Person(platform, id, name.capitalize()) for name, id in ids.items() if id)
