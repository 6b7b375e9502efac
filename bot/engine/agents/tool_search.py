"""Finding tools by keywords, and writing a tool's signature. Pure."""

import re
from collections.abc import Sequence
from typing import Any

from skills.tool import Tool
from storage import scratch_index

MOST_FOUND = 6
WEAKEST = 0.5
"""A tool that scores less than this share of the best one is left out."""
MOST_CHOICES = 5
_FILLER = (
    "a an and any are as at be by can do for from how i in is it me my of on or that the this to with you"
)


def best_fits(tools: Sequence[Tool], query: str) -> list[Tool]:
    """Those that the query names if it holds only names, and otherwise the best by BM25 over word stems."""
    by_name = {each.name.lower(): each for each in tools}
    terms = re.findall(r"[\w-]+", query.lower())
    named = [by_name[term] for term in dict.fromkeys(terms) if term in by_name]
    if all(term in by_name for term in terms):
        return named
    ranked = _ranked(tools, sorted(set(_words(query).split()) - set(_FILLER.split())))
    return list({each.name: each for each in (*named, *ranked)}.values())[:MOST_FOUND]


def _ranked(tools: Sequence[Tool], words: Sequence[str]) -> list[Tool]:
    if not words:
        return []
    found = scratch_index.ranked(((_words(each.name), _words(_about(each))) for each in tools), words)
    return [tools[number] for number, score in found if score >= WEAKEST * found[0][1]]


def _about(tool: Tool) -> str:
    return " ".join([tool.description, *tool.schema.get("properties", ())])


def _words(text: str) -> str:
    """With names such as `list_repos` and `getIssue` taken apart."""
    return " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", text).lower()))


def signature(tool: Tool) -> str:
    """Every parameter, as in `search(text,labels[]?,state?=open|closed)`."""
    properties, required = tool.schema.get("properties", {}), tool.schema.get("required", ())
    parameters = (_parameter(name, schema, name in required) for name, schema in properties.items())
    return f"{tool.name}({','.join(parameters)})"


def _parameter(name: str, schema: Any, required: bool) -> str:
    forms = (
        [it for it in (schema, *schema.get("anyOf", ())) if isinstance(it, dict)]
        if isinstance(schema, dict)
        else []
    )
    is_list = any(form.get("type") == "array" for form in forms)
    choices = [str(choice) for form in forms for choice in form.get("enum", ())]
    listed = f"={'|'.join(choices)}" if 0 < len(choices) <= MOST_CHOICES else ""
    return f"{name}{'[]' * is_list}{'?' * (not required)}{listed}"
