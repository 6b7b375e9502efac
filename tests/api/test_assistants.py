import json
import subprocess
import sys

import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from tests.api.client import as_person
from tests.stand_ins.model import call


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_an_assistant_creates_reads_and_replies_but_cannot_approve(team, mode):
    await team.start()
    ann = await as_person(team, "ann")
    team.model.will(call("ops__deploy", service="api"))
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {ann.token}"}) as http,
        mcp.Client(streamable_http_client(f"{team.bot.url}/mcp", http_client=http), mode=mode) as client,
    ):

        async def use(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result
            return json.loads(result.content[0].text)

        names = {tool.name for tool in (await client.list_tools()).tools}
        assert names == {"list_agents", "list_tasks", "read_task", "create_task", "reply_to_task"}
        id = (await use("create_task", agent="helper", prompt="ship the api"))["id"]
        await ann.newest("approval")
        (card,) = (await use("read_task", task=id))["cards"]

        assert f"went to task {id}" in (await use("reply_to_task", task=id, text="approve"))["message"]
        deciding = await client.call_tool(
            "decide", {"task": id, "card": card["number"], "verdict": "approve"}
        )
        assert deciding.is_error and (await client.call_tool("read_task", {})).is_error
        await team.gets_dm("ann", "comes first")
        assert [task["state"] for task in (await use("list_tasks"))["tasks"]] == ["approval"]
    assert team.ops.ledger == []


def test_the_sdk_is_not_imported_before_an_assistant_calls():
    check = "import sys, bot.surfaces.api.routes; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
