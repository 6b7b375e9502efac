"""Anthropic's Messages API."""

import json
import logging
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

import anthropic
import httpx2
from anthropic.types import ModelInfo, ThinkingTypes
from pydantic_core import to_json

from bot.core.config.schema import Model
from bot.engine.models import listing, streams
from bot.engine.models.dialect import Dialect, Quirk
from bot.engine.models.failures import cut_short, from_status, unreachable
from bot.engine.models.interface import (
    Draft,
    Heard,
    Listed,
    Media,
    ModelError,
    Problem,
    Prompt,
    Spoke,
    TryAgain,
    parsed_call,
)
from bot.engine.models.prices import MOST_SEARCHES
from bot.engine.models.streaming_provider import MISSHAPEN, StreamingProvider, reconnecting
from skills.settings import plain
from storage.chat import Json
from storage.parts import Block, Call, Opaque, Text, Thought
from storage.steps import Replied

log = logging.getLogger(__name__)

CACHE = {"type": "ephemeral"}
WEB_SEARCH = {"type": "web_search_20250305", "name": "web_search", "max_uses": MOST_SEARCHES}
STOPS: Json = {
    "tool_use": "tools",
    "max_tokens": "length",
    "pause_turn": "pause",
    "refusal": "refusal",
    "model_context_window_exceeded": "context",
}
USAGE = {
    "input_tokens": "input",
    "output_tokens": "output",
    "cache_read_input_tokens": "cache_read",
    "cache_creation_input_tokens": "cache_write",
}
ERROR_STATUS = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "overloaded_error": 529,
    "throttlingException": 429,
    "validationException": 400,
}
ADAPTIVE = {"type": "adaptive", "display": "summarized"}
DISABLED = {"type": "disabled"}


class Messages(StreamingProvider):
    """Anthropic's Messages API, wherever it is served."""

    QUIRKS = (
        Quirk.NO_MOVING_CACHE_MARK,
        Quirk.NO_ADAPTIVE_THINKING,
        Quirk.NO_DISABLED_THINKING,
        Quirk.NO_EFFORT,
    )
    _thinking: Json | None

    def _reader(self, draft: Draft) -> "_Reply":
        return _Reply(draft)

    def _request(self, prompt: Prompt, dialect: Dialect) -> Json:
        settings = self._settings
        messages = [_message(turn) for turn in prompt.turns]
        request: Json = {
            "model": settings.model,
            "stream": True,
            "max_tokens": dialect.max_tokens,
            # One mark serves every task of the agent, and the other moves with this task's history.
            "system": [{"type": "text", "text": prompt.system, "cache_control": CACHE}],
            "messages": messages,
        }
        if settings.web_search:
            request["messages"] = messages = _with_whole_searches(messages)
        if Quirk.NO_MOVING_CACHE_MARK in dialect:
            heard = next(message for message in reversed(messages) if message["role"] == "user")
            heard["content"][-1]["cache_control"] = CACHE
        else:
            request["cache_control"] = CACHE
        if prompt.tools:
            request["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
                for tool in prompt.tools
            ]
            if settings.web_search:
                request["tools"].append(WEB_SEARCH)
            if not prompt.may_call_tools:
                request["tool_choice"] = {"type": "none"}
        if thinking := _in_dialect(self._thinking, dialect):
            request["thinking"] = thinking
        if settings.effort and Quirk.NO_EFFORT not in dialect:
            request["output_config"] = {"effort": settings.effort}
        return request


