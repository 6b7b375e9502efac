"""A tool call, with all that has happened to it."""

import json
from dataclasses import dataclass, field

from storage import steps as s
from storage.cards import CardHistory
from storage.chat import Json, Person
from storage.parts import Call


@dataclass(slots=True)
class Use:
    """One tool call, and how far it has come."""

    call: Call
    reply: s.Replied
    cards: list[CardHistory] = field(default_factory=list)
    started: s.Started | None = None
    result: s.Finished | None = None
    plan: Json | None = None
    waits: list[s.Waiting | s.Woken] = field(default_factory=list)
    children: list["Child"] = field(default_factory=list)
    held: s.Said | None = None
    """The first reply that had to wait for a decision in one of its children."""
    edited_by: Person | None = None

    @property
    def asked(self) -> Call:
        """The call as the model made it."""
        return next(call for call in self.reply.calls if call.id == self.call.id)

    @property
    def report(self) -> str:
        """What a model is told of its result."""
        text = self.result.text if self.result else ""
        if not self.edited_by:
            return text
        arguments = json.dumps(self.call.arguments, ensure_ascii=False)
        return f"[{self.edited_by.name} changed the arguments of this call to {arguments}]\n{text}"

    @property
    def dropped(self) -> s.Decided | None:
        return self.cards[-1].dropped.get(self.call.id) if self.cards else None

    @property
    def may_have_changed(self) -> bool:
        """Whether it has ended in a way that can have left a change."""
        result = self.result if self.started and self.started.effect != "read" else None
        return bool(result and (result.outcome != "failed" or result.partway))

    @property
    def signature(self) -> str:
        return self.call.signature


@dataclass(slots=True)
class Child:
    spawned: s.Spawned
    halted: bool = False
    returned: s.Returned | None = None
