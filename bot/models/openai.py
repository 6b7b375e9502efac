"""The Chat Completions API: OpenRouter, gateways, and local servers such as Ollama, vLLM and llama.cpp.

It runs on aiohttp, which is loaded anyway. The openai package would add 20 MB and half a second to
every start for this one request. The Responses API is built on the same connection and stream.
"""

import json
from asyncio import to_thread
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Protocol

import aiohttp
from pydantic_core import from_json, to_json

from bot.config.schema import Model
from bot.models.failures import cut_short, from_status, unreachable
from bot.models.interface import Draft, Heard, Media, Prompt, Spoke, ToolResult, paced, parsed_call
from skills.http import just_over
from storage.chat import Json
from storage.parts import Block, Call, Opaque, Text, Thought, Usage
from storage.steps import Replied

HOMES = {"openai": "https://api.openai.com/v1", "openrouter": "https://openrouter.ai/api/v1"}
STOPS: Json = {"length": "length", "content_filter": "refusal"}
WEB_SEARCH: Json = {"openai": {"web_search_options": {}}, "openrouter": {"plugins": [{"id": "web"}]}}
LONGEST_EVENT = 4_000_000
LONGEST_ERROR = 50_000
WANTED_BACK = "reasoning_content"
"""A server that sends thoughts in this field may refuse a history without them. It is their signature."""
RESPONSES_ITEMS = ("reasoning", "web_search_call", "message")
"""The types of the Responses API's opaque blocks. A task may hold both APIs', and each takes only its own."""


class Reader(Protocol):
    def take(self, event: Json, /) -> None: ...

    def whole(self) -> Replied: ...


