"""Says who calls an operation, by which route, and in which transaction it takes effect."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from bot.core.access import Access, still_a_member
from bot.core.config.schema import PLATFORMS
from bot.core.refusals import Forbidden, Invalid, suggestion
from bot.core.workspace import Workspace
from gate.roles import OPERATOR
from storage import audit
from storage.chat import Person
from storage.database import Transaction


@dataclass(frozen=True, slots=True)
class Done:
    message: str


class Caller(Access):
    """A person at one of the surfaces. The route, such as "cli" or "button", goes into the audit log."""

    def __init__(self, workspace: Workspace, person: Person, route: str) -> None:
        super().__init__(workspace, person)
        self.route = route

    def transaction(self) -> AbstractAsyncContextManager[Transaction]:
        """Opens the one transaction in which an operation takes effect. Ask the platforms before it."""
        return self.workspace.store.transaction()

    async def done(self, tx: Transaction, message: str) -> Done:
        """Tells the caller what came of it, in plain text. Chat posts that in the same transaction."""
        return Done(message)

    async def audit(self, tx: Transaction, action: str, task: str | None = None, /, **detail: object) -> None:
        """Records in the audit log that this person did something, and by which route."""
        await audit.log(tx, action, self.person.account, self.route, task, **detail)

    async def must_be_a_member(self) -> None:
        if not await still_a_member(self.workspace, self.person):
            raise Forbidden("You are no longer a member here.")

    def must_be_admin(self, to: str) -> None:
        if not self.is_admin:
            raise Forbidden(f"Only an admin can {to}.")

    def named(self, name: str) -> Person:
        """Finds someone for whom the operator acts, by a name under `[people]` or as "slack:U123"."""
        if self.person.account != OPERATOR.account:
            raise Forbidden("Only the operator can act for someone else.")
        platform, _, id = name.partition(":")
        if platform in PLATFORMS and id:
            return Person(platform, id, id)
        if name not in (people := self.workspace.config.people):
            raise Invalid(f"There is no [people.{name}]; {suggestion(name, people)}")
        return Person("console", name, name.capitalize())
