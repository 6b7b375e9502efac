"""The scripted tour: a stand-in for a model, served on loopback. Everything around it is the real bot."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from itertools import count

from aiohttp import web

from bot.workspace import Workspace
from storage import tasks
from storage.chat import Json
from storage.journal import Journal

LABEL = "(Scripted)"
WAITS_FOR_A_CORRECTION = 60
SECONDS_A_WORD = 0.02
USUAL_VERSION = "1.4.0"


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
    said = [text for m in messages if m["role"] == "user" for text in _said(m["content"])]
    if any(m["role"] == "assistant" and "tool_calls" not in m for m in messages):
        return Line("This tour has ended. Send a new message outside the thread to take it again.")
    if "This run is ending" in str(messages[-1]["content"]):
        return Line("The tour was cut short. Send a new message outside the thread to take it again.")
    if "read_project" not in results:
        text = "Whatever you ask, this tour prepares a release of Tally. First I read what has changed."
        return Line(text, "read_project", {"file": "CHANGES.md"})

    changes = re.findall("(?m)^- (.*)", results["read_project"].partition("\n## 1")[0])
    kept = [change for change in changes if not any(_keywords(change) & _keywords(text) for text in said[1:])]
    if "run_tests" not in results:
        text = (
            f"I found {len(changes)} changes. You can correct me while I work: reply in this thread with "
            "**leave out the CSV export**. I will wait a minute for that."
        )
        return Line(text, "run_tests", invites_a_correction=True)
    if results["run_tests"].startswith("Error: Not run"):
        left_out = " ".join(change for change in changes if change not in kept)
        text = (
            f"Got it, I leave this out: {left_out}"
            if left_out
            else "A script cannot follow that; a model would."
        )
        return Line(f"{text} Now the tests.", "run_tests")
    if "ask_person" not in results or results["ask_person"].startswith("Error: Not run"):
        question = f"{LABEL} The last release was 1.3.0. Which version is this one? Try **{USUAL_VERSION}**."
        return Line("The tests have run. One thing I cannot look up.", "ask_person", {"question": question})

    version = [*re.findall(r"\d+\.\d+\.\d+", " ".join(_said(results["ask_person"]))), USUAL_VERSION][0]
    notes = "\n".join(f"- {change}" for change in kept)
    if "publish_release" not in results:
        text = f"Tally {version} is ready. A release cannot be taken back, so the decision is yours."
        return Line(text, "publish_release", {"version": version, "changes": kept})
    if (outcome := results["publish_release"]).startswith("Error: "):
        return Line("Nothing was published. Send a new message outside the thread to take the tour again.")
    return Line(
        f"{outcome.strip()}\n\n{notes}\n\nOnly my words were scripted. The loop, the tools and the approval "
        "were real. `threadwork init` sets up a model and your own chat."
    )


def _said(content: object) -> list[str]:
    parts = [part.get("text", "") for part in content] if isinstance(content, list) else [str(content)]
    return [json.loads(found)["text"] for found in re.findall("<message>(.*?)</message>", "\n".join(parts))]


def _keywords(text: str) -> set[str]:
    return set(re.findall("csv|export|tip|cents", text.lower()))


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
        records = [
            (await Journal.open(tx, task)).record for task in await tasks.select(tx, "state = 'working'")
        ]
    return any(record.run and record.corrected for record in records)
