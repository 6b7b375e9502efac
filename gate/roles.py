"""Who may use an agent or a tool, open a task, and use each of its controls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from gate.settings import Approval
from gate.terms import REQUESTER, Terms, terms_of
from storage.chat import Control, Person
from storage.record import CardHistory
from storage.settings import Restricted
from storage.steps import Proposed
from storage.tasks import Task

OPERATOR = Person("console", "@operator", "The operator")
"""Whoever can read `data_dir`."""
_DECIDING: tuple[Control, ...] = ("approve", "reject", "edit", "drop", "allow")
_NARROWING: tuple[Control, ...] = ("stop", "revoke")
_NO_RULE = Approval()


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
    rules: Mapping[str, Mapping[str, Approval]] = field(default_factory=dict)
    """Each agent's `approvals`, by tool."""
    groups: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The identities in each group. Those that only a platform knows are missing until it has been asked."""
    admitted: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """Who was last found in the groups that a `members` list names. It has no bearing on decisions."""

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

    def is_among(self, person: Person, names: Sequence[str]) -> bool:
        """Whether a list of people and groups holds this person."""
        return self.identity(person) in self._people_in(names)

    def _people_in(self, names: Sequence[str]) -> set[str]:
        return {identity for name in names for identity in self.groups.get(name, (name,))}

    def permits(self, table: Restricted, person: Person, platform: str, room: str) -> bool:
        """Whether a table's `members` and `rooms` allow this person in this room."""
        rooms = {(entry.partition(":")[0], self.rooms.get(entry)) for entry in table.rooms}
        here = not rooms or (platform, room) in rooms or person.account == OPERATOR.account
        return here and self.is_member(table, person)

    def is_member(self, table: Restricted, person: Person) -> bool:
        """Whether a table's `members` allow this person."""
        found = any(self.identity(person) in self.admitted.get(name, ()) for name in table.members)
        listed = found or self.is_among(person, table.members)
        return not table.members or listed or person.account == OPERATOR.account

    def can_open(self, person: Person, task: Task, members: set[str]) -> bool:
        """Whether this person may open a task, given the ids of those in its room."""
        mine = self.accounts(self.identity(person)).get(task.platform)
        return self.is_requester(person, task) or mine in members or person.account == OPERATOR.account

    def may(
        self, person: Person, control: Control, task: Task, card: CardHistory | None, *, in_room: bool
    ) -> bool:
        """Whether this person may use a control. Only the config says who decides an agent's cards."""
        if person.standing != "member" or (control not in _NARROWING and self.missing_agent(task, card)):
            return False
        requester = self.is_requester(person, task)
        if self.is_admin(person) and (in_room or requester):
            return True
        decider = all(
            (requester and REQUESTER in names) or self.is_among(person, names)
            for names in self.circles(task, card)
        )
        return decider if control in _DECIDING else requester or (decider and control != "stop")

    def terms(self, agents: Sequence[str], tool: str) -> Terms:
        """`agents` are the task's own and those above it, the nearest first."""
        return terms_of(
            [(self.approvers.get(it, ()), self.rules.get(it, {}).get(tool, _NO_RULE)) for it in agents]
        )

    def circles(self, task: Task, card: CardHistory | None) -> list[tuple[str, ...]]:
        """Lists of people and groups. Whoever decides on the card must be in each of them."""
        if card and card.approved_on:  # Whoever could approve a call can say whether it happened.
            return [tuple(dict.fromkeys((REQUESTER, *it))) for it in self.circles(task, card.approved_on)]
        if not (card and isinstance(card.step, Proposed)) or card.step.personal:
            return [(REQUESTER,)]
        tools = dict.fromkeys(each.call.tool for each in card.proposals)
        circles = (circle for tool in tools for circle in self.terms(_agents(task, card), tool).circles)
        return list(dict.fromkeys(it.names + (it.escalate_to if card.escalated else ()) for it in circles))

    def approvers_of(self, task: Task, card: CardHistory | None) -> tuple[str, ...]:
        """The people and groups that the config names for a card."""
        names = (name for names in self.circles(task, card) for name in names)
        return tuple(name for name in dict.fromkeys(names) if name != REQUESTER)

    def people_for(self, task: Task, card: CardHistory | None) -> list[str]:
        """The identities of those who decide on a card because the config or a group names them."""
        first, *others = map(self._people_in, self.circles(task, card))
        return sorted(first.intersection(*others) - {REQUESTER})

    def missing_agent(self, task: Task, card: CardHistory | None) -> str | None:
        """An agent that has a say in who decides on this card, and has left the config."""
        return next((agent for agent in _agents(task, card) if agent not in self.approvers), None)

    def deciders(self, task: Task, card: CardHistory) -> str:
        """Whom a card waits for, in words."""

        def called(name: str) -> str:
            if name in self.groups:
                return f"someone in {name}"
            return task.requester.name if name == REQUESTER else name.capitalize()

        return ", who must also be ".join(" or ".join(map(called, it)) for it in self.circles(task, card))


def _agents(task: Task, card: CardHistory | None) -> tuple[str, ...]:
    """The agents with a say in a card: the task's own, and for a subtask's proposal those above it."""
    return task.agent, *(card.step.above if card and isinstance(card.step, Proposed) else ())
