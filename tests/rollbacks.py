"""A declared tool that asks first, and the HTTP service behind it, which keeps a ledger."""

import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.stand_ins.model import call

PARAMETERS = {
    "properties": {
        "service": {"type": "string"},
        "version": {"type": "string", "pattern": r"^[\w.-]+$", "description": "The version to go back to"},
        "replicas": {"type": "integer", "minimum": 1},
        "speed": {"enum": ["fast", "slow"]},
        "note": {"type": "string"},
    },
    "required": ["service", "version"],
}


def rollback(service, version="1.40", **more):
    return call("rollback", service=service, version=version, **more)


class Rollbacks:
    def __init__(self):
        self.bodies, self.hangs_on, self.config, self.over = [], None, {}, asyncio.Event()

    @property
    def ledger(self):
        return [f"{body['service']} {body['version']}" for body in self.bodies]

    async def handle(self, request):
        if (body := await request.json())["service"] == "unknown":
            return web.Response(status=404, text="No such service.")
        self.bodies.append(body)
        if body["service"] == self.hangs_on:
            await self.over.wait()
        return web.Response(status=500 if body["service"] == "flaky" else 200, text="Done.")


@pytest.fixture
async def rollbacks():
    service = Rollbacks()
    async with RawTestServer(service.handle) as server:
        tool = {"description": "Roll a service back.", "title": "Roll back {service} to {version}"}
        service.config = {
            "tools": {"rollback": tool | {"url": str(server.make_url("/")), "parameters": PARAMETERS}}
        }
        yield service
        service.over.set()
