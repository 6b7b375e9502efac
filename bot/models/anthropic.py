"""Anthropic's Messages API."""

import json
import logging
from asyncio import to_thread
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import anthropic
import httpx2
from anthropic.types import ThinkingTypes

from bot.config.schema import Model
from bot.models.failures import cut_short, from_status, unreachable
from bot.models.interface import Draft, Heard, Media, Prompt, Spoke, TryAgain, paced, parsed_call
from bot.models.sizes import MOST_SEARCHES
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
}
ADAPTIVE = {"type": "adaptive", "display": "summarized"}
HUNG_UP = httpx2.RemoteProtocolError, httpx2.ReadError, httpx2.WriteError
"""What a request meets on a kept connection that the server has closed without saying so."""


class Anthropic:
    def __init__(self, settings: Model) -> None:
        self._settings = settings
        self._client = anthropic.AsyncAnthropic(
            api_key=settings.api_key.get_secret_value() if settings.api_key else "none",
            base_url=settings.base_url,
            max_retries=0,
            timeout=anthropic.Timeout(settings.stall_seconds, connect=10),
        )
        self._thinking: Json | None = ADAPTIVE if settings.thinking else None
        self._checked = False

    async def check(self) -> tuple[str, str] | None:
        problem = await self._look_up()
        self._checked = True
        return problem

    async def _look_up(self) -> tuple[str, str] | None:
        try:
            info = await self._client.models.retrieve(self._settings.model, timeout=10)
        except anthropic.AuthenticationError:
            return "api_key", "Anthropic rejects this key; put a valid one here"
        except anthropic.APIConnectionError:
            raise unreachable() from None
        except anthropic.APIError as error:
            # A gateway need not know this endpoint, so only Anthropic's own 404 counts.
            if isinstance(error, anthropic.NotFoundError) and not self._settings.base_url:
                return "model", "Anthropic has no such model; check its id"
            log.debug("%s could not be checked: %s", self._settings.model, error)
            return None
        kinds = getattr(info, "capabilities", None) and info.capabilities and info.capabilities.thinking.types
        if kinds:
            self._thinking = _thinking(self._settings, kinds)
        return None

    async def reply(self, prompt: Prompt, draft: Draft) -> Replied:
        if not self._checked:  # A key stored since the start, or a provider that was away then.
            with suppress(TryAgain):
                await self.check()
        request: Any = await to_thread(self._request, prompt) if prompt.has_media else self._request(prompt)
        reply = _Reply(draft)
        try:
            async with await self._post(request) as stream:
                # Plain JSON events take a fraction of the time that the SDK's typed ones do.
                async for event in paced(anthropic.AsyncStream.raw_events(stream.response)):
                    if event.data:
                        reply.take(json.loads(event.data))
            self._checked = True  # A gateway may answer this, and never the check.
            return reply.whole()
        except anthropic.APIStatusError as error:
            raise from_status(error.status_code, error.body, error.response.headers) from None
        except anthropic.APIConnectionError:
            raise unreachable() from None
        except (httpx2.HTTPError, ValueError, LookupError):
            raise cut_short() from None

    async def close(self) -> None:
        await self._client.close()

    async def _post(self, request: Json) -> Any:
        # As `extra_body`, the history is spared the SDK's walk over every block of it.
        basics: Any = {"model": request["model"], "max_tokens": request["max_tokens"], "messages": []}
        post: Any = partial(self._client.messages.create, stream=True, extra_body=request, **basics)
        try:
            return await post()
        except anthropic.APIConnectionError as error:
            if not isinstance(error.__cause__, HUNG_UP):
                raise
        return await post()

    def _request(self, prompt: Prompt) -> Json:
        request: Json = {
            "model": self._settings.model,
            "max_tokens": self._settings.max_tokens,
            # One mark serves every task of the agent, and the other moves with this task's history.
            "system": [{"type": "text", "text": prompt.system, "cache_control": CACHE}],
            "cache_control": CACHE,
            "messages": [_message(turn) for turn in prompt.turns],
        }
        if prompt.tools:
            request["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
                for tool in prompt.tools
            ]
            if self._settings.web_search:
                request["tools"].append(WEB_SEARCH)
            if not prompt.may_call_tools:
                request["tool_choice"] = {"type": "none"}
        if self._thinking:
            request["thinking"] = self._thinking
        if self._settings.effort:
            request["output_config"] = {"effort": self._settings.effort}
        return request


def _thinking(settings: Model, kinds: ThinkingTypes) -> Json | None:
    """Models differ in how thinking is turned on and off, and newer ones think unless told not to."""
    if not settings.thinking:
        offs = (kind for kind in ("disabled", "between_tools") if getattr(kinds, kind, None))
        return next(({"type": kind} for kind in offs if getattr(kinds, kind).supported), None)
    if kinds.adaptive.supported:
        return ADAPTIVE
    budget = settings.max_tokens // 2
    return (
        {"type": "enabled", "budget_tokens": budget} if kinds.enabled.supported and budget >= 1024 else None
    )


def _message(turn: Heard | Spoke) -> Json:
    if isinstance(turn, Spoke):
        return {"role": "assistant", "content": [_sent(block) for block in turn.blocks]}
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
                raise from_status(ERROR_STATUS.get(event["error"]["type"], 500), event, {})

    def whole(self) -> Replied:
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
