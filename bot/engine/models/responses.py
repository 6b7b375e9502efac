"""OpenAI's Responses API, the only one on which its newer models both reason and use tools.

Nothing is stored there: each request holds the whole history, with the model's reasoning encrypted.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from pydantic_core import to_json

from bot.engine.models.dialect import Dialect, Quirk
from bot.engine.models.failures import cut_short, from_status
from bot.engine.models.interface import Draft, Heard, Media, ModelError, Prompt, Spoke, parsed_call
from bot.engine.models.openai import RESPONSES_ITEMS, OpenAI, as_function, counted, result_text, user_message
from bot.engine.models.prices import MOST_SEARCHES
from storage.chat import Json
from storage.parts import Block, Call, Opaque, Text, Thought
from storage.steps import Replied

STOPS: Json = {"max_output_tokens": "length", "content_filter": "refusal"}
BREAK = "\n\n"


class Responses(OpenAI):
    PATH = "/responses"
    QUIRKS = Quirk.NO_ENCRYPTED_REASONING, Quirk.NO_SUMMARIES, Quirk.NO_EFFORT

    def _reader(self, draft: Draft) -> "_Reply":
        return _Reply(draft)

    def _request(self, prompt: Prompt, dialect: Dialect) -> Json:
        settings = self._settings
        request: Json = {
            "model": settings.model,
            "stream": True,
            "store": False,
            "max_output_tokens": dialect.max_tokens,
            "include": [] if Quirk.NO_ENCRYPTED_REASONING in dialect else ["reasoning.encrypted_content"],
            "instructions": prompt.system,
        }
        reasoning = {
            "effort": Quirk.NO_EFFORT not in dialect and settings.effort,
            "summary": Quirk.NO_SUMMARIES not in dialect and "auto",
        }
        if any(reasoning.values()):
            request["reasoning"] = {key: value for key, value in reasoning.items() if value}
        if prompt.tools:
            # Strict is the default here, and would make every optional argument a required one.
            function = {"type": "function", "strict": False}
            request["tools"] = [function | as_function(tool) for tool in prompt.tools]
            if settings.web_search:
                request["tools"].append({"type": "web_search"})
                request["include"].append("web_search_call.action.sources")
                request["max_tool_calls"] = MOST_SEARCHES
        turns = (_spoken(turn) if isinstance(turn, Spoke) else _heard(turn) for turn in prompt.turns)
        request["input"] = [item for items in turns for item in items]
        if prompt.tools and not prompt.may_call_tools:
            request["tool_choice"] = "none"
        return request


def _spoken(turn: Spoke) -> list[Json]:
    """A model's turn as items. They go without ids, which the provider would try to look up."""
    items: list[Json] = []
    heading: Json = {}
    for block in turn.blocks:
        match block:
            case Opaque({"type": "message"}):
                heading = block.data
            case Opaque() if block.data.get("type") in RESPONSES_ITEMS:
                items.append({key: value for key, value in block.data.items() if key != "id"})
            case Text():
                items.append(heading | {"type": "message", "role": "assistant", "content": block.text})
                heading = {}
            case Call():
                arguments = to_json(block.arguments).decode()
                call = {"call_id": block.id, "name": block.tool, "arguments": arguments}
                items.append({"type": "function_call"} | call)
    while items and items[-1]["type"] == "reasoning":  # It is refused without what it led to.
        items.pop()
    return items


def _heard(turn: Heard) -> Iterator[Json]:
    for result in turn.results:
        yield {"type": "function_call_output", "call_id": result.call, "output": result_text(result)}
    yield from user_message(turn.parts, "input_text", _file)


def _file(media: Media, url: str) -> Json:
    if media.media_type == "application/pdf":
        return {"type": "input_file", "filename": media.path.rpartition("/")[2], "file_data": url}
    return {"type": "input_image", "image_url": url, "detail": "auto"}


class _Reply:
    """Shows text as it streams, and makes the reply from the items once they are whole."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.items: list[Json] = []
        self.response: Json | None = None

    def take(self, event: Json) -> None:
        draft = self.draft
        match event:
            case {"type": "response.output_text.delta"}:
                draft.pieces.append(event["delta"])
            case {"type": "response.output_item.added", "item": {"type": "message"}} if draft.pieces:
                draft.pieces.append(BREAK)
            case {"type": "response.output_item.done", "item": item}:
                self.items.append(item)
                if (item.get("action") or {}).get("type") == "search":
                    draft.usage = replace(draft.usage, searches=draft.usage.searches + 1)
            case {"type": "response.completed" | "response.incomplete" | "response.failed"}:
                self.response = response = event["response"]
                if usage := response.get("usage"):
                    details = usage.get("input_tokens_details")
                    tokens = counted(usage["input_tokens"], usage["output_tokens"], details)
                    draft.usage = replace(tokens, searches=draft.usage.searches)
                if event["type"] == "response.failed":
                    raise _failure(response.get("error") or {})
            case {"type": "error"} | {"error": dict()}:
                raise _failure(event.get("error") or event)
            case {"object": "response"}:  # From a gateway that does not stream.
                self.take({"type": "response.completed", "response": event})
            case _ if "type" not in event:
                raise ValueError("no event of this API")

    def whole(self, done: bool) -> Replied:
        if self.response is None:
            raise cut_short()
        items = self.response.get("output") or self.items
        reason = (self.response.get("incomplete_details") or {}).get("reason")
        if self.response.get("status") == "incomplete" and reason not in STOPS:
            raise cut_short()
        blocks: list[Block] = []
        for item in items:
            if item["type"] == "message" and any(isinstance(block, Text) for block in blocks):
                blocks.append(Text(BREAK))
            blocks += _blocks(item, cut_off=reason in STOPS)
        parts = [part for item in items if item["type"] == "message" for part in item["content"]]
        stop = STOPS.get(reason or "", "tools" if any(isinstance(b, Call) for b in blocks) else "end")
        if any(part["type"] == "refusal" for part in parts):
            stop = "refusal"
        sources = [source for item in items for source in (item.get("action") or {}).get("sources") or ()]
        sources += (note for part in parts for note in part.get("annotations") or ())
        links = dict.fromkeys(source["url"] for source in sources if source.get("url"))
        return Replied(tuple(blocks), stop, links=tuple(links))


def _blocks(item: Json, cut_off: bool) -> Iterator[Block]:
    match item["type"]:
        case "message":
            if phase := item.get("phase"):  # Newer models do worse unless they are given it back.
                yield Opaque({"type": "message", "phase": phase})
            yield Text("".join(part.get("text") or "" for part in item["content"]))
        case "function_call":
            yield parsed_call(item["call_id"], item["name"], item["arguments"] or ("" if cut_off else "{}"))
        case "reasoning":
            if parts := item.get("summary") or item.get("content"):
                yield Thought(BREAK.join(part["text"] for part in parts))
            if item.get("encrypted_content") or item.get("content"):  # Else it only names a stored item.
                yield Opaque(item)
        case "web_search_call":
            # What stays of the action is the model's own writing. Its sources are the reply's links.
            action = {key: value for key, value in (item.get("action") or {}).items() if key != "sources"}
            yield Opaque(item | {"action": action} if action else item)


def _failure(error: Json) -> ModelError:
    """The error for a failure in the stream, which has a name where a refusal has a status."""
    code, name = error.get("code"), f"{error.get('code')} {error.get('type')}"
    status = 429 if "rate_limit" in name else 400 if re.search("invalid|image|policy", name) else 500
    return from_status(code if isinstance(code, int) else status, error, {})
