"""Personal tokens and sign-in links. No route of the API makes one, so no token begets another."""

from dataclasses import dataclass

from bot.core.refusals import Invalid, Missing
from bot.core.workspace import Workspace
from bot.operations.caller import Caller, Done
from bot.operations.operation import operation
from storage import audit, credentials
from storage.chat import Person
from storage.database import Transaction

MOST_TOKENS = 20
"""For one person."""
LONGEST_LABEL = 60


@dataclass(frozen=True, slots=True)
class Token:
    """`name` is its holder's, and `label` its own. `used_at` is right to the minute."""

    id: str
    person: str
    name: str
    created_at: int
    expires_at: int
    label: str
    used_at: int | None


async def tokens_of(tx: Transaction, workspace: Workspace, person: Person | None) -> list[Token]:
    """Under any of their accounts. With no person, everyone's."""
    tokens = [Token(**row) for row in await credentials.tokens(tx)]
    if not person:
        return tokens
    accounts = workspace.roles.accounts(workspace.roles.identity(person))
    theirs = {person.account, *(f"{platform}:{id}" for platform, id in accounts.items())}
    return [token for token in tokens if token.person in theirs]


@operation()
async def create_token(caller: Caller, person: str = "", label: str = "") -> str:
    holder = caller.named(person) if person else caller.person
    if len(label := caller.workspace.store.secrets.hide(" ".join(label.split()))) > LONGEST_LABEL:
        raise Invalid(f"Give the token a name of at most {LONGEST_LABEL} characters.")
    async with caller.workspace.store.transaction() as tx:
        others = await tokens_of(tx, caller.workspace, holder)
        if label and any(other.label == label for other in others):
            raise Invalid(f"There is already a token called “{label}”. Revoke it, or choose another name.")
        if len(others) >= MOST_TOKENS:
            raise Invalid(f"One person can have {MOST_TOKENS} tokens. Revoke one first.")
        token = await credentials.issue(tx, "token", holder, label)
        detail = {"person": holder.account, "id": credentials.digest(token)[:8], "title": label}
        await audit.log(tx, "create token", caller.person.account, caller.route, None, **detail)
    return token


@operation()
async def create_link(caller: Caller, person: str = "") -> str:
    holder = caller.named(person) if person else caller.person
    async with caller.workspace.store.transaction() as tx:
        await audit.log(tx, "create link", caller.person.account, caller.route, None, person=holder.account)
        return await credentials.sign_in_link(tx, caller.workspace.config.server.address, holder)


@operation("GET", "/api/tokens")
async def list_tokens(caller: Caller) -> list[Token]:
    """List your personal tokens. An admin sees everyone's."""
    async with caller.workspace.store.reading() as tx:
        return await tokens_of(tx, caller.workspace, None if caller.is_admin else caller.person)


@operation("DELETE", "/api/tokens/{token}")
async def revoke_token(caller: Caller, token: str) -> Done:
    """Revoke a personal token, by the id that the list gives."""
    if not (found := {each.id: each for each in await list_tokens(caller)}.get(token)):
        raise Missing("You have no token with that id. List them to see their ids.")
    async with caller.workspace.store.transaction() as tx:
        await credentials.revoke(tx, token)
        detail = {"person": found.person, "id": token, "title": found.label}
        await audit.log(tx, "revoke token", caller.person.account, caller.route, None, **detail)
    return Done(f"Token {token} is revoked.")
