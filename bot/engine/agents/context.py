"""The context of tools that act on the bot itself."""

from dataclasses import dataclass

from bot.core.workspace import Workspace
from bot.engine.agents.resources import Resources
from skills.tool import Context
from storage.chat import Person
from storage.steps import Decided, Said
from storage.tasks import Task


@dataclass(frozen=True, slots=True)
class BotContext(Context):
    workspace: Workspace
    resources: Resources
    lineage: list[Task]
    """The task, its parent, and so on up to its home."""

    def colleagues(self) -> list[str]:
        """The agents that all who instruct the task may use here. Under a cap, only those with a price."""
        config, roles, home = self.workspace.config, self.workspace.roles, self.lineage[-1]
        people = {*self.record.speakers, self.task.requester}
        capped = any(config.agents[task.agent].max_cost for task in self.lineage)
        return [
            handle
            for handle, agent in config.agents.items()
            if all(roles.permits(agent, person, home.platform, home.room) for person in people)
            and (not capped or all(map(self.resources.roster.rates.get, config.models_of(handle))))
        ]

    @property
    def speaker(self) -> Person:
        """The member whose request this call follows. In another's thread, that is not the requester."""
        before = self.record.steps[: self.record.uses[self.call].reply.seq]
        authors = [it.author for it in before if isinstance(it, Said) and it.role in ("request", "held")]
        return next((each for each in reversed(authors) if each.standing == "member"), self.task.requester)

    @property
    def confirmer(self) -> Person:
        """Who approved this call. Such tools act in that person's name."""
        decision = self.record.uses[self.call].cards[-1].closed_by
        assert isinstance(decision, Decided)
        return decision.by
