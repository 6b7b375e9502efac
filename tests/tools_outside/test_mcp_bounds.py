"""What a server sends reaches the model whole, and costs the bot only so much."""

import base64
import json
import logging

import pytest

from skills.mcp import noise
from tests.tools import Bench
from tests.tools_outside.test_mcp import GIF
from tests.waiting import until


def answer(*content, **more):
    return {"result": {"content": list(content), **more}}


def text(words):
    return {"type": "text", "text": words}


async def test_structured_content_is_given_once_whatever_text_comes_with_it(connect, odd):
    server, rows = await connect(command=odd("one")), {"rows": [{"id": 7, "owner": "Zoë"}]}

    def got(*texts, data=rows):
        return server.call("one", answer=answer(*map(text, texts), structuredContent=data))

    assert await got("Found 1 row.") == 'Found 1 row.\n{"rows": [{"id": 7, "owner": "Zoë"}]}'
    assert await got(spaced := json.dumps(rows, indent=2)) == spaced
    assert await got("api is up", data={"result": "api is up"}) == "api is up"
    assert await got("api is up", data={"content": [text("api is up")]}) == "api is up"
    assert await got("1", "two", data={"result": [1, "two"]}) == "1\ntwo"
    assert await got("1", data={"result": [1, 2]}) == '1\n{"result": [1, 2]}'


async def test_of_hundreds_of_images_the_first_are_saved_and_the_rest_are_counted(connect, odd, folder):
    task = Bench(folder, (await connect(command=odd("one"))).tools)
    frames = (base64.b64encode(GIF + b"%d" % n).decode() for n in range(900))
    images = [{"type": "image", "mimeType": "image/gif", "data": frame} for frame in frames]
    said = await task.call("s__one", answer=answer(*images, text("That is all.")))
    assert len(list(folder.glob("results/*"))) == 50 and len(task.record.steps[-1].media) == 8
    assert "That is all." in said and "850 more files came back" in said


async def test_an_output_schema_is_never_matched_against(connect, odd):
    schema = {"type": "object", "properties": {"id": {"type": "string", "pattern": "^(a|aa)+$"}}}
    server = await connect(command=odd({"name": "one", "inputSchema": {}, "outputSchema": schema}))
    assert "a!" in await server.call("one", answer=answer(structuredContent={"id": "a" * 99 + "!"}))


@pytest.mark.parametrize(
    ("to", "line", "times"),
    [
        ("stderr", "retrying " * 10, 50_000),
        ("stderr", "x", 50_000),
        ("stderr", "x" * 1_000_000, 3),
        ("stdout", "retrying " * 10, 10_000),
        ("stdout", '{"jsonrpc": "2.0", "method": "notifications/progress", "params": {}}', 2_000),
    ],
    ids=["lines", "short lines", "long lines", "not MCP", "bad notifications"],
)
async def test_a_noisy_server_still_answers_and_adds_little_to_the_log(connect, odd, caplog, to, line, times):
    caplog.set_level(logging.INFO, "skills")
    server = await connect(command=odd("shout"))
    assert (await server.call("shout", to=to, line=line, times=times)).startswith("shout")
    await server.close()
    assert len(caplog.text) < 300_000 and "left out" in caplog.text


async def test_its_words_are_logged_again_after_a_while(connect, odd, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "skills")
    server = await connect(command=odd("shout"))
    await server.call("shout", to="stderr", line="retrying", times=2_000)
    await until(lambda: "left out" in caplog.text)
    monkeypatch.setattr(noise, "PERIOD_SECONDS", 0)
    await server.call("shout", to="stderr", line="calm again", times=1)
    await until(lambda: "s: calm again" in caplog.text)
