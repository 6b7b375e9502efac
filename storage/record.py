"""A task's steps, folded into where things stand."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import assert_never

from storage import deleted_messages
from storage import steps as s
from storage.cards import CardHistory as CardHistory
from storage.cards import Proposal
from storage.chat import Person, State
from storage.parts import Usage
from storage.uses import Child as Child
from storage.uses import Use as Use

WAITING: tuple[State, ...] = ("approval", "question", "unconfirmed")
"""The states in which a card waits."""
UNDER_WAY: tuple[State, ...] = ("working", "waiting", *WAITING)
MOST_WAKES = 50
"""How often a task may come back by itself without a word from a person."""


@dataclass(slots=True)
class Allowance:
    """What a run has used, to set against its limits."""

    calls: int = 0
    worked: int = 0
    failures: Counter[str] = field(default_factory=Counter)


@dataclass(slots=True)
class Unanswered:
    """How often a task has come back by itself since a person last spoke to it or decided on a card."""

    since: int = 0
    waits: set[str] = field(default_factory=set)
    """The calls that have been woken."""
    events: int = 0
    """How often outside events have had the model called."""

    @property
    def wakes(self) -> int:
        return len(self.waits) + self.events


@dataclass(slots=True)
class Run:
    start: s.RunStarted
    anchors: list[int]
    """The steps at which the living reply took a new place in the thread."""
    by_event: bool = False
    """An outside event started it, and no person."""
    woken: s.Woken | None = None
    """The end of its latest wait."""
    used: Allowance = field(default_factory=Allowance)
    uses: list[Use] = field(default_factory=list)
    answer: list[s.Replied] = field(default_factory=list)
    """The model's replies since its last tool call or new message. More than one if it was cut off."""
    failure: s.Interrupted | None = None
    turns: int = 0
    notes: list[s.Noted] = field(default_factory=list)
    rollovers: int = 0
    cost: int = 0
    """A roll-over renews the allowance, and not the money."""
    wrapping_up: s.WrappingUp | None = None
    stopped_by: s.StopAsked | None = None
    end: s.RunEnded | None = None

    @property
    def has_changes(self) -> bool:
        returned = (child.returned for use in self.uses for child in use.children)
        return any(use.may_have_changed for use in self.uses) or any(it and it.changes for it in returned)

    @property
    def said(self) -> str:
        return "".join(reply.text for reply in self.answer).strip()


