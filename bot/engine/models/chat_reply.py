"""A reply in the Chat Completions API, put together from its chunks in any of the forms that servers send."""

from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_core import to_json

from bot.engine.models.failures import cut_short, from_status
from bot.engine.models.interface import Draft, parsed_call
from bot.engine.models.openai import counted
from storage.chat import Json
from storage.parts import Block, Opaque, Text, Thought
from storage.steps import Replied

STOPS: Json = {"length": "length", "model_length": "length", "content_filter": "refusal"}
BROKEN_OFF = "error", "abort", "insufficient_system_resource"
WANTED_BACK = "reasoning_content"
"""A server that sends thoughts in this field may refuse a history without them. It is their signature."""
CALL_FIELDS = "call_fields"
"""The type of an opaque block that holds what the server attached to the call after it."""


@dataclass(slots=True)
class _Call:
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    attached: Json = field(default_factory=dict)

    def is_whole(self) -> bool:
        return not parsed_call(self.id, self.name, "".join(self.pieces)).garbled


class ChatReply:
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
        if error := chunk.get("error") or (chunk.get("object") == "error" and chunk):
            code = str(error.get("code")) if isinstance(error, dict) else ""
            raise from_status(int(code) if code.isdecimal() and len(code) == 3 else 500, error, {})
        if usage := chunk.get("usage"):
            self._count(usage)
        elif not ("choices" in chunk or "id" in chunk or chunk.get("type") == "ping"):
            raise ValueError("no chunk of this API")
        for choice in chunk.get("choices") or ():
            self.stop = choice.get("finish_reason") or self.stop
            if "delta" in choice or "message" not in choice:
                self._take_delta(choice.get("delta") or {})
            else:  # From a server that does not stream.
                self._take_delta(choice["message"])
                self.stop = self.stop or "stop"

    def _count(self, usage: Json) -> None:
        if prompt := usage.get("prompt_tokens"):
            # Gemini counts its thoughts only in the total.
            output = max(usage.get("completion_tokens") or 0, (usage.get("total_tokens") or 0) - prompt)
            self.draft.usage = counted(prompt, output, usage.get("prompt_tokens_details"))
        if isinstance(cost := usage.get("cost"), int | float):
            if usage.get("is_byok"):  # On a key of the customer's, OpenRouter's cost is only its fee.
                cost += (usage.get("cost_details") or {}).get("upstream_inference_cost") or 0
            self.draft.billed = round(cost * 1_000_000)

    def _take_delta(self, delta: Json) -> None:
        if content := delta.get("content") or delta.get("refusal"):
            if not isinstance(content, str):  # Mistral sends parts, some of which are thoughts.
                self.thought += (_text(part["thinking"]) for part in content if part["type"] == "thinking")
            self.text.append(text := _text(content))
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
        for note in delta.get("annotations") or ():
            if "url_citation" in note:
                self.links.append(note["url_citation"]["url"])
        for part in delta.get("tool_calls") or ():
            self._take_call(part)

    def _take_call(self, part: Json) -> None:
        function = part.get("function") or {}
        id, name, piece = part.get("id") or "", function.get("name") or "", function.get("arguments") or ""
        if not isinstance(piece, str):
            piece = to_json(piece).decode()
        call = self.call_at.get(part.get("index"))
        # Ollama can give every call the same index, and Gemini neither an index nor an id.
        if call and name and call.name:
            again = piece.startswith("{") and call.is_whole()
            if id not in ("", call.id) or name != call.name or (again and piece != "".join(call.pieces)):
                call = None
            elif again:  # The same call once more, whole, as some servers end a stream.
                piece = ""
        if not call:
            call = self.call_at[part.get("index")] = _Call()
            self.calls.append(call)
        call.id, call.name = call.id or id, call.name or name
        call.pieces.append(piece)
        call.attached |= _besides(part, "index", "id", "type", "function")
        if inner := _besides(function, "name", "arguments"):
            call.attached["function"] = call.attached.get("function", {}) | inner

    def whole(self, done: bool) -> Replied:
        if self.stop in BROKEN_OFF or not (self.stop or (done and (self.text or self.calls))):
            raise cut_short()
        blocks: list[Block] = [Thought("".join(self.thought), self.signature)] if self.thought else []
        blocks += map(Opaque, self.reasoning)
        blocks += [Text(text)] if (text := "".join(self.text)) else []
        stop = STOPS.get(self.stop or "", "tools" if self.calls else "end")
        for call in self.calls:
            blocks += [Opaque({"type": CALL_FIELDS, "fields": call.attached})] if call.attached else []
            arguments = "".join(call.pieces) or ("" if stop == "length" else "{}")
            blocks.append(parsed_call(str(call.id), str(call.name), arguments))
        if not self.draft.usage.output:
            written = [*self.text, *self.thought, *(piece for call in self.calls for piece in call.pieces)]
            self.draft.usage = replace(self.draft.usage, output=sum(map(len, written)) // 4)
        return Replied(tuple(blocks), stop, links=tuple(self.links))


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if part["type"] == "text")


def _besides(fields: Json, *known: str) -> Json:
    return {key: value for key, value in fields.items() if value and key not in known}
