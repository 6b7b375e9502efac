"""A link is used up by pressing the button on its page, which no link preview does."""

from aiohttp import web

from bot.surfaces.console import guard
from bot.surfaces.console.visit import ROUTE, SignedOut, Visit, to
from storage import audit, credentials
from storage.chat import Person

SPENT = "That link has been used, or is more than ten minutes old."


async def _holder(visit: Visit) -> Person:
    async with visit.store.reading() as tx:
        holder = await credentials.holder(tx, "link", visit.part("secret"))
    if not holder:
        raise SignedOut(SPENT)
    return holder


async def offer(visit: Visit) -> web.Response:
    return await visit.page("sign_in", holder=await _holder(visit))


async def accept(visit: Visit) -> web.Response:
    await guard.member(visit.site, holder := await _holder(visit), afresh=True)
    async with visit.store.transaction() as tx:
        if not await credentials.holder(tx, "link", visit.part("secret"), use_up=True):
            raise SignedOut(SPENT)
        session = await credentials.issue(tx, "session", holder)
        await audit.log(tx, "sign in", holder.account, ROUTE, None)
    response = to("/")
    response.set_cookie(
        visit.site.cookie,
        session,
        max_age=credentials.LIFETIMES["session"] // 1000,
        httponly=True,
        samesite="Lax",
        secure=visit.workspace.config.server.address.startswith("https:"),
    )
    return response


async def leave(visit: Visit) -> web.Response:
    async with visit.store.transaction() as tx:
        await credentials.holder(tx, "session", visit.session, use_up=True)
    response = to("/")
    response.del_cookie(visit.site.cookie)
    return response
