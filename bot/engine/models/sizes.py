"""How many tokens a prompt can come to, without asking the provider. Pure."""

from pydantic_core import to_json

from bot.core.config.schema import Model
from bot.engine.models.interface import Heard, Media, Prompt

MOST_SEARCHES = 8
"""In one reply, by the provider's own web search."""
IMAGE_TOKENS = 5000


def bounds(prompt: Prompt, model: Model) -> tuple[int, int]:
    """The most tokens of input, and the likely number. No token is shorter than a byte."""
    media = [p for t in prompt.turns if isinstance(t, Heard) for p in t.parts if isinstance(p, Media)]
    tools = [(tool.name, tool.description, tool.schema) for tool in prompt.tools]
    size = len(to_json([prompt.system, tools, prompt.turns]))
    most = size + IMAGE_TOKENS * len(media)
    unknown = model.web_search or any(each.media_type == "application/pdf" for each in media)
    return max(most, model.context_tokens if unknown else 0), size // 4
