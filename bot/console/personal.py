"""Memory, personal settings and API tokens."""

from aiohttp import web

from adapters.console import rooms
from bot import credentials
from bot.console.visit import ROUTE, Visit, to
from bot.personal import memory, settings
from bot.refusals import Forbidden, Invalid, Missing
from gate import audit
from storage.chat import Json, Person
from storage.database import Transaction
from storage.tasks import account_name

MOST_TOKENS = 20


async def lines(visit: Visit) -> web.Response:
    kept = [(line, memory.is_author(visit.access, line)) for line in await memory.visible(visit.access)]
    return await visit.page("memory", lines=kept[::-1])


async def remember(visit: Visit) -> web.Response:
    """It is kept in their DM with the agent, and can be shared from there."""
    handle, workspace = visit.field("agent"), visit.workspace
    if not (agent := workspace.config.agents.get(handle)):
        raise Invalid("Choose one of the agents.")
    room = rooms.dm_id(handle, visit.person.id)
    if not workspace.permits(agent, visit.person, "console", room):
        raise Forbidden(f"{handle} works only for certain people or rooms. Ask an admin.")
    line = memory.drafted("", account_name("console", handle), room, None, visit.person, visit.field("line"))
    async with visit.store.transaction() as tx:
        await memory.keep(tx, line, ROUTE)
    return to("/memory")


async def share(visit: Visit) -> web.Response:
    line = await memory.find(visit.access, visit.part("line"))
    async with visit.store.transaction() as tx:
        await memory.share(tx, visit.access, line, ROUTE)
    return to("/memory")


async def forget(visit: Visit) -> web.Response:
    line = await memory.find(visit.access, visit.part("line"))
    async with visit.store.transaction() as tx:
        await memory.forget(tx, line, visit.person, ROUTE)
    return to("/memory")


async def show(visit: Visit, new_token: str = "") -> web.Response:
    async with visit.store.reading() as tx:
        values, tokens = await settings.of(tx, visit.access.identity), await _tokens(visit, tx)
    return await visit.page("settings", values=values, tokens=tokens, new_token=new_token)


async def change(visit: Visit) -> web.Response:
    async with visit.store.transaction() as tx:
        for name in settings.NAMES:
            await settings.change(tx, visit.access.identity, name, visit.field(name))
    return to("/settings")


async def create_token(visit: Visit) -> web.Response:
    async with visit.store.transaction() as tx:
        if len(await _tokens(visit, tx)) >= MOST_TOKENS:
            raise Invalid(f"You have {MOST_TOKENS} tokens. Revoke one first.")
        token = await credentials.issue(tx, "token", visit.person)
        await audit.log(
            tx, "create token", visit.person.account, ROUTE, None, id=credentials.digest(token)[:8]
        )
    return await show(visit, token)


async def revoke_token(visit: Visit) -> web.Response:
    id = visit.part("token")
    async with visit.store.transaction() as tx:
        if not any(token["id"] == id for token in await _tokens(visit, tx)):
            raise Missing("You have no such token.")
        await credentials.revoke(tx, id)
        await audit.log(tx, "revoke token", visit.person.account, ROUTE, None, id=id)
    return to("/settings")


async def _tokens(visit: Visit, tx: Transaction) -> list[Json]:
    def owner(token: Json) -> str:
        platform, _, id = token["person"].partition(":")
        return visit.workspace.roles.identity(Person(platform, id, ""))

    return [token for token in await credentials.tokens(tx) if owner(token) == visit.access.identity]
