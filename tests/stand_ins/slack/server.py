"""The stand-in's HTTP side: tokens, rate limits, files, and faults that a test can switch on."""

import asyncio
import math
import time
from collections import Counter, defaultdict, deque
from contextlib import asynccontextmanager
from typing import NamedTuple

import aiohttp
from aiohttp import web

from tests.stand_ins.slack.blocks import Refusal
from tests.stand_ins.slack.delivery import Link
from tests.stand_ins.slack.methods import METHODS, TAKES_JSON, WRITES, Methods, need
from tests.stand_ins.slack.workspace import Workspace


class Write(NamedTuple):
    agent: str
    method: str
    args: dict
    answer: dict


class RateLimits:
    """Each method's tier over any 60 seconds, and in each channel one post a second with short bursts."""

    POST_BURST = 4

    def __init__(self):
        self.calls, self.paid_until = defaultdict(deque), defaultdict(float)

    def wait(self, agent, method, room, now):
        """The seconds until this call would be allowed. If none, it is counted."""
        calls = self.calls[agent, method]
        while calls and calls[0] <= now - 60:
            calls.popleft()
        if len(calls) >= METHODS[method][1]:
            return calls[0] + 60 - now
        if method == "chat.postMessage":
            paid_until = max(self.paid_until[agent, room], now) + 1
            if paid_until - now > self.POST_BURST:
                return paid_until - now - self.POST_BURST
            self.paid_until[agent, room] = paid_until
        calls.append(now)
        return 0


class Slack:
    def __init__(self, session, rate_limits):
        self.workspace = Workspace(lambda app, event: self.links[app.handle].event(event))
        self.methods = Methods(self.workspace)
        self.session, self.links = session, {}
        self.limits = RateLimits() if rate_limits else None
        self.on_write = []
        """Callbacks, each given a `Write` as soon as an agent's write has taken effect."""
        self.calls, self.rate_limited = Counter(), Counter()
        self.faults = {}
        """By method: an error code, or an HTTP status, that every call gets instead of an answer."""
        self.refusing_writes = self.losing_receipt = self.cut_off = False

    @property
    def url(self):
        return self.methods.url

    def install(self, handle, **options):
        self.workspace.install(handle, **options)
        self.links[handle] = Link(self.workspace.apps[handle], self.session, self.workspace.new_id)

    async def api(self, request):
        method = request.match_info["method"]
        args = dict(request.query) | dict(await request.post())
        if request.content_type == "application/json" and request.body_exists and method in TAKES_JSON:
            args |= await request.json()
        self.calls[method] += 1
        fault = 503 if self.refusing_writes and method in WRITES else self.faults.get(method)
        if self.cut_off:
            return _drop(request)
        if isinstance(fault, int):
            return web.Response(status=fault, text="Something went wrong", headers={"Retry-After": "1"})
        try:
            need(not fault, fault)
            need(method in METHODS, "unknown_method")
            app, token = need(self._caller(request), "invalid_auth")
            need((token == app.app_token) == (method == "apps.connections.open"), "not_allowed_token_type")
            now = time.monotonic()
            if wait := self.limits and self.limits.wait(app.handle, method, args.get("channel"), now):
                self.rate_limited[method] += 1
                headers = {"Retry-After": str(math.ceil(wait))}
                return web.json_response({"ok": False, "error": "ratelimited"}, status=429, headers=headers)
            answer = self.methods.call(method, app, args)
        except Refusal as refusal:
            return web.json_response({"ok": False, "error": refusal.code, **refusal.details})
        if method in WRITES:
            for callback in self.on_write:
                callback(Write(app.handle, method, args, answer))
        if self.losing_receipt and method in {"chat.postMessage", "files.completeUploadExternal"}:
            self.losing_receipt = False
            return _drop(request)
        return web.json_response({"ok": True, **answer}, headers={"X-OAuth-Scopes": ",".join(app.scopes)})

    async def link(self, request):
        app = self.methods.tickets.pop(request.query.get("ticket"), None)
        if self.cut_off or not app:
            raise web.HTTPForbidden
        return await self.links[app.handle].serve(request)

    async def upload(self, request):
        file, content = self.workspace.files[request.match_info["file"]], await request.read()
        if len(content) != file.get("length"):
            raise web.HTTPBadRequest
        file["content"] = content
        return web.Response(text=f"OK - {len(content)}")

    async def download(self, request):
        app, _ = self._caller(request) or (None, None)
        if not app or "files:read" not in app.scopes:
            return web.Response(text="<!DOCTYPE html><title>Sign in</title>", content_type="text/html")
        file = self.workspace.files[request.match_info["file"]]
        headers = {"Content-Disposition": "attachment"}
        return web.Response(body=file["content"], content_type=file["info"]["mimetype"], headers=headers)

    def _caller(self, request):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        apps = self.workspace.apps.values()
        return next(((app, token) for app in apps if token in {app.bot_token, app.app_token}), None)


def _drop(request):
    if request.transport:
        request.transport.abort()
    return web.Response(status=503)


@asynccontextmanager
async def serve_slack(*, rate_limits=False):
    async with aiohttp.ClientSession() as session:
        slack = Slack(session, rate_limits)
        app = web.Application(client_max_size=2**30)
        app.router.add_route("*", "/api/{method}", slack.api)
        app.router.add_get("/link", slack.link)
        app.router.add_post("/upload/{file}", slack.upload)
        app.router.add_get("/files/{file}", slack.download)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
        slack.methods.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        try:
            yield slack
        finally:
            await runner.cleanup()
            sending = [task for link in slack.links.values() for task in link.tasks]
            for task in sending:
                task.cancel()
            await asyncio.gather(*sending, return_exceptions=True)