class OpenAI:
    PATH = "chat/completions"

    def __init__(self, settings: Model) -> None:
        self._settings = settings
        self._url = settings.base_url or HOMES[settings.provider]
        # OpenAI's models refuse the old name, through a gateway too, and Ollama knows only that one.
        closed = settings.model.startswith(("gpt-", "o1", "o3", "o4")) and "oss" not in settings.model
        self._limit = "max_completion_tokens" if closed or self._url == HOMES["openai"] else "max_tokens"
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
        if response.status == 401:
            return "api_key", "the provider rejects this key; put a valid one here"
        return None

    async def reply(self, prompt: Prompt, draft: Draft) -> Replied:
        body = await to_thread(self._request, prompt) if prompt.has_media else self._request(prompt)
        reply = self._reader(draft)
        try:
            async with await self._post(body) as response:
                if response.status != 200:
                    error = await just_over(LONGEST_ERROR, response)
                    raise from_status(response.status, error.decode(errors="replace"), response.headers)
                # Stands if the stream is cut short or the server counts nothing, so that caps still hold.
                draft.usage = Usage(input=min(len(body) // 4, self._settings.context_tokens))
                async for line in paced(response.content):
                    if line.startswith(b"data:") and (data := line[5:].strip()) not in (b"", b"[DONE]"):
                        reply.take(from_json(data))
            return reply.whole()
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            raise unreachable() from None
        except (aiohttp.ClientError, TimeoutError, ValueError, LookupError, TypeError, AttributeError):
            raise cut_short() from None

    async def close(self) -> None:
        await self._session.close()

    async def _post(self, body: bytes) -> aiohttp.ClientResponse:
        url = f"{self._url}/{self.PATH}"
        # llama-server hangs up after a stream without saying so, and a quick next request meets that.
        with suppress(aiohttp.ServerDisconnectedError, aiohttp.ClientOSError):
            return await self._session.post(url, data=body)
        return await self._session.post(url, data=body)

    def _reader(self, draft: Draft) -> Reader:
        return _Reply(draft)

    def _request(self, prompt: Prompt) -> bytes:
        settings = self._settings
        messages = [{"role": "system", "content": prompt.system}]
        request: Json = {"model": settings.model, "stream": True, "stream_options": {"include_usage": True}}
        request[self._limit] = settings.max_tokens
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


def result_text(result: ToolResult) -> str:
    return f"Error: {result.text}" if result.failed else result.text


def counted(prompt: int, output: int, details: Json | None) -> Usage:
    """The count for the prompt includes its cached tokens."""
    details = details or {}
    read, written = details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0
    return Usage(max(0, prompt - read - written), output, read, written)


def _spoken(turn: Spoke) -> Json:
    message: Json = {"role": "assistant", "content": ""}
    for block in turn.blocks:
        if isinstance(block, Text):
            message["content"] += block.text
        elif isinstance(block, Call):
            function = {"name": block.tool, "arguments": json.dumps(block.arguments)}
            call = {"id": block.id, "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(call)
        elif isinstance(block, Opaque):
            if block.data.get("type") not in RESPONSES_ITEMS:
                message.setdefault("reasoning_details", []).append(block.data)
        elif block.signature == WANTED_BACK:
            message[WANTED_BACK] = message.get(WANTED_BACK, "") + block.text
    return message


def _messages(turn: Heard | Spoke) -> Iterator[Json]:
    if isinstance(turn, Spoke):
        yield _spoken(turn)
        return
    for result in turn.results:
        yield {"role": "tool", "tool_call_id": result.call, "content": result_text(result)}
    yield from user_message(turn.parts, "text", _file)


def user_message(
    parts: list[str | Media], text_type: str, file: Callable[[Media, str], Json]
) -> Iterator[Json]:
    """The two APIs differ in what they call text, and in how they wrap a file's data URL."""

    def sent(part: str | Media) -> Json:
        if isinstance(part, str):
            return {"type": text_type, "text": part}
        if (data := part.base64()) is None:
            return sent(f"[{part.path} is no longer there.]")
        return file(part, f"data:{part.media_type};base64,{data}")

    if any(isinstance(part, Media) for part in parts):
        yield {"role": "user", "content": [sent(part) for part in parts]}
    elif parts:
        yield {"role": "user", "content": "\n".join(map(str, parts))}


def _file(media: Media, url: str) -> Json:
    if media.media_type == "application/pdf":
        return {"type": "file", "file": {"filename": media.path.rpartition("/")[2], "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}


_Call = tuple[str, str, list[str]]
"""Its id, its tool, and the pieces of its arguments."""


class _Reply:
    """Puts a reply together from its stream."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.text: list[str] = []
        self.thought: list[str] = []
        self.signature = ""
        self.reasoning: list[Json] = []
        self.calls: list[_Call] = []
        self.call_at: dict[int | None, _Call] = {}
        self.links: list[str] = []
        self.stop: str | None = None

    def take(self, chunk: Json) -> None:
        if error := chunk.get("error"):
            code = error.get("code") if isinstance(error, dict) else None
            raise from_status(code if isinstance(code, int) else 500, chunk, {})
        if usage := chunk.get("usage"):
            self._count(usage)
        for choice in chunk.get("choices") or ():
            self.stop = choice.get("finish_reason") or self.stop
            self._take_delta(choice.get("delta") or {})

    def _count(self, usage: Json) -> None:
        details = usage.get("prompt_tokens_details")
        self.draft.usage = counted(usage["prompt_tokens"], usage["completion_tokens"], details)
        if isinstance(cost := usage.get("cost"), int | float):
            if usage.get("is_byok"):  # On a key of the customer's, OpenRouter's cost is only its fee.
                cost += (usage.get("cost_details") or {}).get("upstream_inference_cost") or 0
            self.draft.billed = round(cost * 1_000_000)

    def _take_delta(self, delta: Json) -> None:
        if text := delta.get("content") or delta.get("refusal"):
            self.text.append(text)
            self.draft.pieces.append(text)
        if thought := delta.get(WANTED_BACK):
            self.thought.append(thought)
            self.signature = WANTED_BACK
        elif thought := delta.get("reasoning"):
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
            function, index = part.get("function") or {}, part.get("index")
            call, id, name = self.call_at.get(index), part.get("id"), function.get("name")
            if not call or (name and id and id != call[0]):  # Ollama can give every call the same index.
                call = self.call_at[index] = id or "", name or "", []
                self.calls.append(call)
            call[2].append(function.get("arguments") or "")

    def whole(self) -> Replied:
        if self.stop in (None, "error"):
            raise cut_short()
        blocks: list[Block] = [Thought("".join(self.thought), self.signature)] if self.thought else []
        blocks += map(Opaque, self.reasoning)
        blocks += [Text("".join(self.text))] if self.text else []
        empty = "" if self.stop == "length" else "{}"
        blocks += (parsed_call(id, name, "".join(pieces) or empty) for id, name, pieces in self.calls)
        if not self.draft.usage.output:
            written = [*self.text, *self.thought, *(piece for call in self.calls for piece in call[2])]
            self.draft.usage = replace(self.draft.usage, output=sum(map(len, written)) // 4)
        stop = STOPS.get(self.stop or "", "tools" if self.calls else "end")
        return Replied(tuple(blocks), stop, links=tuple(self.links))
