"""The Chat Completions API: OpenAI, OpenRouter, and local servers such as Ollama, vLLM and llama.cpp.

It runs on aiohttp, which is loaded anyway. The openai package would add 20 MB and half a second to
every start for this one request.
"""

import json
import logging
from asyncio import to_thread
from collections.abc import Iterator
from dataclasses import replace

import aiohttp
from pydantic_core import from_json, to_json

from bot.config.schema import Model
from bot.models.failures import cut_short, from_status, unreachable
from bot.models.interface import Draft, Heard, Media, Prompt, Spoke, paced, parsed_call
from storage.chat import Json
from storage.steps import Block, Call, Opaque, Replied, Text, Thought, Usage

log = logging.getLogger(__name__)

HOMES = {"openai": "https://api.openai.com/v1", "openrouter": "https://openrouter.ai/api/v1"}
STOPS: Json = {"length": "length", "content_filter": "refusal"}
WEB_SEARCH: Json = {"openai": {"web_search_options": {}}, "openrouter": {"plugins": [{"id": "web"}]}}
LONGEST_EVENT = 4_000_000


class OpenAI:
    def __init__(self, settings: Model) -> None:
        self._settings = settings
        self._url = settings.base_url or HOMES[settings.provider]
        key = settings.api_key and settings.api_key.get_secret_value()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers={"Content-Type": "application/json"}
            | ({"Authorization": f"Bearer {key}"} if key else {}),
            timeout=aiohttp.ClientTimeout(sock_connect=10, sock_read=settings.stall_seconds),
            read_bufsize=LONGEST_EVENT,
            cookie_jar=aiohttp.DummyCookieJar(),
            trust_env=not settings.base_url,
        )

    async def check(self) -> tuple[str, str] | None:
        path = "key" if self._settings.provider == "openrouter" else "models"
        try:
            async with self._session.get(
                f"{self._url}/{path}", timeout=aiohttp.ClientTimeout(10)
            ) as response:
                await response.read()
        except (aiohttp.ClientError, TimeoutError):
            raise unreachable() from None
        return (
            ("api_key", "the provider rejects this key; put a valid one here")
            if response.status == 401
            else None
        )

    async def reply(self, prompt: Prompt, draft: Draft) -> Replied:
        body = await to_thread(self._request, prompt) if prompt.has_media else self._request(prompt)
        reply = _Reply(draft)
        try:
            async with self._session.post(f"{self._url}/chat/completions", data=body) as response:
                if response.status != 200:
                    said = (await response.content.read(10_000)).decode(errors="replace")
                    raise from_status(response.status, _parsed(said), response.headers)
                # Stands if the stream is cut short or the server counts nothing, so that caps still hold.
                draft.usage = Usage(input=min(len(body) // 4, self._settings.context_tokens))
                async for line in paced(response.content):
                    if line.startswith(b"data:") and (data := line[5:].strip()) not in (b"", b"[DONE]"):
                        reply.take(from_json(data))
        except aiohttp.ClientConnectorError:
            raise unreachable() from None
        except (aiohttp.ClientError, TimeoutError, ValueError, LookupError, TypeError):
            raise cut_short() from None
        return reply.whole()

    async def close(self) -> None:
        await self._session.close()

    def _request(self, prompt: Prompt) -> bytes:
        settings = self._settings
        messages = [{"role": "system", "content": prompt.system}]
        request: Json = {"model": settings.model, "stream": True, "stream_options": {"include_usage": True}}
        request["max_completion_tokens" if self._url == HOMES["openai"] else "max_tokens"] = (
            settings.max_tokens
        )
        if settings.effort:
            request["reasoning_effort"] = settings.effort
        if settings.provider == "openrouter" and settings.model.startswith("anthropic/"):
            request["cache_control"] = {"type": "ephemeral"}
        if settings.web_search and prompt.tools:
            request |= WEB_SEARCH[settings.provider]
        if prompt.tools:
            request["tools"] = [
                {
                    "type": "function",
                    "function": {"name": t.name, "description": t.description, "parameters": t.schema},
                }
                for t in prompt.tools
            ]
        request["messages"] = messages + [message for turn in prompt.turns for message in _messages(turn)]
        if prompt.tools and not prompt.may_call_tools:
            request["tool_choice"] = "none"
        return to_json(request)


def _parsed(text: str) -> object:
    try:
        return from_json(text)
    except ValueError:
        return text


def _messages(turn: Heard | Spoke) -> Iterator[Json]:
    if isinstance(turn, Spoke):
        message: Json = {
            "role": "assistant",
            "content": "".join(b.text for b in turn.blocks if isinstance(b, Text)),
        }
        if calls := [block for block in turn.blocks if isinstance(block, Call)]:
            message["tool_calls"] = [
                {
                    "id": c.id,
                    "type": "function",
                    "function": {"name": c.tool, "arguments": json.dumps(c.arguments)},
                }
                for c in calls
            ]
        if reasoning := [block.data for block in turn.blocks if isinstance(block, Opaque)]:
            message["reasoning_details"] = reasoning
        yield message
        return
    for result in turn.results:
        text = f"Error: {result.text}" if result.failed else result.text
        yield {"role": "tool", "tool_call_id": result.call, "content": text}
    if any(isinstance(part, Media) for part in turn.parts):
        yield {"role": "user", "content": [_part(part) for part in turn.parts]}
    elif turn.parts:
        yield {"role": "user", "content": "\n".join(map(str, turn.parts))}


def _part(part: str | Media) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if (data := part.base64()) is None:
        return {"type": "text", "text": f"[{part.path} is no longer there.]"}
    url = f"data:{part.media_type};base64,{data}"
    if part.media_type == "application/pdf":
        return {"type": "file", "file": {"filename": part.path.rpartition("/")[2], "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}


class _Reply:
    """Puts a reply together from its stream."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.text: list[str] = []
        self.thought: list[str] = []
        self.reasoning: list[Json] = []
        self.calls: dict[object, tuple[str, str, list[str]]] = {}
        self.links: list[str] = []
        self.stop: str | None = None

    def take(self, chunk: Json) -> None:
        if error := chunk.get("error"):
            code = error.get("code") if isinstance(error, dict) else None
            raise from_status(code if isinstance(code, int) else 500, chunk, {})
        if usage := chunk.get("usage"):
            cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
            self.draft.usage = Usage(usage["prompt_tokens"] - cached, usage["completion_tokens"], cached)
            if usage.get("cost") is not None:
                self.draft.billed = round(usage["cost"] * 1_000_000)
        for choice in chunk.get("choices") or ():
            self.stop = choice.get("finish_reason") or self.stop
            self._take_delta(choice.get("delta") or {})

    def _take_delta(self, delta: Json) -> None:
        if text := delta.get("content") or delta.get("refusal"):
            self.text.append(text)
            self.draft.pieces.append(text)
        if thought := delta.get("reasoning_content") or delta.get("reasoning"):
            self.thought.append(thought)
        for detail in delta.get("reasoning_details") or ():
            last = self.reasoning[-1] if self.reasoning else {}
            if last.get("type") == detail.get("type") == "reasoning.text" and not last.get("signature"):
                last |= detail | {"text": (last.get("text") or "") + (detail.get("text") or "")}
            else:
                self.reasoning.append(detail)
        self.links += [
            note["url_citation"]["url"] for note in delta.get("annotations") or () if "url_citation" in note
        ]
        for part in delta.get("tool_calls") or ():
            function = part.get("function") or {}
            first: tuple[str, str, list[str]] = part.get("id") or "", function.get("name") or "", []
            pieces = self.calls.setdefault(part.get("index", part.get("id")), first)[2]
            pieces.append(function.get("arguments") or "")

    def whole(self) -> Replied:
        if self.stop in (None, "error"):
            raise cut_short()
        blocks: list[Block] = [Thought("".join(self.thought))] if self.thought else []
        blocks += map(Opaque, self.reasoning)
        blocks += [Text("".join(self.text))] if self.text else []
        empty = "" if self.stop == "length" else "{}"
        blocks += (
            parsed_call(id, name, "".join(pieces) or empty) for id, name, pieces in self.calls.values()
        )
        if not self.draft.usage.output:
            written = [
                *self.text,
                *self.thought,
                *(p for _, _, pieces in self.calls.values() for p in pieces),
            ]
            self.draft.usage = replace(self.draft.usage, output=sum(map(len, written)) // 4)
        stop = STOPS.get(self.stop or "", "tools" if self.calls else "end")
        return Replied(tuple(blocks), stop, links=tuple(self.links))
