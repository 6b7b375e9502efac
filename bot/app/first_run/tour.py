"""The scripted tour: a stand-in for a model, served on loopback. Everything around it is the real bot."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from itertools import count

from aiohttp import web

from bot.core.workspace import Workspace
from bot.engine.run.limits import WRAP_UP
from storage import tasks
from storage.chat import Json
from storage.journal import Journal

LABEL = "(Scripted)"
WAITS_FOR_A_CORRECTION = 60
SECONDS_A_WORD = 0.02
USUAL_VERSION = "1.4.0"

_WORDS = re.compile(
    r"\b(?:(?P<negated>(?:do not|don't|don’t|never) )?"
    r"(?:(?P<keep>keep only|only|keep|include|add|put)"
    r"|leave|drop|remove|skip|omit|exclude|without|except|no|not)\b"
    r"|(?P<topic>csv|export|tip|cents))"
)


@dataclass(frozen=True, slots=True)
class Line:
    text: str
    tool: str = ""
    arguments: Json = field(default_factory=dict)
    invites_a_correction: bool = False


def next_line(messages: list[Json]) -> Line:
    """What the script says next, from the conversation in the Chat Completions format. Pure."""
    tools = {call["id"]: call["function"]["name"] for m in messages for call in m.get("tool_calls", ())}
    results = {tools[m["tool_call_id"]]: m["content"] for m in messages if m["role"] == "tool"}
    done = {tool: result for tool, result in results.items() if not result.startswith("Error: ")}
    said = [text for m in messages if m["role"] == "user" for text in _said(m["content"])]
    if _is_cut_short(messages):
        return Line("The tour is stopped. Reply **continue** to go on with it.")
    if "read_project" not in done:
        text = "Whatever you ask, this tour prepares a release of Tally. First I read what has changed."
        return Line(text, "read_project", {"file": "CHANGES.md"})

    changes = re.findall("(?m)^- (.*)", done["read_project"].partition("\n## 1")[0])
    kept = kept_changes(changes, said[1:])
    if "run_tests" not in results:
        text = (
            f"I found {len(changes)} changes. You can correct me while I work: reply in this thread with "
            "**leave out the CSV export**. I will wait a minute for that."
        )
        return Line(text, "run_tests", invites_a_correction=True)
    if "run_tests" not in done and messages[-1]["role"] == "user":
        left_out = " ".join(change for change in changes if change not in kept)
        text = f"Got it, I leave this out: {left_out}" if left_out else "I keep all the changes."
        return Line(f"{text} Now the tests.", "run_tests")
    if "ask_person" not in done:
        return _which_version("The tests have run. One thing I cannot look up.")

    latest = list(tools.values())[-1] if messages[-1]["role"] == "tool" else ""
    notes = "\n".join(f"- {change}" for change in kept)
    if latest == "publish_release":
        return _after_publishing(results[latest], notes)
    if "publish_release" in done:
        return Line("This tour has ended. Send a new message outside the thread to take it again.")
    version = version_in(" ".join(_said(done["ask_person"])))
    text = "" if version else f"That names no version, so I take {USUAL_VERSION}. "
    text += f"Tally {version or USUAL_VERSION} is ready. "
    text += "A release cannot be taken back, so the decision is yours."
    return Line(text, "publish_release", {"version": version or USUAL_VERSION, "changes": kept})


def kept_changes(changes: list[str], corrections: list[str]) -> list[str]:
    """Each change is kept or left out by the last such word before its name."""
    kept = dict.fromkeys(changes, True)
    for text in corrections:
        keeping = None
        for word in _WORDS.finditer(text.lower()):
            if not word["topic"]:
                keeping = bool(word["keep"]) != bool(word["negated"])
                kept = dict.fromkeys(changes, False) if word["keep"] and "only" in word["keep"] else kept
            elif keeping is not None:
                kept |= {change: keeping for change in changes if word["topic"] in change.lower()}
    return [change for change in changes if kept[change]]


def version_in(text: str) -> str:
    """With the zeros that were left off. Empty if the text holds no number."""
    numbers = max(re.findall(r"[0-9]+(?:\.[0-9]+){0,2}", text), key=lambda it: it.count("."), default="")
    return numbers and numbers + ".0" * (2 - numbers.count("."))


def _which_version(text: str) -> Line:
    question = f"{LABEL} Which version is this one? The changelog ends at 1.3.0, so try **{USUAL_VERSION}**."
    return Line(text, "ask_person", {"question": question})


def _after_publishing(result: str, notes: str) -> Line:
    if taken := re.search(r"Tally \S+ is already published\.", result):
        return Line(taken[0], "ask_person", {"question": f"{LABEL} {taken[0]} Which version instead?"})
    if result.startswith("Error: "):
        return Line("Nothing was published. Reply **continue** to be asked again.")
    return Line(
        f"{result.strip()}\n\n{notes}\n\nOnly my words were scripted. The loop, the tools and the approval "
        "were real. `threadwork init` sets up a model and your own chat."
    )


def _is_cut_short(messages: list[Json]) -> bool:
    """Whether the bot's last word asks for a wrap-up, with no message from a person after it."""
    return WRAP_UP.partition("{")[0] in str(messages[-1]["content"]).rpartition("</message>")[2]


def _said(content: object) -> list[str]:
    parts = [part.get("text", "") for part in content] if isinstance(content, list) else [str(content)]
    return [json.loads(found)["text"] for found in re.findall("<message>(.*?)</message>", "\n".join(parts))]


@asynccontextmanager
async def serving(corrected: Callable[[], Awaitable[bool]]) -> AsyncIterator[str]:
    """Gives its `base_url`. `corrected` says whether a reply waits for the model's next step."""
    ids = count()

    async def complete(request: web.Request) -> web.StreamResponse:
        line = next_line((await request.json())["messages"])
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)

        async def send(delta: Json, finish: str | None = None) -> None:
            chunk = {"choices": [{"delta": delta, "finish_reason": finish}]}
            await response.write(f"data: {json.dumps(chunk)}\n\n".encode())

        with suppress(ConnectionError):
            for word in re.findall(r"\S+\s*", f"{LABEL} {line.text}"):
                await send({"content": word})
                await asyncio.sleep(SECONDS_A_WORD)
            for _ in range(5 * WAITS_FOR_A_CORRECTION if line.invites_a_correction else 0):
                if await corrected():
                    break
                await asyncio.sleep(0.2)
            function = {"name": line.tool, "arguments": json.dumps(line.arguments)}
            call = {"index": 0, "id": f"tour_{next(ids)}", "function": function}
            await send({"tool_calls": [call]} if line.tool else {}, "stop")
        return response

    app = web.Application(client_max_size=32_000_000)
    app.router.add_post("/v1/chat/completions", complete)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
    finally:
        await runner.cleanup()


async def has_a_correction(workspace: Workspace) -> bool:
    async with workspace.store.reading() as tx:
        working = [task for task in await tasks.under_way(tx) if task.state == "working"]
        records = [(await Journal.open(tx, task)).record for task in working]
    return any(record.run and record.corrected for record in records)
