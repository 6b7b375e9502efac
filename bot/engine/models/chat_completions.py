"""Requests in the Chat Completions API: for OpenRouter, gateways, other providers and local servers."""

from collections.abc import Iterator
from hashlib import sha256

from pydantic_core import to_json

from bot.engine.models.chat_reply import CALL_FIELDS, WANTED_BACK, ChatReply
from bot.engine.models.dialect import Dialect, Quirk
from bot.engine.models.interface import Draft, Heard, Media, Prompt, Spoke
from bot.engine.models.openai import RESPONSES_ITEMS, OpenAI, as_function, result_text, user_message
from storage.chat import Json
from storage.parts import Call, Opaque, Text

WEB_SEARCH: Json = {"openai": {"web_search_options": {}}, "openrouter": {"plugins": [{"id": "web"}]}}
UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
"""What Gemini takes for a call that it did not make itself."""


class ChatCompletions(OpenAI):
    PATH = "/chat/completions"
    QUIRKS = (
        Quirk.NEW_NAME_FOR_LIMIT,
        Quirk.NO_STREAM_OPTIONS,
        Quirk.NO_TOOL_CHOICE,
        Quirk.NO_EFFORT,
        Quirk.NO_SYSTEM_ROLE,
        Quirk.NO_EMPTY_CONTENT,
        Quirk.NINE_CHARACTER_IDS,
        Quirk.NO_USER_AFTER_TOOL,
        Quirk.NO_THOUGHTS_BACK,
        Quirk.ALWAYS_THOUGHTS_BACK,
        Quirk.SIGNED_CALLS,
    )

    def _reader(self, draft: Draft) -> ChatReply:
        return ChatReply(draft)

    def _request(self, prompt: Prompt, dialect: Dialect) -> Json:
        settings = self._settings
        # The old name comes first, since a server that knows only that one ignores the new without a word.
        limit = "max_completion_tokens" if Quirk.NEW_NAME_FOR_LIMIT in dialect else "max_tokens"
        request: Json = {"model": settings.model, "stream": True, limit: dialect.max_tokens}
        if Quirk.NO_STREAM_OPTIONS not in dialect:
            request["stream_options"] = {"include_usage": True}
        if settings.effort and Quirk.NO_EFFORT not in dialect:
            request["reasoning_effort"] = settings.effort
        if settings.provider == "openrouter" and settings.model.startswith("anthropic/"):
            request["cache_control"] = {"type": "ephemeral"}
        if settings.web_search and prompt.tools:
            request |= WEB_SEARCH[settings.provider]
        if prompt.tools:
            request["tools"] = [{"type": "function", "function": as_function(tool)} for tool in prompt.tools]
        request["messages"] = list(_messages(prompt, dialect))
        if prompt.tools and not prompt.may_call_tools and Quirk.NO_TOOL_CHOICE not in dialect:
            request["tool_choice"] = "none"
        return request


def _messages(prompt: Prompt, dialect: Dialect) -> Iterator[Json]:
    turns = prompt.turns
    if Quirk.NO_SYSTEM_ROLE in dialect and isinstance(first := turns[0], Heard):
        turns = [Heard(parts=[prompt.system, *first.parts]), *turns[1:]]
    else:
        yield {"role": "system", "content": prompt.system}
    for turn in turns:
        if isinstance(turn, Spoke):
            yield _spoken(turn, dialect)
            continue
        for result in turn.results:
            yield {"role": "tool", "tool_call_id": _id(result.call, dialect), "content": result_text(result)}
        if turn.parts:
            if turn.results and Quirk.NO_USER_AFTER_TOOL in dialect:
                yield _spoken(Spoke([Text("I have the results.")]), dialect)
            yield from user_message(turn.parts, "text", _file)


def _spoken(turn: Spoke, dialect: Dialect) -> Json:
    message: Json = {"role": "assistant", "content": ""}
    attached: Json = {}
    for block in turn.blocks:
        if isinstance(block, Text):
            message["content"] += block.text
        elif isinstance(block, Call):
            message.setdefault("tool_calls", []).append(_call(block, attached, dialect))
            attached = {}
        elif isinstance(block, Opaque):
            if block.data.get("type") == CALL_FIELDS:
                attached = block.data["fields"]
            elif block.data.get("type") not in RESPONSES_ITEMS:
                message.setdefault("reasoning_details", []).append(block.data)
        elif block.signature == WANTED_BACK and Quirk.NO_THOUGHTS_BACK not in dialect:
            message[WANTED_BACK] = message.get(WANTED_BACK, "") + block.text
    if dialect.quirks:
        _amend(message, dialect)
    return message


def _amend(message: Json, dialect: Dialect) -> None:
    if Quirk.ALWAYS_THOUGHTS_BACK in dialect:
        message.setdefault(WANTED_BACK, " ")
    if Quirk.NO_EMPTY_CONTENT in dialect and not message["content"]:
        message["content"] = None
    if Quirk.SIGNED_CALLS in dialect and (calls := message.get("tool_calls")):
        calls[0] = UNSIGNED | calls[0]  # Of several calls at once, only the first is signed.


def _call(call: Call, attached: Json, dialect: Dialect) -> Json:
    function = {"name": call.tool, "arguments": to_json(call.arguments).decode()}
    if attached:
        function |= attached.get("function", {})
    return attached | {"id": _id(call.id, dialect), "type": "function", "function": function}


def _id(id: str, dialect: Dialect) -> str:
    if dialect.quirks and Quirk.NINE_CHARACTER_IDS in dialect and not (len(id) == 9 and id.isalnum()):
        return sha256(id.encode()).hexdigest()[:9]
    return id


def _file(media: Media, url: str) -> Json:
    if media.media_type == "application/pdf":
        return {"type": "file", "file": {"filename": media.path.rpartition("/")[2], "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}
