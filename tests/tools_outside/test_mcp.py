import asyncio
import base64
import sys
from pathlib import Path

import psutil
import pytest

from skills.mcp import Server
from skills.mcp.listing import mended, tool_name
from skills.settings import Mcp
from skills.tool import ToolError, Unsure
from tests.ops import Ops, free_port, listening
from tests.tools import Bench
from tests.tools_outside.processes import running, unique_seconds
from tests.waiting import until

DRAFT_7 = "http://json-schema.org/draft-07/schema#"
HERE = Path(__file__).parent
GIF = b"GIF89a\x01\0\x01\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x01D\0;"


def names(server):
    return [tool.name.removeprefix("s__") for tool in server.tools]


async def test_a_crashed_server_is_restarted_and_the_call_is_in_doubt(connect, tmp_path):
    ops = Ops(tmp_path)
    server = await connect(**ops.config)
    tools = server.tools
    assert [tool.effect for tool in tools] == ["write", "irreversible", "read"]
    with pytest.raises(Unsure, match="went away"):
        await server.call("deploy", service="crash")
    assert await server.call("lookup", service="api") == "api runs version 41"
    with pytest.raises(ToolError, match="no such service"):
        await server.call("lookup", service="nothing")
    assert ops.ledger == ["deploy crash", "lookup api", "lookup nothing"] and server.tools is tools


async def test_a_server_that_dies_while_idle_comes_back_by_itself(connect, odd):
    server = await connect(command=odd("one"))
    pid = int((await server.call("one")).split()[1])
    odd("one", "two")
    psutil.Process(pid).kill()
    await until(lambda: names(server) == ["one", "two"])


async def test_a_server_that_hangs_is_replaced_before_the_next_call(connect, odd):
    server = await connect(command=odd("hang", "one"), timeout_seconds=0.5)
    before = await server.call("one")
    with pytest.raises(Unsure, match=r"within 0\.5 s"):
        await server.call("hang")
    assert await server.call("one") != before
    assert not psutil.pid_exists(int(before.split()[1]))


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"command": ["no-such-program"]}, "no-such-program could not be run"),
        ({"command": ["sh", "-c", "echo set JIRA_URL >&2"]}, "set JIRA_URL"),
        ({"command": ["sleep", "30"], "start_seconds": 0.3}, "within 0.3 s"),
        ({"url": f"http://127.0.0.1:{free_port()}/mcp"}, "could not be reached"),
    ],
)
async def test_a_server_that_does_not_start_says_why(connect, settings, problem):
    server = await connect(**settings)
    assert problem in server.problem and not server.tools


async def test_a_server_that_starts_late_is_picked_up_and_one_that_is_down_is_sent_nothing(
    connect, odd, tmp_path
):
    command = odd("one", "crash")
    (listing := tmp_path / "tools.json").unlink()
    server = await connect(command=command)
    assert "FileNotFoundError" in server.problem
    odd("one", "crash")
    await until(lambda: server.tools)

    listing.unlink()
    with pytest.raises(Unsure):
        await server.call("crash")
    with pytest.raises(ToolError, match="nothing was sent"):
        await server.call("one")


async def test_a_changed_list_is_followed(connect, odd, folder):
    server = await connect(command=odd("announce", "old"), hide=["secret*"])
    stale = Bench(folder, server.tools)
    odd("announce", "secret", *(f"new{n}" for n in range(300)))
    await server.call("announce")
    await until(lambda: len(server.tools) == 301)
    with pytest.raises(ToolError, match="dropped old"):
        await stale.call("s__old")


async def test_a_list_may_end_with_an_empty_cursor_that_the_server_then_refuses(connect, odd):
    assert names(await connect(command=odd("picky"))) == ["picky"]


def test_names_are_fit_for_providers_and_never_clash():
    pairs = [("a", "b__c"), ("a__b", "c"), ("a_", "b"), ("a", "_b"), ("a", "x.y"), ("a", "x/y"), ("a", "x_y")]
    made = [tool_name(*pair) for pair in (*pairs, ("a", "z" * 99), ("a", "z" * 100))]
    assert len(set(made)) == 9 and all(name.isidentifier() and len(name) <= 64 for name in made)


async def test_a_bad_schema_costs_neither_the_tool_nor_its_neighbours(connect, odd):
    schemas = [
        {"type": "object", "properties": {"a": {"type": "text"}}},
        {"type": "object", "properties": {"a": {"type": "string", "pattern": "\\p{L}"}}},
        {"type": "object", "properties": {"a[]": {}}},
        {"type": "object", "anyOf": [{"required": ["b"]}]},
        {"type": "object", "$schema": 7},
        {"type": "object", "$schema": DRAFT_7, "$defs": {"x": {"type": None}}},
        {"type": "object", "required": True},
        {"type": "string"},
        {},
        None,
    ]
    bad = [{"name": f"bad{n}", "inputSchema": schema} for n, schema in enumerate(schemas)]
    server = await connect(command=odd("good", "good", {"description": "nameless"}, *bad))
    assert server.problem is None and names(server) == [*(tool["name"] for tool in bad), "good"]
    for name in names(server):
        assert (await server.call(name, a="x")).startswith(name)


