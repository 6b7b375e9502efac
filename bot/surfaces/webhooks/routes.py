"""Takes webhooks. Each is committed to the inbox before it is acknowledged."""

import asyncio
import hashlib
import json
from typing import Any
from urllib.parse import parse_qs

from aiohttp import web

from bot.core.config.triggers import Watch
from bot.core.workspace import Workspace
from bot.operations.triggers import signing
from bot.operations.triggers.definitions import table_of
from bot.surfaces.webhooks import senders
from bot.surfaces.webhooks.deliveries import INBOX
from storage import held, inbox, triggers, webhook_bodies
from storage.database import now

LARGEST_BODY = 5_000_000
MOST_HELD = 10_000


def add_to(app: web.Application, workspace: Workspace) -> None:
    async def from_a_forge(request: web.Request) -> web.Response:
        name = request.match_info["name"]
        forge = workspace.config.forges.get(name)
        if not (forge and forge.webhook_secret):
            raise web.HTTPNotFound(text="No forge of that name has a webhook_secret.\n")
        secret = forge.webhook_secret.get_secret_value()
        return await _accept(workspace, request, f"forges/{name}", secret)

    async def from_anyone(request: web.Request) -> web.Response:
        id = request.match_info["id"]
        async with workspace.store.reading() as tx:
            stored, secret = await triggers.get(tx, id), await signing.secret_of(tx, workspace, id)
            waiting = await held.count(tx, id)
        watch = workspace.config.watches.get(id) or (stored and table_of(stored))
        if not (isinstance(watch, Watch) and watch.on == "webhook"):
            raise web.HTTPNotFound(text="No watch of that name takes webhooks here.\n")
        if waiting >= MOST_HELD:
            text = "Too many events wait for this watch. Send this one again later.\n"
            raise web.HTTPServiceUnavailable(text=text, headers={"Retry-After": "60"})
        answer = await _accept(workspace, request, id, secret, header=watch.signature_header)
        if stored and stored.paused:
            answer.text = "The watch is paused, so this starts nothing.\n"
        return answer

    app.router.add_post("/hooks/forges/{name:[A-Za-z0-9_-]+}", from_a_forge)
    for method in ("POST", "PUT"):
        app.router.add_route(method, "/hooks/{id:[A-Za-z0-9_-]+}", from_anyone)


async def _accept(
    workspace: Workspace, request: web.Request, source: str, secret: str, header: str = ""
) -> web.Response:
    body = await request.clone(client_max_size=LARGEST_BODY).read()
    headers = {name.lower(): value for name, value in request.headers.items()}
    try:
        proof = await asyncio.to_thread(senders.proof, headers, body, secret, header.lower(), now())
    except senders.Unproven as error:
        raise web.HTTPUnauthorized(text=f"{error}\n") from None
    try:
        content = await asyncio.to_thread(lambda: workspace.store.secrets.hide_within(_parsed(body)))
    except (ValueError, RecursionError):
        raise web.HTTPBadRequest(text="The body is not JSON. Send it as application/json.\n") from None
    digest = hashlib.sha256(body).hexdigest()
    id = digest if source.startswith("forges/") else senders.delivery_id(headers, digest)
    delivery = {"event": workspace.store.secrets.hide(senders.event_name(headers)), "body": content}
    async with workspace.store.transaction() as tx:
        tx.lock(f"webhooks {source}")
        before = await webhook_bodies.get(tx, source, digest)
        key = f"{source} {id or f'{digest} {tx.now}'}"
        verdict = senders.judged(proof, bool(id), await inbox.has(tx, INBOX, key), before, tx.now)
        if verdict == "new":
            await webhook_bodies.note(tx, source, digest, identified=bool(id) and proof == "body")
            await webhook_bodies.forget_older(tx, senders.WINDOW)
            await inbox.put(tx, INBOX, [(key, source, delivery)])
    if verdict == "replay":
        raise web.HTTPConflict(text=senders.REPLAYED)
    text = "Accepted.\n" if verdict == "new" else "This was accepted before.\n"
    return web.Response(status=senders.success(headers), text=text)


def _parsed(body: bytes) -> Any:
    """JSON, alone or in the form field that GitHub and Gitea can put it in."""
    if body.startswith(b"payload="):
        return json.loads(parse_qs(body.decode(), keep_blank_values=True)["payload"][0])
    return json.loads(body)