class Anthropic(Messages):
    """The Messages API at Anthropic, or at a gateway or local server."""

    def __init__(self, settings: Model) -> None:
        super().__init__(settings)
        key = settings.api_key.get_secret_value() if settings.api_key else "none"
        self._client = anthropic.AsyncAnthropic(api_key=key, **client_options(settings))
        self._thinking = ADAPTIVE if settings.thinking else None
        self._checked = False

    async def check(self) -> Problem | None:
        problem = await self._look_up()
        self._checked = True
        return problem

    async def _look_up(self) -> Problem | None:
        name = self._settings.model
        try:
            info = await self._client.models.retrieve(name, timeout=10)
        except anthropic.AuthenticationError:
            return Problem("api_key", "Anthropic rejects this key; put a valid one here")
        except anthropic.APIConnectionError:
            raise unreachable() from None
        except anthropic.APIError as error:
            # A gateway need not know this endpoint, so only Anthropic's own 404 counts.
            if isinstance(error, anthropic.NotFoundError) and not self._settings.base_url:
                return Problem("model", f"Anthropic has no model {name}; check its id")
            log.debug("%s could not be checked: %s", name, error)
            return None
        kinds = getattr(info, "capabilities", None) and info.capabilities and info.capabilities.thinking.types
        if kinds:
            self._thinking = _thinking(self._settings, kinds)
        if ends := _ends(info):
            listed = [*await self.models(), Listed(name, ends=ends)]
            return listing.standing("anthropic", name, listed, date.today())
        return None

    async def models(self) -> list[Listed]:
        try:
            page = await self._client.models.list(limit=1000, timeout=10)
            return [Listed(info.id, info.created_at.timestamp(), _ends(info)) for info in page.data]
        except anthropic.APIConnectionError:
            raise unreachable() from None
        except (anthropic.APIError, *MISSHAPEN):
            return []

    async def reply(self, prompt: Prompt, draft: Draft) -> Replied:
        if not self._checked:  # A key stored since the start, or a provider that was away then.
            with suppress(TryAgain):
                await self.check()
        reply = await super().reply(prompt, draft)
        self._checked = True  # A gateway may answer this, and never the check.
        return reply

    async def close(self) -> None:
        await self._client.close()

    async def _events(self, request: Json, draft: Draft) -> AsyncGenerator[str]:
        # Bytes in and plain JSON out spare each step the SDK's walk over the history, and its typed events.
        post = partial(self._client.post, "/v1/messages", cast_to=httpx2.Response, stream=True)
        try:
            response: Any = await reconnecting(partial(post, content=to_json(request)))
        except anthropic.APIError as error:
            raise failure(error) from None
        return streams.events(response, anthropic.APIConnectionError)


def client_options(settings: Model) -> dict[str, Any]:
    """What each of the SDK's clients is given."""
    url = httpx2.URL(settings.base_url or "")
    return streams.sdk_options(anthropic, settings) | {
        "base_url": url.copy_with(query=None) if settings.base_url else None,
        "default_query": dict(url.params),
        "default_headers": plain(settings.headers),
    }


def failure(error: anthropic.APIError) -> ModelError:
    if not isinstance(error, anthropic.APIStatusError):
        return unreachable()
    if error.response.is_success:
        return _failure_in_stream(error.body)
    return from_status(error.status_code, error.body, error.response.headers)


def _failure_in_stream(event: Any) -> ModelError:
    return from_status(ERROR_STATUS.get(event["error"].get("type"), 500), event, {})


def _ends(info: ModelInfo) -> str:
    if getattr(info, "lifecycle", None) not in ("deprecated", "retired"):
        return ""
    return str(info.retires_at or "soon")[:10]


def _thinking(settings: Model, kinds: ThinkingTypes) -> Json | None:
    """The fields that turn thinking on or off. Newer models think unless they are told not to."""
    if not settings.thinking:
        offs = (kind for kind in ("disabled", "between_tools") if getattr(kinds, kind, None))
        return next(({"type": kind} for kind in offs if getattr(kinds, kind).supported), None)
    if kinds.adaptive.supported:
        return ADAPTIVE
    return {"type": "enabled"} if kinds.enabled.supported else None


def _in_dialect(thinking: Json | None, dialect: Dialect) -> Json | None:
    if thinking == {"type": "enabled"} or (thinking == ADAPTIVE and Quirk.NO_ADAPTIVE_THINKING in dialect):
        budget = dialect.max_tokens // 2
        return {"type": "enabled", "budget_tokens": budget} if budget >= 1024 else None
    return None if thinking == DISABLED and Quirk.NO_DISABLED_THINKING in dialect else thinking


def _with_whole_searches(messages: Sequence[Json]) -> list[Json]:
    """The history without searches that can no longer run, or results whose search is gone.

    A search that the model asked for along with one of our tools runs at the next request, and that one
    is refused if it holds anything but our tools' results. The same goes for a search in a paused turn.
    """
    blocks = [block for message in messages if message["role"] == "assistant" for block in message["content"]]
    asked = {block["id"] for block in blocks if block["type"] == "server_tool_use"}
    whole = asked & {block.get("tool_use_id") for block in blocks}
    last = messages[-1]
    if last["role"] == "assistant" or all(block["type"] == "tool_result" for block in last["content"]):
        spoken = last if last["role"] == "assistant" else messages[-2]
        whole |= {block["id"] for block in spoken["content"] if block["type"] == "server_tool_use"}
    kept: list[Json] = []
    for message in messages:
        content = [
            block
            for block in message["content"]
            if block["type"] not in ("server_tool_use", "web_search_tool_result")
            or block.get("id", block.get("tool_use_id")) in whole
        ]
        if all(block["type"].endswith("thinking") for block in content):
            continue
        if kept and kept[-1]["role"] == message["role"]:
            kept[-1]["content"] += content
        else:
            kept.append({"role": message["role"], "content": content})
    return kept