def test_an_array_is_given_the_items_that_openai_insists_on():
    def schema(**items):
        rows = {"type": "array", "items": {"type": ["array", "null"], **items}, "default": {"type": "array"}}
        return {"type": "object", "properties": {"rows": rows}}

    assert mended("s", [{"name": "t", "inputSchema": schema()}])[0]["inputSchema"] == schema(items={})


async def test_hints_count_only_when_trusted(connect, odd):
    hints = [{"readOnlyHint": True}, {"destructiveHint": False}, {}]
    command = odd(*({"name": f"t{n}", "inputSchema": {}, "annotations": it} for n, it in enumerate(hints)))
    assert {tool.effect for tool in (await connect(command=command)).tools} == {"irreversible"}
    trusting = await connect(command=command, trust_annotations=True)
    assert [tool.effect for tool in trusting.tools] == ["read", "write", "irreversible"]


async def test_what_comes_back(connect, odd, folder):
    server = await connect(command=odd("one"))
    task = Bench(folder, server.tools)
    images = [
        {"type": "image", "mimeType": "image/png", "data": base64.b64encode(it).decode()}
        for it in (GIF, b"no")
    ]
    await task.call("s__one", answer={"result": {"content": images}})
    (shown,) = task.record.steps[-1].media
    assert shown.media_type == "image/gif" and (folder / shown.path).read_bytes() == GIF

    for content in ([], images):
        result = {"content": content, "structuredContent": {"a": 1}}
        assert (await server.call("one", answer={"result": result})).endswith('{"a": 1}')
    with pytest.raises(ToolError, match="refused the call: bad"):
        await server.call("one", answer={"error": {"code": -32602, "message": "bad"}})
    for answer in ({"error": {"code": -32603, "message": "oops"}}, {"result": {"content": 7}}):
        with pytest.raises(Unsure):
            await server.call("one", answer=answer)


@pytest.mark.parametrize("age", ["new", "old"])
async def test_http_with_headers_a_changed_list_and_a_restart(connect, tmp_path, age):
    port, token = free_port(), tmp_path / "token"
    token.write_text("Bearer right")
    command, url = (
        [sys.executable, HERE / "http_server.py", str(port), token, age],
        f"http://127.0.0.1:{port}/mcp",
    )
    with listening(command, port):
        assert "401; check the token" in (await connect(url=url)).problem
        server = await connect(url=url, headers={"Authorization": "Bearer right"})
        await server.call("grow", name="leaf")
        await until(lambda: names(server) == ["grow", "leaf"])

        token.write_text("Bearer another")
        with pytest.raises(ToolError, match="401"):
            await server.call("leaf")
        token.write_text("Bearer right")
    with listening(command, port):
        assert await server.call("grow", name="twig") == "grown"
        await until(lambda: names(server) == ["grow", "twig"])
    with pytest.raises(ToolError, match="nothing was sent"):
        await server.call("twig")


async def test_a_call_over_http_that_is_cut_off_is_in_doubt(connect, tmp_path):
    ops = Ops(tmp_path, free_port())
    with listening(ops.command, ops.port) as process, ops.holding():
        server = await connect(**ops.config)
        call = asyncio.create_task(server.call("deploy", service="api"))
        await ops.started("deploy api")
        process.kill()
        with pytest.raises(Unsure):
            await call


async def test_closing_ends_a_call_and_a_start(connect, odd, tmp_path):
    server = await connect(command=(command := odd("hang")))
    call = asyncio.create_task(server.call("hang"))
    await until((tmp_path / "hanging").exists)
    await server.close()
    with pytest.raises(Unsure):
        await call
    assert not running(command[-1])

    server = Server("s", Mcp(command=["sleep", seconds := unique_seconds()]))
    starting = asyncio.create_task(server.start())
    await until(lambda: running(seconds))
    await server.close()
    assert await starting and not running(seconds)


async def test_a_server_behind_a_launcher_dies_with_a_bot_killed_mid_call(odd, tmp_path):
    command = ["sh", "-c", '"$@"; true', "sh", *odd("hang")]
    code = f"""import asyncio, skills.mcp, skills.settings, tests.tools as t, pathlib
async def main():
    await (server := skills.mcp.Server("s", skills.settings.Mcp(command={command}))).start()
    await t.Bench(pathlib.Path(), server.tools).call("s__hang")
asyncio.run(main())"""
    bot = await asyncio.create_subprocess_exec(sys.executable, "-c", code)
    await until((tmp_path / "hanging").exists)
    assert len(running(command[-1])) == 2
    bot.kill()
    await bot.wait()
    await until(lambda: not running(command[-1]), "the server to die", seconds=3)
