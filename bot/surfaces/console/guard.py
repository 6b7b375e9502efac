"""Checks the host, the session, the role and the form of every request before its page sees it."""

import asyncio
import hmac
from collections.abc import Awaitable, Callable
from dataclasses import replace
from urllib.parse import unquote, urlsplit

from aiohttp import web

from bot.core import personal_settings
from bot.core.access import still_a_member
from bot.core.refusals import Forbidden, Invalid, Refusal, TooLarge
from bot.surfaces.console.site import Site
from bot.surfaces.console.visit import HEADERS, SignedOut, Visit
from storage import credentials
from storage.chat import Person
from storage.console import rooms
from storage.database import StorageError

LOOPBACK = ("localhost", "127.0.0.1", "::1")
ANSWERS_KEPT_FOR = 600
"""Seconds. A form that makes something also derives its id from `Visit.key`, which outlasts a restart."""

Page = Callable[[Visit], Awaitable[web.StreamResponse]]


class WrongHost(Refusal):
    status = 421


async def serve(site: Site, request: web.Request, audience: str, page: Page) -> web.StreamResponse:
    visit = Visit(site, request)
    try:
        _check_source(site, request)
        if audience != "anyone":
            await _admit(visit)
            if audience == "admins" and not visit.access.is_admin:
                raise Forbidden("Only an admin can open this page.")
        if request.method == "POST":
            await _read_form(visit, signed_in=audience != "anyone")
        if request.method == "POST" and audience != "anyone":
            await _note_time_zone(visit)
        response = await _answer_once(visit, page)
    except Refusal as refusal:
        response = await visit.page("refusal", status=refusal.status, refusal=refusal)
    except StorageError as error:
        response = web.Response(text=str(error), status=503)
    if not response.prepared:
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
    return response


def _check_source(site: Site, request: web.Request) -> None:
    """A name that is not ours is how another site's script would reach a private address."""
    server = site.workspace.config.server
    ours = {*LOOPBACK, urlsplit(server.address).hostname, urlsplit(f"//{server.listen}").hostname}
    try:
        known = request.url.raw_host in ours
    except ValueError:
        known = False
    if not known:
        raise WrongHost("The console does not answer under this name. Set server.public_url to its address.")
    public = urlsplit(server.address)
    origins = (None, f"http://{request.host}", f"{public.scheme}://{public.netloc}")
    if request.method == "POST" and request.headers.get("Origin") not in origins:
        raise Forbidden("That form came from another site, so nothing was done.")


async def _admit(visit: Visit) -> None:
    async with visit.store.reading() as tx:
        holder = await credentials.holder(tx, "session", visit.session)
    if not holder:
        raise SignedOut("You are not signed in.")
    visit.admit(await member(visit.site, holder))


async def _note_time_zone(visit: Visit) -> None:
    """Keep the browser's zone, which the page's script leaves in a cookie."""
    if zone := unquote(visit.request.cookies.get("threadwork-zone", "")[:100]):
        async with visit.store.transaction() as tx:
            await personal_settings.note_time_zone(tx, visit.access.identity, zone)


async def member(site: Site, holder: Person, *, afresh: bool = False) -> Person:
    """Who this is in the console, provided that they are still a member."""
    workspace = site.workspace
    person = Person("console", workspace.roles.identity(holder), holder.name)
    if afresh or not site.vouched.get(person.id):
        site.vouched[person.id] = stays = await still_a_member(workspace, person)
        async with workspace.store.transaction() as tx:
            await rooms.meet(tx, person if stays else replace(person, standing="guest"))
        if not stays:
            raise SignedOut("You are not a member here. Ask an admin.")
    return person


async def _read_form(visit: Visit, *, signed_in: bool) -> None:
    megabytes = visit.workspace.config.limits.attachment_megabytes if signed_in else 0
    try:
        visit.form = await visit.request.clone(client_max_size=int((megabytes + 2) * 1e6)).post()
    except web.HTTPRequestEntityTooLarge:
        raise TooLarge(f"That is over the limit of {megabytes:g} MB. Send less at a time.") from None
    except (ValueError, LookupError):
        raise Invalid("That form cannot be read. Reload the page and try again.") from None
    if signed_in and not hmac.compare_digest(visit.field("csrf").encode(), visit.csrf.encode()):
        raise Forbidden("That form is out of date. Reload the page and try again.")


async def _answer_once(visit: Visit, page: Page) -> web.StreamResponse:
    """Makes a form take effect once: a copy of one that has been acted on gets the first one's answer."""
    answers, key = visit.site.answers, visit.key
    if not key:
        return await page(visit)
    if key not in answers:
        answers[key] = asyncio.ensure_future(page(visit))
        asyncio.get_running_loop().call_later(ANSWERS_KEPT_FOR, answers.pop, key, None)
    try:
        first = await asyncio.shield(answers[key])
    except Exception:
        answers.pop(key, None)  # Nothing was done, so the same form may be tried again.
        raise
    assert isinstance(first, web.Response)
    copy = web.Response(status=first.status, headers=first.headers, body=first.body)
    copy.cookies.update(first.cookies)
    return copy
