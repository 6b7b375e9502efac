"""The context of tools that act on the bot itself."""

from dataclasses import dataclass

from bot.core.workspace import Workspace
from skills.tool import Context
from storage.chat import Person
from storage.steps import Decided, Said
from storage.tasks import Task


@dataclass(frozen=True, slots=True)
class BotContext(Context):
    workspace: Workspace
    home: Task

    @property
    def speaker(self) -> Person:
        """The member whose request this call follows. In another's thread, that is not the requester."""
        said = (
            step
            for step in self.record.steps[: self.record.uses[self.call].reply.seq]
            if isinstance(step, Said)
        )
        authors = [step.author for step in said if step.role in ("request", "held")]
        return next((each for each in reversed(authors) if each.standing == "member"), self.task.requester)

    @property
    def confirmer(self) -> Person:
        """Who approved this call. Such tools act in that person's name."""
        decision = self.record.uses[self.call].cards[-1].closed_by
        assert isinstance(decision, Decided)
        return decision.by
