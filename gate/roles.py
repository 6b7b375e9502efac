"""Who may use an agent or a tool, open a task, and use each of its controls."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from storage.chat import Control, Person
from storage.record import CardHistory
from storage.settings import Restricted
from storage.steps import Proposed
from storage.tasks import Task

OPERATOR = Person("console", "@operator", "The operator")
"""Whoever can read `data_dir`."""


@dataclass(frozen=True, slots=True)
class Roles:
    """Says what each person may do. People go by their names under `[people]`."""

    names: Mapping[str, str] = field(default_factory=dict)
    """From each linked account to its owner's name."""
    admins: frozenset[str] = frozenset()
    approvers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each agent in the config, even one that has none."""
    rooms: Mapping[str, str] = field(default_factory=dict)
    """From an entry such as "slack:#ops" to that room's id, once it has been looked up."""

    def identity(self, person: Person) -> str:
        """The name for this person that is the same on all of their linked accounts."""
        return self.owner_of(person.account)

    def owner_of(self, account: str) -> str:
        """The identity behind an account that is written out, such as "slack:U123"."""
        account = account.removeprefix("console:")
        return self.names.get(account, account)

    def is_admin(self, person: Person) -> bool:
        return person.standing == "member" and self.identity(person) in {*self.admins, OPERATOR.id}

    def is_requester(self, person: Person, task: Task) -> bool:
        return self.identity(person) == self.identity(task.requester)

    def accounts(self, identity: str) -> dict[str, str]:
        """This person's id on each platform."""
        linked = [account for account, name in self.names.items() if name == identity] or [identity]
        ids = {platform: id for platform, _, id in (account.partition(":") for account in linked) if id}
        return ids | {"console": identity}

    def permits(self, table: Restricted, person: Person, platform: str, room: str) -> bool:
        """Whether a table's `members` and `rooms` allow this person in this room."""
        rooms = {(entry.partition(":")[0], self.rooms.get(entry)) for entry in table.rooms}
        here = not rooms or (platform, room) in rooms or person.account == OPERATOR.account
        return here and self.is_member(table, person)

    def is_member(self, table: Restricted, person: Person) -> bool:
        """Whether a table's `members` allow this person."""
        return (
            not table.members or self.identity(person) in table.members or person.account == OPERATOR.account
        )

    def can_open(self, person: Person, task: Task, members: set[str]) -> bool:
        """Whether this person may open a task, given the ids of those in its room."""
        mine = self.accounts(self.identity(person)).get(task.platform)
        return self.is_requester(person, task) or mine in members or person.account == OPERATOR.account

    def may(
        self, person: Person, control: Control, task: Task, card: CardHistory | None, *, in_room: bool
    ) -> bool:
        """Whether this person may use a control. Only the config says who decides an agent's cards."""
        if person.standing != "member" or (control != "stop" and self.missing_agent(task, card)):
            return False
        requester = self.is_requester(person, task)
        if self.is_admin(person) and (in_room or requester):
            return True
        approver = self.identity(person) in self.approvers_of(task, card)
        if control in ("approve", "reject") and self.approvers_of(task, card):
            return approver
        return requester or (approver and control != "stop")

    def approvers_of(self, task: Task, card: CardHistory | None) -> tuple[str, ...]:
        """Those who decide in the requester's place: the approvers of the nearest agent that has any."""
        if not (card and isinstance(card.step, Proposed)) or card.step.personal:
            return ()
        return next(filter(None, map(self.approvers.get, _agents(task, card))), ())

    def missing_agent(self, task: Task, card: CardHistory | None) -> str | None:
        """An agent that has a say in who decides on this card, and has left the config."""
        return next((agent for agent in _agents(task, card) if agent not in self.approvers), None)

    def deciders(self, task: Task, card: CardHistory) -> str:
        """Whom a card waits for, in words."""
        return " or ".join(name.capitalize() for name in self.approvers_of(task, card)) or task.requester.name


def _agents(task: Task, card: CardHistory | None) -> tuple[str, ...]:
    """The agents with a say in a card: the task's own, and for a subtask's proposal those above it."""
    return task.agent, *(card.step.above if card and isinstance(card.step, Proposed) else ())
