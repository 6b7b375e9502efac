"""A model that says what a test tells it to, over the providers' real wire formats."""

import asyncio
import json
import time
from collections import deque
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from aiohttp import web

from tests.stand_ins.model import anthropic, clouds, openai, responses
from tests.stand_ins.model.replies import Call, Reply, call, says

__all__ = ["KEY", "Call", "Reply", "call", "says", "serve_model"]

MODELS = {"anthropic": "claude-sonnet-5-6", "openai": "gpt-5"}
WIRES = {"/v1/messages": anthropic, "/v1/chat/completions": openai, "/v1/responses": responses}
WIRES |= {
    "/openai/deployments/{deployment}/chat/completions": openai,
    "/openai/responses": responses,
    "/model/{model}/invoke-with-response-stream": clouds.Bedrock,
    "/v1/projects/{project}/locations/{region}/publishers/anthropic/models/{model}": clouds.Vertex,
}
KEY = "sk-test-0123456789abcdef"


@dataclass
class Request:
    body: dict
    size: int
    system: str
    tools: list[str]
    turns: list[dict]
    """Each has `role`, `text`, `results` and `media`."""
    arrived: float = 0
    events: asyncio.Queue = field(default_factory=asyncio.Queue)
    closed: bool = False
    """Whether the bot hung up before the reply was whole."""
    url: str = ""
    headers: dict = field(default_factory=dict)

    @property
    def heard(self):
        """Everything that the model has been told, apart from the system prompt."""
        told = (turn for turn in self.turns if turn["role"] == "user")
        return "\n".join(text for turn in told for text in (*turn["results"], turn["text"]))

    @property
    def news(self):
        return "\n".join([*self.results, self.turns[-1]["text"]])

    @property
    def results(self):
        return self.turns[-1]["results"]

    def stream(self, text):
        self.events.put_nowait(text)

    def reply(self, *parts, **options):
        self.events.put_nowait(parts[0] if parts and isinstance(parts[0], Reply) else says(*parts, **options))


class Model:
    def __init__(self):
        self.url = ""
        self.requests, self.refused = [], []
        self.answer = None
        """A function from a request to its reply, for when the script is empty."""
        self.server, self.objections = None, []
        """One of `servers`, whose own rules hold as well, and its refusals so far."""
        self.listed = []
        """The provider's models, as its list gives them."""
        self._script, self._waiting = deque(), asyncio.Queue()

    def will(self, *replies):
        """Script the next replies. A string is an answer, and a call is a reply of its own."""
        self._script.extend(reply if isinstance(reply, Reply) else says(reply) for reply in replies)

    async def asked(self):
        """The next request that nothing was scripted for. It waits until the test replies to it."""
        return await asyncio.wait_for(self._waiting.get(), 30)

    def config(self, provider="anthropic"):
        if provider == "responses":
            return self.config("openai") | {"api": "responses"}
        url = self.url if provider == "anthropic" else f"{self.url}/v1"
        model = MODELS.get(provider, MODELS["openai"])
        return {"provider": provider, "model": model, "api_key": KEY, "base_url": url}

    async def _handle(self, http):
        wire = WIRES[http.match_info.route.resource.canonical]
        if not _has_key(http):
            return web.json_response(wire.error("invalid key"), status=401)
        raw = await http.read()
        arrived, body = time.perf_counter(), json.loads(raw)
        if objection := self.server and self.server(body):
            self.objections.append(objection)
            return web.json_response(objection[1], status=objection[0])
        try:
            request = Request(
                body, len(raw), *wire.read(body), arrived, url=http.path_qs, headers=http.headers
            )
        except (AssertionError, LookupError) as error:
            self.refused.append(repr(error))
            return web.json_response(wire.error(str(error)), status=400)
        self.requests.append(request)
        if self._script or self.answer:
            request.reply(self._script.popleft() if self._script else self.answer(request))
        else:
            self._waiting.put_nowait(request)
        try:
            return await self._respond(http, request, wire)
        except (asyncio.CancelledError, ConnectionError):
            request.closed = True
            raise

    async def _respond(self, http, request, wire):
        event = await request.events.get()
        if isinstance(event, Reply) and event.delay:
            await asyncio.sleep(event.delay)
        if isinstance(event, Reply) and event.hang_up:
            http.transport.close()
            return web.Response()
        if isinstance(event, Reply) and event.raw is not None:
            return await _as_it_is(http, event)
        if isinstance(event, Reply) and event.status != 200:
            return web.json_response(wire.error(event.text), status=event.status, headers=event.headers)
        if not request.body.get("stream", wire is clouds.Bedrock):
            return web.json_response(wire.whole(event))
        response, stream = (
            web.StreamResponse(headers={"content-type": "text/event-stream"}),
            wire.Stream(request),
        )
        await response.prepare(http)
        while isinstance(event, str):
            await response.write(stream.text(event))
            event = await request.events.get()
        with suppress(ConnectionError):
            await response.write_eof(stream.text(event.text) if event.cut_off else stream.finish(event))
        return response

    async def _describe(self, http):
        if not _has_key(http):
            return web.json_response(anthropic.error("invalid key"), status=401)
        if not (id := http.match_info.get("id")):
            return web.json_response({"data": self.listed, "has_more": False})
        return web.json_response(
            next((it for it in self.listed if it["id"] == id), {"id": id, "type": "model"})
        )


async def _as_it_is(http, reply):
    if isinstance(reply.raw, dict | list):
        return web.json_response(reply.raw, status=reply.status, headers=reply.headers)
    response = web.StreamResponse(
        status=reply.status, headers={"content-type": "text/event-stream"} | reply.headers
    )
    await response.prepare(http)
    with suppress(ConnectionError):
        for chunk in [reply.raw.encode()] if isinstance(reply.raw, str) else reply.raw:
            await response.write(chunk)
    return response


def _has_key(http):
    if "api-version" in http.query:  # Azure's
        return http.headers.get("api-key") == KEY
    if http.headers.get("authorization", "").startswith(f"AWS4-HMAC-SHA256 Credential={KEY}/"):
        return True
    return http.headers.get(
        "x-api-key", http.headers.get("authorization", "").removeprefix("Bearer ")
    ).startswith(KEY)


@asynccontextmanager
async def serve_model():
    model, app = Model(), web.Application(client_max_size=32_000_000)
    app.add_routes([web.post(path, model._handle) for path in WIRES])
    app.add_routes([web.get(path, model._describe) for path in ("/v1/models/{id}", "/v1/models", "/v1/key")])
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=2048).start()
    model.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    try:
        yield model
    finally:
        await runner.cleanup()
