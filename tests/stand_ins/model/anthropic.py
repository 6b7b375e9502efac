"""The Messages API: which requests it refuses, and how it streams."""

import hashlib
import json
import re

KEYS = {
    "model",
    "max_tokens",
    "messages",
    "system",
    "tools",
    "tool_choice",
    "thinking",
    "output_config",
    "stream",
    "cache_control",
}


def error(message):
    return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}


def signed(thought):
    return hashlib.sha256(thought.encode()).hexdigest()


def read(body):
    assert body.keys() <= KEYS and body["stream"] and body["max_tokens"], "unknown or missing parameter"
    tools = [tool["name"] for tool in body.get("tools", [])]
    assert len(set(tools)) == len(tools), "tool names must be unique"
    for tool in body.get("tools", []):
        assert re.fullmatch(r"[\w-]{1,64}", tool["name"], re.ASCII), "bad tool name"
        assert "type" in tool or tool["input_schema"]["type"] == "object", "input_schema must be an object"
    _check_searches(body["messages"])
    turns, expected, seen = [], [], set()
    for position, message in enumerate(body["messages"]):
        blocks = message["content"]
        assert message["role"] == ("user", "assistant")[position % 2], "roles must alternate"
        assert blocks, "content must not be empty"
        results = _of(blocks, "tool_result")
        assert results == blocks[: len(results)], "tool results must come first"
        assert sorted(result["tool_use_id"] for result in results) == expected, "each call needs one result"
        expected = sorted(block["id"] for block in _of(blocks, "tool_use"))
        assert len(seen) + len(expected) == len(seen := seen | set(expected)), "tool_use ids must be unique"
        assert all(block["text"].strip() for block in _of(blocks, "text")), "text must not be blank"
        for block in _of(blocks, "thinking"):
            assert block["signature"] == signed(block["thinking"]), "thinking blocks cannot be modified"
        turns.append(
            {
                "role": message["role"],
                "text": "\n".join(block["text"] for block in _of(blocks, "text")),
                "results": [result["content"] for result in results],
                "media": [block["source"]["media_type"] for block in blocks if "source" in block],
            }
        )
    assert turns and not expected, "each call needs one result"
    return "".join(block["text"] for block in body["system"]), tools, turns


def _check_searches(messages):
    """A search that has not run yet may be followed only by the results of the client's tools."""
    waiting = set()
    for message in messages:
        for block in message["content"]:
            if block["type"] == "server_tool_use":
                waiting.add(block["id"])
            elif block["type"] == "web_search_tool_result":
                waiting.remove(block["tool_use_id"])
            elif message["role"] == "user" and block["type"] != "tool_result":
                assert not waiting, "`web_search` tool use was found without a `web_search_tool_result` block"


def _of(blocks, kind):
    return [block for block in blocks if block["type"] == kind]


def _event(kind, **data):
    return f"event: {kind}\ndata: {json.dumps({'type': kind} | data)}\n\n"


class Stream:
    def __init__(self, request):
        self.index, self.open, self.started = -1, None, False

    def text(self, text):
        return (self._start(100) + self._text(text)).encode()

    def finish(self, reply):
        out = [self._start(reply.tokens[0])]
        if reply.thought:
            out.append(self._block({"type": "thinking", "thinking": ""}))
            out.append(self._delta("thinking_delta", thinking=reply.thought))
            out.append(self._delta("signature_delta", signature=signed(reply.thought)))
        out += map(self._block, reply.items)
        out += map(self._text, reply.pieces(reply.text))
        for number, call in enumerate(reply.calls):
            out.append(
                self._block(
                    {"type": "tool_use", "id": call.id or f"toolu_{number}", "name": call.tool, "input": {}}
                )
            )
            out += (self._delta("input_json_delta", partial_json=piece) for piece in reply.pieces(call.json))
        stop = reply.stop or ("tool_use" if reply.calls else "end_turn")
        out.append(self._close())
        out.append(
            _event("message_delta", delta={"stop_reason": stop}, usage={"output_tokens": reply.tokens[1]})
        )
        return "".join([*out, _event("message_stop")]).encode()

    def _start(self, tokens):
        started, self.started = self.started, True
        message = {"id": "msg_1", "role": "assistant", "content": [], "usage": {"input_tokens": tokens}}
        return "" if started else _event("message_start", message=message) + _event("ping")

    def _text(self, text):
        opening = "" if self.open == "text" else self._block({"type": "text", "text": ""})
        return opening + self._delta("text_delta", text=text)

    def _block(self, block):
        closing, self.index, self.open = self._close(), self.index + 1, block["type"]
        return closing + _event("content_block_start", index=self.index, content_block=block)

    def _delta(self, kind, **fields):
        return _event("content_block_delta", index=self.index, delta={"type": kind} | fields)

    def _close(self):
        return _event("content_block_stop", index=self.index) if self.open else ""
