"""One request to the console: who asks, what they sent, and the ways to answer."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import cached_property
from pathlib import Path
from typing import Any, get_args
from urllib.parse import quote

from aiohttp import web
from multidict import MultiDict, MultiDictProxy
from yarl import URL

from bot.core.refusals import Invalid, Missing, Refusal
from bot.delivery.view.states import halts_of
from bot.operations.caller import Caller
from bot.surfaces.console.drawing import render
from bot.surfaces.console.site import Site
from storage import credentials
from storage.chat import Json, Person
from storage.console import rooms
from storage.console.rooms import Room
from storage.secrets import storable

ROUTE = "console"
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self';"
    " img-src 'self' data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
IMAGES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}
"""The only files that a browser is allowed to show. SVG can hold scripts."""


class SignedOut(Refusal):
    status = 401


class Visit:
    person: Person
    access: Caller

    def __init__(self, site: Site, request: web.Request) -> None:
        self.site, self.request = site, request
        self.workspace, self.store = site.workspace, site.workspace.store
        self.session = request.cookies.get(site.cookie, "")
        self.csrf = credentials.digest(f"csrf {self.session}")
        self.form: MultiDictProxy[Any] = MultiDictProxy(MultiDict())
        self._admitted = False

    def admit(self, person: Person) -> None:
        self.person, self.access, self._admitted = person, Caller(self.workspace, person, "console"), True

    def part(self, name: str) -> str:
        """Of the path."""
        return storable(self.request.match_info.get(name, ""))

    def query(self, name: str) -> str:
        return storable(self.request.query.get(name, "")).strip()

    def field(self, name: str) -> str:
        value = self.form.get(name)
        return storable(value).replace("\r\n", "\n").strip() if isinstance(value, str) else ""

    def fields(self, name: str) -> list[str]:
        return [value for value in self.form.getall(name, []) if isinstance(value, str)]

    def pressed(self, name: str, buttons: object) -> Any:
        """Gives the value of the button that was pressed, which must be in the `Literal` type `buttons`."""
        if self.field(name) not in get_args(buttons):
            raise Invalid("Press one of the buttons.")
        return self.field(name)

    def chosen_calls(self) -> tuple[list[int] | None, dict[str, str] | None]:
        """Gives the numbers of the calls that a card's form picks or edits, and the fields of an edit."""
        calls = [it for it in map(number, self.fields("call")) if it is not None]
        names = (name for name in self.form if name.startswith("argument:"))
        texts = {name.removeprefix("argument:"): self.field(name) for name in names}
        return calls if "call" in self.form else None, texts if self.field("control") == "edit" else None

    @cached_property
    def key(self) -> str:
        """The same for each copy of one form with the same content, and for no other. Empty with no nonce."""
        if not self.field("nonce"):
            return ""
        content = [
            (name, it.filename if isinstance(it, web.FileField) else it) for name, it in self.form.items()
        ]
        return credentials.digest(repr((self.request.path, self.session if self._admitted else "", content)))

    async def room(self, id: str) -> Room:
        """One that they are in. `@HANDLE` is their DM with that agent."""
        if id.startswith("@") and (handle := id[1:]) in self.workspace.config.agents:
            async with self.store.transaction() as tx:
                id = await rooms.open_dm(tx, handle, self.person.id)
        async with self.store.reading() as tx:
            room = await rooms.get(tx, id)
        if not (room and room.has(self.person.id)):
            raise Missing("You are in no such room. Ask one of its members to add you.")
        return room

    async def page(self, template: str, /, *, status: int = 200, **values: object) -> web.Response:
        """It is drawn in a thread, so `values` must not go on changing."""
        frame = await self._frame() if self._admitted else {"me": None, "in_demo": self.site.in_demo}
        html = await asyncio.to_thread(render, f"{template}.html", frame | values)
        return web.Response(text=html, status=status, content_type="text/html")

    def back(self) -> web.Response:
        """To the page that the form was on."""
        try:
            path = URL(self.request.headers.get("Referer", "/")).raw_path_qs
        except ValueError:
            path = "/"
        return to("/" + path.lstrip("/\\"))

    async def _frame(self) -> Json:
        async with self.store.reading() as tx:
            shared = await rooms.shared_with(tx, self.person.id)
            halts = await halts_of(tx, self.workspace.config)
        return {
            "me": self.person,
            "is_admin": self.access.is_admin,
            "csrf": self.csrf,
            "url": self.request.rel_url,
            "config": self.workspace.config,
            "my_rooms": shared,
            "halts": halts,
            "waiting_count": len(await self.access.waiting()),
        }


def to(path: str) -> web.Response:
    return web.Response(status=303, headers={"Location": path})


def button(
    operation: Callable[..., Awaitable[object]], *, then: str, **fixed: object
) -> Callable[[Visit], Awaitable[web.Response]]:
    """Makes a handler that calls an operation with the parts of its path, and goes on to a page."""

    async def pressed(visit: Visit) -> web.Response:
        await operation(visit.access, *map(visit.part, visit.request.match_info), **fixed)
        return to(then)

    return pressed


def number(text: str) -> int | None:
    """None if it was left out."""
    if text and not (text.isascii() and text.isdecimal() and len(text) < 16):
        raise Invalid(f"“{text[:40]}” is not a number.")
    return int(text) if text else None


def download(name: str, content: Path | str) -> web.StreamResponse:
    """Whatever it holds, it cannot run as a page of the console."""
    image = IMAGES.get(Path(name).suffix.lower())
    how = "inline" if image else "attachment"
    headers = {
        "Content-Type": f"image/{image}" if image else "application/octet-stream",
        "Content-Disposition": f"{how}; filename*=UTF-8''{quote(name, safe='')}",
        "Content-Security-Policy": "default-src 'none'; sandbox",
    }
    if isinstance(content, Path):
        return web.FileResponse(content, headers=headers)
    return web.Response(body=content.encode(), headers=headers)
