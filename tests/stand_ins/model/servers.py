"""What particular servers refuse, with the errors that their users have published.

Each takes a request's body, and gives the status and body of its refusal, if it has one.
"""

import re
from itertools import pairwise

from tests.stand_ins.model.openai import error


def _spoken(body):
    return [message for message in body["messages"] if message["role"] == "assistant"]


def _user_follows_tool(body):
    return ("tool", "user") in pairwise(message["role"] for message in body["messages"])


def mistral(body):
    def refusal(message, status=400):
        return status, {"object": "error", "message": message, "type": "invalid_request_error"}

    def extra(*place):
        fault = {"type": "extra_forbidden", "loc": ["body", *place], "msg": "Extra inputs are not permitted"}
        return refusal({"detail": [fault | {"input": "tool_choice"}]}, 422)

    if "stream_options" in body:
        return extra("stream_options")
    for message in _spoken(body):
        if "reasoning_content" in message:
            return extra("messages", 2, "assistant", "reasoning_content")
        for call in message.get("tool_calls", ()):
            if not re.fullmatch("[a-zA-Z0-9]{9}", call["id"]):
                return refusal(
                    f"Tool call id was {call['id']} but must be a-z, A-Z, 0-9, with a length of 9."
                )
    if _user_follows_tool(body):
        return refusal("Unexpected role 'user' after role 'tool'")


def openai_reasoning(body):
    if "max_tokens" in body:
        said = "Unsupported parameter: 'max_tokens' is not supported with this model."
        return 400, error(f"{said} Use 'max_completion_tokens' instead.")


def gemini(body):
    for message in _spoken(body):
        for call in message.get("tool_calls", [])[:1]:
            if not call.get("extra_content", {}).get("google", {}).get("thought_signature"):
                said = "Function call is missing a thought_signature in functionCall parts."
                return 400, [{"error": {"code": 400, "message": said, "status": "INVALID_ARGUMENT"}}]


def deepseek(body):
    if body["max_tokens"] > 8192:
        return 400, error("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]")
    if any("tool_calls" in message and not message.get("reasoning_content") for message in _spoken(body)):
        return 400, error("The `reasoning_content` in the thinking mode must be passed back to the API.")


def vllm_gemma(body):
    if (most := body["max_tokens"]) > 16384 - 602:
        said = f"'max_tokens' or 'max_completion_tokens' is too large: {most}. This model's maximum context"
        said += f" length is 16384 tokens and your request has 602 input tokens ({most} > 16384 - 602)."
        return 400, {"object": "error", "message": said, "type": "BadRequestError", "code": 400}
    if body["messages"][0]["role"] == "system":
        return 400, {"object": "error", "message": "System role not supported", "code": 400}


def llama_cpp_ministral(body):
    if _user_follows_tool(body):
        said = "After the optional system message, conversation roles must alternate user and assistant roles"
        return 500, {"error": {"code": 500, "message": said, "type": "server_error"}}


def litellm(body):
    if "reasoning_effort" in body:
        return 400, error(
            "litellm.UnsupportedParamsError: openai does not support parameters: ['reasoning_effort']"
        )
    if any(message["content"] == "" for message in _spoken(body)):
        return 400, error("litellm.BadRequestError: messages: text content blocks must be non-empty")


def older_claude_behind_a_gateway(body):
    if "cache_control" in body:
        return 400, {"message": "cache_control: Extra inputs are not permitted"}
    if body["max_tokens"] > 8192:
        return 400, error(f"max_tokens: {body['max_tokens']} > 8192, which is the maximum allowed")
    if body["thinking"]["type"] == "adaptive":
        return 400, error("adaptive thinking is not supported on this model")
