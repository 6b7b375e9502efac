"""The model's part. It goes by the history alone, so a call made again after a kill is answered alike."""

import re
from datetime import UTC, datetime, timedelta

from tests.stand_ins.model import Reply, Request, call, says

_ASKED = re.compile(r'<message>.*?"text": "[^"]*?\b(answer|pay|loop|plan|schedule) (job\w+)')
_FAILED = re.compile("Confirmed as not done|did not take effect|Not run|has passed")


def answered(text: str) -> list[str]:
    """The codes that an answer is for."""
    return [code for codes in re.findall(r"Answered ([\w ]+)\.", text) for code in codes.split()]


def asked(request: Request) -> list[tuple[str, str]]:
    """Each thing that the task was asked for, with its code."""
    return _ASKED.findall(request.heard)


def respond(request: Request) -> Reply:
    if "This run is ending" in request.news:
        return says("Wrapped up.")
    kind, code = asked(request)[0]
    results = [result for turn in request.turns for result in turn["results"]]
    last, attempt = results[-1] if results else "", len(results)
    if kind == "loop" or (kind == "answer" and not results):
        return says("Looking.", call("peek", code=code))
    if kind == "pay" and (not results or "Confirmed as not done" in last):
        return says(call("pay", code=f"{code}try{attempt}"))
    if kind == "schedule" and (not results or _FAILED.search(last)):
        when = datetime.now(UTC) + timedelta(seconds=8 * (attempt + 1))
        return says(call("schedule", prompt=f"answer {code}due", when=f"{when:%Y-%m-%d %H:%M:%S}"))
    if kind == "plan" and not results:
        nodes = [
            {"id": "a", "task": f"answer {code}a"},
            {"id": "b", "task": f"pay {code}b"},
            {"id": "c", "task": f"answer {code}c", "needs": ["a", "b"]},
        ]
        return says(call("plan", nodes=nodes))
    done = [code for turn in request.turns if turn["role"] == "assistant" for code in answered(turn["text"])]
    return says(f"Answered {' '.join(code for _, code in asked(request) if code not in done)}.")
