"""Extends the loopback guard to uvloop, which looks names up and dials where no audit hook sees it."""

import uvloop

from tests.loopback.sitecustomize import guard


def _guarded(method, position):
    async def checked(loop, *arguments, **named):
        host = arguments[position] if len(arguments) > position else named.get("host")
        guard("socket.getaddrinfo", [host])
        return await method(loop, *arguments, **named)

    return checked


uvloop.Loop.getaddrinfo = _guarded(uvloop.Loop.getaddrinfo, 0)
uvloop.Loop.create_connection = _guarded(uvloop.Loop.create_connection, 1)
