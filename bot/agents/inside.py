"""The context of tools that act on the bot itself."""

from dataclasses import dataclass

from bot.workspace import Workspace
from skills.tool import Context
from storage.chat import Person
from storage.steps import Decided
from storage.tasks import Task


@dataclass(frozen=True, slots=True)
class Inside(Context):
    workspace: Workspace
    home: Task

    @property
    def confirmer(self) -> Person:
        """Who approved this call. Such tools act in that person's name."""
        decision = self.record.uses[self.call].cards[-1].closed_by
        assert isinstance(decision, Decided)
        return decision.by