def _message(turn: Heard | Spoke) -> Json:
    if isinstance(turn, Spoke):
        # Only a thought that the provider signed can go back.
        content = [_sent(b) for b in turn.blocks if not isinstance(b, Thought) or b.signature]
        return {"role": "assistant", "content": content}
    results = [
        {"type": "tool_result", "tool_use_id": result.call, "content": result.text, "is_error": result.failed}
        for result in turn.results
    ]
    return {"role": "user", "content": [*results, *map(_part, turn.parts)]}


def _part(part: str | Media) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if (data := part.base64()) is None:
        return {"type": "text", "text": f"[{part.path} is no longer there.]"}
    source = {"type": "base64", "media_type": part.media_type, "data": data}
    return {"type": "document" if part.media_type == "application/pdf" else "image", "source": source}


def _sent(block: Block) -> Json:
    match block:
        case Text():
            return {"type": "text", "text": block.text}
        case Thought():
            return {"type": "thinking", "thinking": block.text, "signature": block.signature}
        case Call():
            return {"type": "tool_use", "id": block.id, "name": block.tool, "input": block.arguments}
        case Opaque():
            return block.data


class _Reply:
    """Puts a reply together from its stream."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.blocks: list[tuple[Json, list[str]]] = []
        self.stop: str | None = None

    def take(self, event: Json) -> None:
        match event["type"]:
            case "content_block_delta":
                delta, (block, pieces) = event["delta"], self.blocks[event["index"]]
                if delta["type"] == "signature_delta":
                    block["signature"] = delta["signature"]
                pieces.append(delta.get("text") or delta.get("thinking") or delta.get("partial_json") or "")
                if delta["type"] == "text_delta":
                    self.draft.pieces.append(delta["text"])
            case "content_block_start":
                self.blocks.append((event["content_block"], []))
            case "message_start":
                self._count(event["message"].get("usage"))
            case "message_delta":
                self.stop = event["delta"]["stop_reason"]
                self._count(event.get("usage"))
            case "error":
                raise _failure_in_stream(event)
            case "message":  # From a gateway that does not stream.
                self.blocks, self.stop = [(block, []) for block in event["content"]], event["stop_reason"]
                self._count(event.get("usage"))

    def whole(self, done: bool) -> Replied:
        if self.stop is None:
            raise cut_short()
        blocks = [_received(block, "".join(pieces)) for block, pieces in self.blocks]
        cut_off = STOPS.get(self.stop) == "length" and blocks and not any(self.blocks[-1][1])
        if cut_off and isinstance(last := blocks[-1], Call) and not last.arguments:
            blocks[-1] = replace(last, garbled=True)  # Its arguments never came.
        # A thought that was cut off has no signature, and could not be sent back.
        kept = tuple(block for block in blocks if not isinstance(block, Thought) or block.signature)
        searches = (block["content"] for block, _ in self.blocks if block["type"] == "web_search_tool_result")
        links = tuple(hit["url"] for hits in searches if isinstance(hits, list) for hit in hits)
        return Replied(kept, STOPS.get(self.stop, "end"), links=links)

    def _count(self, usage: Json | None) -> None:
        counts = {USAGE[name]: count for name, count in (usage or {}).items() if name in USAGE and count}
        if searches := ((usage or {}).get("server_tool_use") or {}).get("web_search_requests"):
            counts["searches"] = searches
        self.draft.usage = replace(self.draft.usage, **counts)


def _received(block: Json, streamed: str) -> Block:
    match block["type"]:
        case "text":
            return Text(block.get("text", "") + streamed)
        case "thinking":
            return Thought(block.get("thinking", "") + streamed, block.get("signature", ""))
        case "tool_use":
            return parsed_call(block["id"], block["name"], streamed or json.dumps(block.get("input", {})))
        case _:
            return Opaque(block | {"input": json.loads(streamed)} if streamed else block)
