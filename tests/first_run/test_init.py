import json
import os
import pty
import stat
from urllib.parse import parse_qs, urlsplit

import pytest

from bot.core.config.load import load
from tests.ops import free_port
from tests.platforms.matrix_user import PASSWORD
from tests.stand_ins.model import KEY, call


@pytest.mark.parametrize("platform", ["matrix-encrypted"])
async def test_from_init_through_doctor_and_run_to_an_approved_task(real_team, cli, tmp_path):
    team, listen = real_team, f"127.0.0.1:{free_port()}"
    account = team.chat.account("helper")
    cli.environment = {"ANTHROPIC_API_KEY": KEY, "MATRIX_PASSWORD": PASSWORD}
    await cli(
        *("init", "--platform", "matrix", "--url", account["homeserver"], "--user-id", account["user_id"]),
        *("--admin", team.chat.reference("ann"), "--provider", "anthropic", "--base-url", team.model.url),
    )
    assert KEY not in team.bot.path.read_text() and PASSWORD not in team.bot.path.read_text()
    assert stat.S_IMODE((tmp_path / ".env").stat().st_mode) == 0o600
    cli.environment = {"THREADWORK_SERVER__LISTEN": listen}
    team.bot.environment, team.bot.config = os.environ | cli.environment, {"server": {"listen": listen}}
    team.model.will("OK.")
    assert f"signs in as {account['user_id']}" in await cli("doctor")
    assert not (tmp_path / "data").exists()

    await team.bot.start()
    team.model.will(call("use_tool", name="remember", arguments={"line": "We ship on Tuesdays"}))
    thread = await team.dms("ann", "keep in mind that we ship on Tuesdays")
    card = await thread.card("Tuesdays")
    bot = team.chat.users["helper"]

    async def devices():
        return await bot.request("POST", "/keys/query", {"device_keys": {bot.id: []}})

    before = await devices()
    team.model.will("OK.", "I will keep that in mind.")
    assert "a bot runs on" in await cli("doctor")
    assert await devices() == before
    await thread.click("ann", card, "Approve")
    await thread.sees("I will keep that in mind.")
    assert team.query("SELECT line FROM memory") == [("We ship on Tuesdays",)]


async def test_for_slack_it_prints_the_manifest_and_its_link_and_names_what_is_left(cli, tmp_path, model):
    (tmp_path / ".env").write_text("ANTHROPIC_API_KEY=already-here\nOTHER=kept")
    cli.environment = {"SLACK_BOT_TOKEN": " xoxb-1 ", "ANTHROPIC_BASE_URL": model.url}
    out = await cli("init", "--platform", "slack", "--agent", "scout", "--admin", "U012ABC")
    [link] = [line for line in out.splitlines() if line.startswith("https://api.slack.com/apps?")]
    manifest = json.loads(parse_qs(urlsplit(link).query)["manifest_json"][0])
    assert "Keeping the ANTHROPIC_API_KEY" in out and "Taking SLACK_BOT_TOKEN from the environment" in out
    assert (
        manifest
        == json.JSONDecoder().raw_decode(out, out.index("{"))[0]
        == json.loads(await cli("slack", "manifest", "scout"))
    )
    assert "Fill in SLACK_APP_TOKEN in .env" in out
    assert (tmp_path / ".env").read_text().split() == [
        *("ANTHROPIC_API_KEY=already-here", "OTHER=kept", "SLACK_APP_TOKEN=''", "SLACK_BOT_TOKEN='xoxb-1'")
    ]
    assert "SLACK_APP_TOKEN is empty" in (await cli.run("doctor")).err
    assert "exists" in (await cli.run("init", "--platform", "console")).err


async def test_on_a_terminal_it_asks_and_asks_again_after_a_bad_answer(cli, tmp_path):
    cli.environment = {"MATTERMOST_TOKEN": "it's-a-#token$x", "FORGE_TOKEN": "a-forge-token"}
    keyboard, terminal = pty.openpty()
    answers = [
        "teams",
        "Mattermost",
        "@helper",
        "local",
        "\x1b[Dqwen",
        "qwen",
        "http://localhost:11434",
        "chat",
        "https://chat.test/api/v4/",
    ]
    os.write(
        keyboard,
        "\n".join([*answers, "@Ann", "GitHub", "", "api", "acme/api, acme/web-*", "Yes", ""]).encode(),
    )
    out, err = await (await cli.spawn("init", stdin=terminal)).communicate()
    os.close(keyboard), os.close(terminal)
    assert b"choose from slack" in out and b"write a full address" in out and not err
    config = load(tmp_path / "config.toml").config
    agent, forge = config.agents["helper"], config.forges["work"]
    assert (forge.url, forge.repos) == ("https://github.com", ["acme/api", "acme/web-*"])
    assert (agent.forges, agent.tools, agent.max_steps) == (["work"], ["*", "push_changes"], 100)
    account = agent.mattermost
    assert (account.url, account.token.get_secret_value()) == ("https://chat.test", "it's-a-#token$x")
    assert config.people["admin"].mattermost == "ann" and config.models["default"].provider == "openai"
    assert (config.models["default"].model, config.models["default"].base_url) == (
        "qwen",
        "http://localhost:11434/v1",
    )


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ("", "--platform: it is needed"),
        ("--platform console --agent a]b", "--agent: use a name of"),
        (
            "--platform matrix --url https://a.test --user-id @a:b --admin @a:b",
            "--admin: that is the agent's",
        ),
    ],
)
async def test_a_missing_or_bad_flag_is_named_and_nothing_is_written(cli, tmp_path, flags, problem):
    ran = await cli.run("init", *flags.split())
    assert ran.code == 1 and problem in ran.err and not list(tmp_path.iterdir())
