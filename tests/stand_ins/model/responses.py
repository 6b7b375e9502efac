"""The Responses API: which requests it refuses, and how it streams."""

import json
import re

from tests.stand_ins.model.anthropic import signed
from tests.stand_ins.model.openai import check_tools, error

__all__ = ["Stream", "error", "read"]

KEYS = {"model", "stream", "store", "instructions", "input", "include", "reasoning", "tools", "tool_choice"}
KEYS |= {"max_output_tokens", "max_tool_calls"}
FIELDS = {
    "message": ({"role", "content"}, {"phase"}),
    "function_call": ({"call_id", "name", "arguments"}, set()),
    "function_call_output": ({"call_id", "output"}, set()),
    "reasoning": ({"summary", "encrypted_content"}, set()),
    "web_search_call": ({"action", "status"}, set()),
    "input_text": ({"text"}, set()),
    "input_image": ({"image_url", "detail"}, set()),
    "input_file": ({"filename", "file_data"}, set()),
}
"""Those that each kind of item or part needs, and those that it may have, when nothing is stored."""
REASONS = {"max_tokens": "max_output_tokens", "content_filter": "content_filter"}


def read(body):
    assert body.keys() <= KEYS and body["stream"], "unknown or missing parameter"
    assert body["store"] is False, "the provider would keep the conversation"
    assert body["max_output_tokens"] >= 16, "max_output_tokens is below the minimum"
    functions = [tool for tool in body.get("tools", []) if tool != {"type": "web_search"}]
    assert all(tool["type"] == "function" and tool["strict"] is False for tool in functions), "not strict"
    tools, turns, expected, kind = check_tools(body, functions), [], set(), None
    for item in body["input"]:
        before, kind = kind, _kind(item)
        side = "user" if kind == "function_call_output" else item.get("role", "assistant")
        assert (before, side) != ("reasoning", "user"), "reasoning without its required following item"
        if not turns or turns[-1]["role"] != side:
            assert side == "user" or not expected, "each call needs one result"
            turns.append({"role": side, "text": "", "results": [], "media": []})
        if kind == "reasoning":
            text, _, seal = item["encrypted_content"].rpartition(" ")
            assert seal == signed(text), "encrypted content could not be verified"
        elif kind == "function_call":
            assert 0 < len(item["call_id"]) <= 64 and isinstance(item["arguments"], str), "bad call"
            expected.add(item["call_id"])
        elif kind == "function_call_output":
            expected.remove(item["call_id"])
            turns[-1]["results"].append(item["output"])
        elif kind == "message":
            content = item["content"]
            assert side == "assistant" or not (expected or "phase" in item), "bad user message"
            assert content and (side == "user" or isinstance(content, str)), "bad content"
            parts = [{"type": "input_text", "text": content}] if isinstance(content, str) else content
            turns[-1]["text"] += "\n".join(part["text"] for part in parts if _kind(part) == "input_text")
            turns[-1]["media"] += re.findall(r'"data:([\w/]+);base64', json.dumps(parts))
    assert turns and not expected, "each call needs one result"
    return body["instructions"], tools, turns


def _kind(item):
    needed, allowed = FIELDS[kind := item.get("type", "message")]
    assert needed <= item.keys() <= {"type", *needed, *allowed}, f"unknown or missing field in {kind}"
    return kind


def _event(kind, **data):
    return f"event: {kind}\ndata: {json.dumps({'type': kind} | data)}\n\n"


class Stream:
    def __init__(self, request):
        self.body, self.said, self.started = request.body, "", False

    def text(self, text):
        return (self._start() + self._text(text)).encode()

    def finish(self, reply):
        out, items = [self._start()], []

        def done(item):
            items.append(item)
            out.append(_event("response.output_item.done", output_index=len(items) - 1, item=item))

        if reply.thought:
            done(self._reasoning(reply.thought))
        for item in reply.items:
            done(item)
        out += map(self._text, reply.pieces(reply.text))
        message = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
        if self.said:
            part = {"type": "output_text", "text": self.said, "annotations": []}
            done(message | {"content": [part], "phase": "commentary" if reply.calls else "final_answer"})
        for number, call in enumerate(reply.calls):
            item = {"type": "function_call", "id": f"fc_{number}", "call_id": call.id or f"call_{number}"}
            out += (
                _event("response.function_call_arguments.delta", delta=p) for p in reply.pieces(call.json)
            )
            done(item | {"name": call.tool, "arguments": call.json})
        if reply.stop == "refusal":
            done(message | {"content": [{"type": "refusal", "refusal": "I cannot help with that."}]})
        reason = REASONS.get(reply.stop)
        response = {
            "status": "failed" if reply.error else "incomplete" if reason else "completed",
            "error": reply.error,
            "incomplete_details": reason and {"reason": reason},
            "output": items,
            "usage": dict(zip(("input_tokens", "output_tokens"), reply.tokens, strict=True)) | reply.usage,
        }
        return "".join([*out, _event(f"response.{response['status']}", response=response)]).encode()

    def _start(self):
        started, self.started = self.started, True
        return "" if started else _event("response.created", response={"status": "in_progress", "output": []})

    def _text(self, text):
        said, self.said = self.said, self.said + text
        opening = (
            "" if said else _event("response.output_item.added", item={"type": "message", "content": []})
        )
        return opening + _event("response.output_text.delta", delta=text)

    def _reasoning(self, thought):
        item = {"type": "reasoning", "id": f"rs_{signed(thought)}", "summary": []}
        if self.body.get("reasoning", {}).get("summary"):
            item["summary"].append({"type": "summary_text", "text": thought})
        if "reasoning.encrypted_content" in self.body.get("include", ()):
            item["encrypted_content"] = f"{item['id']} {signed(item['id'])}"
        return item
