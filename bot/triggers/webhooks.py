"""Takes signed webhooks. Each is committed to the inbox before it is acknowledged."""

import asyncio
import hashlib
import json

from aiohttp import web

from bot.triggers import signing
from bot.triggers.definitions import table_of
from bot.triggers.deliveries import INBOX
from bot.triggers.settings import Watch
from bot.workspace import Workspace
from storage import inbox, triggers

LARGEST_BODY = 5_000_000


def add_to(app: web.Application, workspace: Workspace) -> None:
    async def from_a_forge(request: web.Request) -> web.Response:
        name = request.match_info["name"]
        forge = workspace.config.forges.get(name)
        if not (forge and forge.webhook_secret):
            raise web.HTTPNotFound(text="No forge of that name has a webhook_secret.\n")
        secret = forge.webhook_secret.get_secret_value()
        return await _accept(workspace, request, f"forges/{name}", secret, "X-Hub-Signature-256")

    async def from_anyone(request: web.Request) -> web.Response:
        id = request.match_info["id"]
        async with workspace.store.reading() as tx:
            stored, secret = await triggers.get(tx, id), await signing.secret_of(tx, workspace, id)
        watch = workspace.config.watches.get(id) or (stored and table_of(stored))
        if not (isinstance(watch, Watch) and watch.on == "webhook"):
            raise web.HTTPNotFound(text="No watch of that name takes webhooks here.\n")
        return await _accept(workspace, request, id, secret, watch.signature_header)

    app.router.add_post("/hooks/forges/{name:[A-Za-z0-9_-]+}", from_a_forge)
    app.router.add_post("/hooks/{id:[A-Za-z0-9_-]+}", from_anyone)


async def _accept(
    workspace: Workspace, request: web.Request, source: str, secret: str, header: str
) -> web.Response:
    body = await request.clone(client_max_size=LARGEST_BODY).read()
    if not signing.is_signed(body, secret, request.headers.get(header, "")):
        raise web.HTTPUnauthorized(
            text=f"{header} does not hold this body's HMAC-SHA256. Check the secret.\n"
        )
    try:
        content = await asyncio.to_thread(workspace.store.secrets.hide_within, json.loads(body))
    except (ValueError, RecursionError):
        raise web.HTTPBadRequest(text="The body is not JSON. Send it as application/json.\n") from None
    # Delivery ids are not signed, and Gitea gives a redelivery a new one, so the body is the identity.
    key = f"{source} {hashlib.sha256(body).hexdigest()}"
    delivery = {"event": request.headers.get("X-GitHub-Event", ""), "body": content}
    async with workspace.store.transaction() as tx:
        await inbox.put(tx, INBOX, [(key, source, delivery)])
    return web.Response(status=202, text="Accepted.\n")
