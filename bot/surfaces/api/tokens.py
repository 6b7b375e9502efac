"""Who a request's bearer token belongs to. Each kind of token opens only its own routes."""

import hmac
from collections.abc import Awaitable, Callable

from aiohttp import web

from bot.core.access import still_a_member
from bot.core.refusals import Forbidden, Unknown
from bot.core.workspace import Workspace
from bot.operations.caller import Caller
from bot.surfaces.api.harness_polls import DEAD, Harness, Holder, Polls
from storage import credentials, leases


async def person(request: web.Request, workspace: Workspace) -> Caller:
    token = _bearer(request)
    async with workspace.store.reading() as tx:
        holder = await credentials.holder(tx, "token", token)
    if not holder:
        raise Unknown("This needs a personal token. Make one with `threadwork token create`.")
    if not await still_a_member(workspace, holder):
        raise Forbidden("You are no longer a member here.")
    await credentials.note_use(workspace.store, token)
    return Caller(workspace, holder, "api")


async def harness(request: web.Request, polls: Polls) -> Harness:
    agent, given = polls.workspace.config.agents.get(request.match_info["agent"]), _bearer(request)
    token = agent.token.get_secret_value() if agent and agent.token else ""
    if not (token and hmac.compare_digest(credentials.digest(given), credentials.digest(token))):
        raise Unknown("This needs the `token` from that agent's table in the config.")
    return Harness(polls, lambda: not request.transport or request.transport.is_closing())


async def holder(request: web.Request, polls: Polls) -> Holder:
    digest = credentials.digest(_bearer(request))
    async with polls.workspace.store.reading() as tx:
        lease = await leases.held_with(tx, digest)
    if not (lease and (agent := polls.workspace.config.agents.get(lease.agent)) and agent.token):
        raise Unknown(DEAD)
    return Holder(polls, digest, lease)


def _bearer(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise Unknown("Send a token in the header `Authorization: Bearer TOKEN`.")
    return token.strip()


CHECKS: dict[type, Callable[[web.Request, Polls], Awaitable[object]]] = {
    Caller: lambda request, polls: person(request, polls.workspace),
    Harness: harness,
    Holder: holder,
}
