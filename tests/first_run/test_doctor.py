import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Another

from tests.ops import free_port
from tests.programs import needs_landlock, program, without_bubblewrap
from tests.stand_ins.model import call, says


async def findings(team, cli):
    """From each key to its level and text."""
    ran = await cli.run("doctor")
    lines = [line for line in ran.out.splitlines() if line[:4].strip() in ("ok", "warn", "FAIL")]
    assert ran.code == any(line.startswith("FAIL") for line in lines), ran
    found = {}
    for line in lines:
        key, _, text = line[6:].partition(": ")
        found[key] = f"{found.get(key, '')}{line[:4].strip()} {text}\n"
    return found


@pytest.mark.parametrize("platform", ["slack", "slack-http", "matrix-encrypted", "mattermost"])
async def test_a_good_config_passes_beside_a_running_bot_which_goes_on(team, cli):
    await team.start()
    team.model.will(call("ops__deploy", service="api"), "OK.", "It is live.")
    thread = await team.says("ann", "@helper ship the api")
    card = await thread.card()

    found = await findings(team, cli)
    keys = {"storage", "models.default", "mcp.ops", f"agents.helper.{team.chat.platform}", "skills", "server"}
    assert all(found[key].startswith("ok") for key in keys), found
    await thread.click("ann", card, "Approve")
    await thread.sees("It is live.")


async def test_every_problem_is_told_at_once_with_its_fix(team, cli, tmp_path):
    nowhere = f"http://127.0.0.1:{free_port()}"
    team.configure(
        agents=("helper", "scout"),
        forges=["code"],
        ask=["wirte_file"],
        tables={
            "server": {"public_url": nowhere},
            "models": {"default": {"api_key": "a-wrong-key"}, "local": team.model.config("openai")},
            "mcp": {"ops": {"url": None, "command": ["no-such-program"]}},
            "forges": {"code": {"kind": "gitea", "url": nowhere, "token": "a-token", "repos": ["a/b"]}},
            "people": {"zoe": {"mattermost": "zoe"}},
            "agents": {"scout": {"model": "local", "mattermost": {"token": "a-wrong-token"}}},
        },
    )
    team.model.will(says("no such model", status=404))
    (tmp_path / "skills" / "broken").mkdir(parents=True)
    (tmp_path / "skills" / "broken" / "SKILL.md").write_text("No front matter")
    (tmp_path / ".env").touch()
    (tmp_path / ".env").chmod(0o644)

    found = await findings(team, cli)
    for key, text in {
        ".env": "chmod go=",
        "models.default.api_key": "rejects this key",
        "models.local": "no such model",
        "mcp.ops": "no-such-program",
        "forges.code.url": "the address",
        "agents.helper.ask": "did you mean write_file?",
        "agents.helper.mattermost": "no such account as zoe",
        "agents.scout.mattermost.token": "make a new one",
        "skills": "must start with a name",
        "server.public_url": "does not lead to",
    }.items():
        assert text in found.get(key, ""), (key, found)


@pytest.mark.parametrize("platform", ["slack"])
async def test_a_missing_scope_and_a_taken_port_are_named(team, cli):
    team.chat.workspace.apps["helper"].scopes.remove("files:read")
    team.model.will("OK.")
    async with Another(web.Application()) as taken:
        team.configure(tables={"server": {"listen": f"127.0.0.1:{taken.port}"}})
        found = await findings(team, cli)
    assert "warn The Slack app lacks the files:read scope" in found["agents.helper.slack"]
    assert "choose another" in found["server.listen"]


@pytest.mark.parametrize("platform", ["matrix"])
async def test_a_wrong_matrix_setting_is_named(team, cli):
    account = team.chat.account("helper")
    wrong = {
        "access_token": {"access_token": "wrong"},
        "password": {"password": "wrong", "access_token": None},
        "user_id": {"user_id": "@a:b"},
        "homeserver": {"homeserver": f"{account['homeserver']}/_matrix/client"},
    }
    team.model.will("OK.")
    agents = {key: {"matrix": account | change} for key, change in wrong.items()}
    team.configure(mcp=[], tables={"agents": agents})
    found = await findings(team, cli)
    assert all(found[f"agents.{key}.matrix.{key}"].startswith("FAIL") for key in wrong), found


async def test_postgres_and_temporal_are_checked_and_left_as_they_were(team, cli, database, temporal):
    async def with_(url, **settings):
        tables = {"storage": {"url": url}, "temporal": {"address": temporal.address} | settings}
        team.configure(provider="openai", mcp=[], tables=tables)
        team.model.will("OK.")
        return await findings(team, cli)

    found = await with_(database.url)
    assert found["storage"].startswith("ok the database is empty") and found["temporal"].startswith("ok")
    assert not database.query("SELECT 1 FROM pg_tables WHERE schemaname = 'public'")
    await cli("task", "list")
    assert (await with_(database.url))["storage"].startswith("ok the database opens")

    database.query("CREATE ROLE newcomer LOGIN")
    database.query("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    found = await with_(database.url.replace("//test@", "//newcomer@"), namespace="typo")
    assert "GRANT CREATE ON SCHEMA public TO newcomer" in found["storage"]
    assert "typo" in found["temporal.namespace"]

    found = await with_(database.url.replace("/test", "/typo"), address=f"127.0.0.1:{free_port()}")
    assert "correct storage.url" in found["storage"] and "start it" in found["temporal.address"]


@pytest.mark.parametrize("platform", ["slack", "matrix", "mattermost"])
async def test_a_room_that_the_agent_is_not_in_is_named(team, cli):
    await team.start()
    await team.bot.stop()
    on = team.chat.platform
    team.configure(notify=[f"{on}:#nowhere"], rooms=[f"{on}:{team.room}"])
    team.model.will("OK.")

    found = await findings(team, cli)
    assert found["agents.helper.notify"].startswith("FAIL helper is in no room #nowhere; invite it")
    assert "agents.helper.rooms" not in found


@pytest.mark.parametrize("sandbox", ["bubblewrap", "Landlock"])
async def test_the_sandbox_in_use_is_named(team, cli, tmp_path, sandbox):
    if sandbox == "Landlock":
        needs_landlock()
        cli.environment = {"PATH": without_bubblewrap(tmp_path)}
    else:
        program("bwrap")
    team.configure()
    team.model.will("OK")
    assert (await findings(team, cli))["shell"] == f"ok commands run in a {sandbox} sandbox\n"