class Record:
    def __init__(self, steps: Iterable[s.Step] = ()) -> None:
        self._start_afresh()
        for step in steps:
            self.apply(step)

    def _start_afresh(self) -> None:
        self.steps: list[s.Step] = []
        self.runs: list[Run] = []
        self.uses: dict[str, Use] = {}
        self.open_uses: list[Use] = []
        self.cards: dict[int, CardHistory] = {}
        self.card: CardHistory | None = None
        """The one card that waits now."""
        self.allowed: dict[str, CardHistory] = {}
        """The tools that run unasked for the rest of the task, each with the card that allowed it."""
        self.unread: list[s.Said] = []
        self.needs_answer = False
        """Whether something unread calls for the agent."""
        self.corrected = False
        """Whether some of that overrules even a call that has been approved."""
        self.gathered: dict[int, s.Gathered] = {}
        self.erased: set[str] = set()
        self.stop: s.StopAsked | None = None
        self.doubted: set[str] = set()
        """The signatures of calls whose outcome was ever unknown."""
        self.tags_in_a_row = 0
        self.unanswered = Unanswered()
        self.speakers: frozenset[Person] = frozenset()
        """Everyone who has instructed it."""
        self.relayed: list[s.Said] = []
        """What was said to it outside chat."""
        self.brief: s.Briefed | None = None
        self.children: dict[str, Child] = {}
        self.own_from = 0
        """The first step that is not a branch's copy."""
        self.branched_from: list[str] = []
        self.window = 0
        """About how many tokens the model's next prompt holds."""
        self.compacted: s.Compacted | None = None
        self.compactions_in_a_row = 0
        self._busy_until = 0

    @property
    def run(self) -> Run | None:
        """The run under way."""
        return self.runs[-1] if self.runs and not self.runs[-1].end else None

    @property
    def state(self) -> State:
        if self.card:
            return self.card.state
        if self.waiting and not (self.stop or self.corrected or self.runs[-1].failure):
            return "waiting"
        end = self.runs[-1].end if self.runs else None
        return end.ending if end and not self.needs_answer and not self.stop else "working"

    @property
    def waiting(self) -> s.Waiting | None:
        """The time or event that the run waits for now."""
        latest = self.open_uses[0].waits[-1:] if self.open_uses else []
        return next((step for step in latest if isinstance(step, s.Waiting)), None)

    @property
    def stoppable(self) -> bool:
        return bool((self.run or self.needs_answer) and not self.stop)

    @property
    def tokens(self) -> int:
        """The tokens that the task has used, without those of steps that a branch copied."""
        return sum(step.usage.tokens for step in self.steps[self.own_from :] if isinstance(step, s.Spending))

    @property
    def worked(self) -> int:
        """Milliseconds in models and tools."""
        own = self.steps[self.own_from :]
        return sum(step.took for step in own if isinstance(step, s.Spending | s.Finished))

    def messages(self, since: int) -> list[s.Said]:
        """Each message from step `since` on, once: in its first place, and with its latest words."""
        found: dict[str | int, s.Said] = {}
        for step in (step for step in self.steps if isinstance(step, s.Said)):
            if (first := found.setdefault(step.message or step.seq, step)) is not step:
                role = step.role if first.role == "context" else first.role  # An edit can add a mention.
                found[step.message] = replace(first, text=step.text, edited=step.edited, role=role)
        return [message for message in found.values() if message.seq >= since]

    def apply(self, step: s.Step) -> None:
        """Fold in the next step. A deletion also changes earlier ones, so that no copy keeps the words."""
        earlier = deleted_messages.without(self.steps, step) if isinstance(step, s.Erased) else None
        if earlier is not None and earlier != self.steps:
            self._start_afresh()
            for each in earlier:
                self._fold(each)
        self._fold(step)

    def _fold(self, step: s.Step) -> None:
        self.steps.append(step)
        match step:
            case s.Replied():
                self._replied(step)
            case s.Started():
                self.uses[step.call].started = step
            case s.Finished():
                self._finished(step)
            case s.Said():
                self._said(step)
            case s.TookIn():
                run = self.runs[-1]
                self.unanswered.events += any(said.is_event for said in self.unread)
                asked = (said for said in self.unread if said.role != "context" and not said.is_event)
                if any(said.seq > run.anchors[-1] for said in asked):
                    run.anchors.append(step.seq)
                self.unread, self.needs_answer, self.corrected, run.answer = [], False, False, []
            case s.Gathered():
                self.gathered[step.said] = step
            case s.Erased():
                self.erased.add(step.message)
                self.compacted = None  # The summary may repeat the deleted words.
            case s.Compacted():
                self._worked(step, step.usage)
                self.compacted, self.window, self.runs[-1].failure = step if step.upto else None, 0, None
                self.compactions_in_a_row += 1
            case s.Noted():
                self._worked(step, step.usage)
                self.runs[-1].notes.append(step)
            case s.Branched():
                self.own_from, self.needs_answer, self.corrected, self.stop = step.seq, False, False, None
                self.branched_from.append(step.source)
                self.allowed = {}
            case s.Briefed():
                self.brief, self.speakers = step, frozenset(step.speakers)
            case s.Spawned():
                use, self.children[step.child] = self.uses[step.call], Child(step)
                use.children.append(self.children[step.child])
                if not use.plan:  # Steps of version 1 left it in the call's arguments.
                    given = use.call.arguments
                    use.plan = given if "nodes" in given else {"nodes": [{"id": "task", **given}]}
            case s.Delegated():
                self.uses[step.call].plan = step.plan
                self._put_off(self.open_uses[1:])
            case s.Waiting() | s.Woken():
                self._waited(step)
            case s.Halted():
                self.children[step.child].halted = True
            case s.Returned():
                self.children[step.child].returned = step
            case s.Interrupted():
                self._worked(step, step.usage)
                # Only a compaction is tried after an error, and one that fails counts too.
                self.compactions_in_a_row += bool(self.runs[-1].failure)
                self.runs[-1].failure = step if step.error else None
            case s.Unconfirmed() if self.uses[step.call].result:
                pass  # The driver that made the call handed its result in while another was checking.
            case s.Asked() if self.stop or self.corrected:
                pass  # A person has spoken since the call began, so the question is not put.
            case s.Proposed():
                self._proposed(step)
            case s.Asked() | s.Unconfirmed():
                self.card = self.cards[step.seq] = CardHistory(step)
                self.uses[step.call].cards.append(self.card)
                self._put_off(self.open_uses[1:] if isinstance(step, s.Asked) else [])
                if isinstance(step, s.Unconfirmed):
                    self.card.approved_on = next(
                        (it for it in self.uses[step.call].cards[::-1] if it.approved), None
                    )
                    self.doubted.add(self.uses[step.call].signature)
            case s.Copied() | s.Reminded() | s.Escalated() | s.EditFailed():
                self.cards[step.card].note(step)
            case s.Expired():
                self._close_card(step)
            case s.Decided():
                self._decided(step)
            case s.StopAsked():
                self.stop, self.needs_answer, self.corrected = step, False, False
                if self.card:
                    self._close_card(step)
                elif self.run and step.route == "word":
                    self.run.anchors.append(step.seq)
            case s.RunStarted():
                causes = {said.is_event for said in self.unread if said.role != "context"}
                self.runs.append(Run(step, anchors=[step.seq], by_event=causes == {True}))
            case s.RolledOver():
                self.runs[-1].used = Allowance()
                self.runs[-1].rollovers += 1
            case s.WrappingUp():
                run = self.runs[-1]
                run.wrapping_up, run.answer, run.failure = step, [], None
            case s.RunEnded():
                self.runs[-1].end, self.runs[-1].stopped_by, self.stop = step, self.stop, None
            case s.Prompted():
                pass
            case _:
                assert_never(step)

    def _waited(self, step: s.Waiting | s.Woken) -> None:
        """A wake renews the run's calls and time, and not its money."""
        self.uses[step.call].waits.append(step)
        self._put_off(self.open_uses)
        if isinstance(step, s.Woken):
            run = self.runs[-1]
            run.woken, run.used = step, Allowance(failures=run.used.failures)
            self.unanswered.waits.add(step.call)

    def _put_off(self, uses: list[Use]) -> None:
        """Let calls start afresh after a wait. Nothing has come of their first start."""
        for use in uses:
            use.started = None

    def _proposed(self, step: s.Proposed) -> None:
        use = self.uses[step.call]
        if step.edited and (editing := use.cards[-1].editing):
            use.call, use.edited_by = step.edited, editing.by
        if step.joins is None:
            if self.card and self.card.editing:
                self._close_card(self.card.editing)
            self.card = self.cards[step.seq] = CardHistory(step)
        card = self.cards[step.seq if step.joins is None else step.joins]
        card.proposals.append(Proposal(step, use.call))
        use.cards.append(card)

    def _decided(self, step: s.Decided) -> None:
        card = self.cards[step.card]
        self.tags_in_a_row, self.unanswered = 0, Unanswered(step.seq)
        card.note(step)
        if step.verdict == "revoke":
            for each in self.allowed.values():
                each.revoked = step
            self.allowed = {}
        elif step.verdict == "allow":
            self.allowed[card.kept[0].call.tool] = card
        if step.final:
            self._close_card(step)

    def _said(self, step: s.Said) -> None:
        self.unread.append(step)
        self.relayed += [step] if step.via else []
        if step.role == "context":
            return
        self.needs_answer, self.tags_in_a_row, self.compactions_in_a_row = True, 0, 0
        self.window += len(step.text) // 3
        if step.author.standing == "member":
            self.speakers |= {step.author}
            self.unanswered = Unanswered(step.seq)
        if step.role == "request":
            self.corrected = True
        elif step.role == "answer":
            self._close_card(step)
        elif step.is_event:
            pass  # Nobody has to be told that a decision comes first.
        elif self.card:
            self.card.held = self.card.held or step
        elif self.open_uses:
            self.open_uses[0].held = self.open_uses[0].held or step

    def _replied(self, step: s.Replied) -> None:
        run = self.runs[-1]
        self._worked(step, step.usage)
        self.window, self.compactions_in_a_row = step.window, 0
        run.turns += 1
        uses = [Use(call, step) for call in step.calls]
        run.answer = [] if uses else [*run.answer, step]
        run.uses += uses
        self.open_uses += uses
        self.uses |= {use.call.id: use for use in uses}

    def _finished(self, step: s.Finished) -> None:
        use, used = self.uses[step.call], self.runs[-1].used
        use.result = step
        self.open_uses = [other for other in self.open_uses if other is not use]
        self._worked(step)
        self.window += len(step.text) // 3
        used.calls += bool(use.started or use.cards or use.children or step.outcome == "failed")
        self.tags_in_a_row += bool(step.tag)
        if step.outcome == "failed":
            used.failures[use.signature] += 1
        if step.outcome == "unknown" and use.started and use.started.effect != "read":
            self.doubted.add(use.signature)
        if self.card and any(card is self.card for card in use.cards) and not use.dropped:
            self._close_card(step)

    def _close_card(self, step: s.Step) -> None:
        if self.card:
            self.card.closed_by, self.card = step, None
            self.runs[-1].anchors.append(step.seq)

    def _worked(self, step: s.Spending | s.Finished, usage: Usage | None = None) -> None:
        """Count time spent working, once, however many calls ran side by side in it."""
        used = self.runs[-1].used
        used.worked += max(0, min(step.took, step.at - self._busy_until))
        self._busy_until = step.at
        self.runs[-1].cost += (usage and usage.cost) or 0
