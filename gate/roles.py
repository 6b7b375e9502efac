"""Who may open a task, and who may use which of its controls."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from storage.chat import Control, Person
from storage.tasks import Task


@dataclass(frozen=True, slots=True)
class Roles:
    """People go by their names under `[people]`."""

    names: Mapping[str, str] = field(default_factory=dict)
    """From each linked account to its owner's name."""
    admins: frozenset[str] = frozenset()
    approvers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each agent."""

    def identity(self, person: Person) -> str:
        """The same for all of one person's linked accounts."""
        return self.names.get(person.account, person.account)

    def is_admin(self, person: Person) -> bool:
        return person.standing == "member" and self.identity(person) in self.admins

    def is_requester(self, person: Person, task: Task) -> bool:
        return self.identity(person) == self.identity(task.requester)

    def accounts(self, identity: str) -> dict[str, str]:
        """This person's id on each platform."""
        linked = [account for account, name in self.names.items() if name == identity] or [identity]
        return {platform: id for platform, _, id in (account.partition(":") for account in linked)}

    def can_open(self, person: Person, task: Task, members: set[str]) -> bool:
        """`members` are the ids of those in the task's room."""
        mine = self.accounts(self.identity(person)).get(task.platform)
        return self.is_requester(person, task) or mine in members

    def may(self, person: Person, control: Control, task: Task, *, in_room: bool) -> bool:
        if person.standing != "member":
            return False
        requester = self.is_requester(person, task)
        if self.is_admin(person) and (in_room or requester):
            return True
        approvers = self.approvers.get(task.agent, ())
        if control in ("approve", "reject") and approvers:
            return self.identity(person) in approvers
        return requester or (control != "stop" and self.identity(person) in approvers)

    def deciders(self, task: Task, control: Control = "approve") -> str:
        """Whom a card waits for, in words."""
        approvers = self.approvers.get(task.agent, ()) if control in ("approve", "reject") else ()
        return " or ".join(name.capitalize() for name in approvers) or task.requester.name
