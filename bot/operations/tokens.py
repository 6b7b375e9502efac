"""Makes personal tokens and sign-in links. No route of the API does, so no token can make another."""

from dataclasses import dataclass

from bot.core.refusals import Invalid, Missing
from bot.operations.caller import Caller, Done
from bot.operations.operation import operation
from gate.roles import Roles
from storage import credentials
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


async def tokens_of(tx: Transaction, roles: Roles, person: Person | None) -> list[Token]:
    """Lists a person's tokens under any of their accounts, or with no person everyone's."""
    tokens = [Token(**row) for row in await credentials.tokens(tx)]
    if not person:
        return tokens
    accounts = roles.accounts(roles.identity(person))
    theirs = {person.account, *(f"{platform}:{id}" for platform, id in accounts.items())}
    return [token for token in tokens if token.person in theirs]


@operation()
async def create_token(caller: Caller, person: str = "", label: str = "") -> str:
    """Make a personal token."""
    holder = caller.named(person) if person else caller.person
    if len(label := caller.workspace.store.secrets.hide(" ".join(label.split()))) > LONGEST_LABEL:
        raise Invalid(f"Give the token a name of at most {LONGEST_LABEL} characters.")
    async with caller.transaction() as tx:
        others = await tokens_of(tx, caller.workspace.roles, holder)
        if label and any(other.label == label for other in others):
            raise Invalid(f"There is already a token called “{label}”. Revoke it, or choose another name.")
        if len(others) >= MOST_TOKENS:
            raise Invalid(f"One person can have {MOST_TOKENS} tokens. Revoke one first.")
        token = await credentials.issue(tx, "token", holder, label)
        id = credentials.digest(token)[:8]
        await caller.audit(tx, "create token", person=holder.account, id=id, title=label)
    return token


@operation()
async def create_link(caller: Caller, person: str = "") -> str:
    """Make a link that signs in to the console once."""
    holder = caller.named(person) if person else caller.person
    async with caller.transaction() as tx:
        await caller.audit(tx, "create link", person=holder.account)
        link = await credentials.sign_in_link(tx, caller.workspace.config.server.address, holder)
        await caller.done(tx, link)
    return link


@operation("GET", "/api/tokens")
async def list_tokens(caller: Caller) -> list[Token]:
    """List your personal tokens. An admin sees everyone's."""
    async with caller.workspace.store.reading() as tx:
        return await tokens_of(tx, caller.workspace.roles, None if caller.is_admin else caller.person)


@operation("DELETE", "/api/tokens/{token}")
async def revoke_token(caller: Caller, token: str) -> Done:
    """Revoke a personal token, by the id that the list gives."""
    if not (found := {each.id: each for each in await list_tokens(caller)}.get(token)):
        raise Missing("You have no token with that id. List them to see their ids.")
    async with caller.transaction() as tx:
        await credentials.revoke(tx, token)
        await caller.audit(tx, "revoke token", person=found.person, id=token, title=found.label)
        return await caller.done(tx, f"Token {token} is revoked.")
