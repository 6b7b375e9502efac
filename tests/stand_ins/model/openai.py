"""The Chat Completions API: which requests it refuses, and how it streams."""

import json
import re

STOPS = {"max_tokens": "length", "refusal": "content_filter", "tool_use": "tool_calls", "end_turn": "stop"}


def error(message):
    return {"error": {"type": "invalid_request_error", "message": message}}


def check_tools(body, functions):
    tools = [function["name"] for function in functions]
    assert body.get("tools") != [] and len(set(tools)) == len(tools) <= 128, "bad list of tools"
    assert all(re.fullmatch(r"[\w-]{1,64}", name, re.ASCII) for name in tools), "bad tool name"
    assert tools or "tool_choice" not in body, "tool_choice needs tools"
    assert all(map(_has_items, functions)), "array schema missing items"
    return tools


def read(body):
    tools = check_tools(body, [tool["function"] for tool in body.get("tools", [])])
    system, turns, expected = "", [], set()
    for message in body["messages"]:
        role, content = message["role"], message.get("content") or ""
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        text = "\n".join(part["text"] for part in parts if part["type"] == "text")
        if role in ("system", "developer"):
            system += text
            continue
        side = "assistant" if role == "assistant" else "user"
        if not turns or turns[-1]["role"] != side:
            turns.append({"role": side, "text": "", "results": [], "media": []})
        if role == "tool":
            assert message["tool_call_id"] in expected, "a tool message must answer a call"
            expected.remove(message["tool_call_id"])
            turns[-1]["results"].append(text)
            continue
        assert not expected, "each call needs one result"
        calls = message.get("tool_calls", [])
        assert content or calls, "content must not be empty"
        assert all(len(call["id"]) <= 40 and isinstance(call["function"]["arguments"], str) for call in calls)
        expected = {call["id"] for call in calls}
        turns[-1]["text"] += text
        turns[-1]["media"] += re.findall(r'"data:([\w/]+);base64', json.dumps(parts))
    assert turns and not expected, "each call needs one result"
    return system, tools, turns


def _has_items(function):
    arguments = function.get("parameters", {}).get("properties", {}).values()
    return all("items" in it for it in arguments if isinstance(it, dict) and it.get("type") == "array")


def whole(reply):
    choice = {"index": 0, "message": {"role": "assistant", "content": reply.text}, "finish_reason": "stop"}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": "gpt-5",
        "choices": [choice],
    }


def _chunk(delta=None, finish=None, **more):
    choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
    chunk = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "gpt-5"}
    return f"data: {json.dumps(chunk | {'choices': choices} | more)}\n\n"


class Stream:
    def __init__(self, request):
        self.counts = request.body.get("stream_options", {}).get("include_usage")

    def text(self, text):
        return _chunk({"content": text}).encode()

    def finish(self, reply):
        out = [": keep-alive\n\n", _chunk({"role": "assistant", "content": None})]
        out += [_chunk({"reasoning_content": reply.thought})] if reply.thought else []
        out += (_chunk({"content": piece}) for piece in reply.pieces(reply.text))
        for number, call in enumerate(reply.calls):
            first = {
                "id": call.id or f"call_{number}",
                "type": "function",
                "function": {"name": call.tool, "arguments": ""},
            } | call.attached
            parts = [first, *({"function": {"arguments": piece}} for piece in reply.pieces(call.json))]
            out += (
                _chunk({"tool_calls": [{"index": 0 if reply.one_index else number} | part]}) for part in parts
            )
        out.append(_chunk({}, STOPS[reply.stop or ("tool_use" if reply.calls else "end_turn")]))
        if self.counts:
            read, written = reply.tokens
            usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
            out.append(_chunk(usage=usage | reply.usage))
        return "".join([*out, "data: [DONE]\n\n"]).encode()
