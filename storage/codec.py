"""A step as the text that is stored, and back. Nothing is written that does not read back the same. Pure."""

import json
import math
from dataclasses import replace

from pydantic import ValidationError

from storage import steps as s
from storage.parts import Block, Call, Opaque

DEEPEST = 100
"""Levels of JSON. Every parser on a value's way, to a provider or to a client, takes at least this many."""
_LARGEST = 10**1000


class Unreadable(ValueError):
    """The text is not a step."""


def encoded(step: s.Step) -> str:
    return s.CODEC.dump_json(step).decode()


def decoded(body: str) -> s.Step:
    try:
        try:
            return s.CODEC.validate_json(body)
        except ValidationError:  # Release 0.2.0 stored deeper values than pydantic's own parser takes.
            return s.CODEC.validate_python(json.loads(body))
    except (ValueError, RecursionError) as error:
        raise Unreadable from error


def flaw_in(value: object) -> str:
    """Why this JSON value could not be stored as it is. Empty if it can."""
    left = [(value, 1)]
    while left:
        value, depth = left.pop()
        if isinstance(value, dict | list):
            if depth > DEEPEST:
                return f"is nested more than {DEEPEST} levels deep"
            left += ((item, depth + 1) for item in (value.values() if isinstance(value, dict) else value))
        elif isinstance(value, float) and not math.isfinite(value):
            return "holds NaN or an infinite number"
        elif isinstance(value, int) and abs(value) >= _LARGEST:
            return "holds a number of more than 1,000 digits"
    return ""


def without_flaws(step: s.Step) -> s.Step:
    """The step without values that cannot be stored. Such a call is marked garbled, and is never made."""
    if not isinstance(step, s.Replied) or not any(map(_is_flawed, step.blocks)):
        return step
    blocks = (
        replace(block, arguments={}, garbled=True) if isinstance(block, Call) and _is_flawed(block) else block
        for block in step.blocks
    )
    return replace(step, blocks=tuple(block for block in blocks if not _is_flawed(block)))


def _is_flawed(block: Block) -> bool:
    if isinstance(block, Call):
        return bool(flaw_in(block.arguments))
    return isinstance(block, Opaque) and bool(flaw_in(block.data))
