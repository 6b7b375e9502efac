import json
import subprocess
import sys

import pytest

from tests.ops import free_port


async def test_keys_are_read_from_stdin_and_never_shown(team, cli):
    team.configure()
    key = "sk-the-workspace-key-1234"
    shown = [
        await cli("keys", "set", "default", stdin=f"{key}\n"),
        await cli("keys", "list"),
        await cli("audit"),
    ]
    assert "…1234" in shown[1] and "set key" in shown[2] and key not in str(shown)
    await cli("keys", "remove", "default")
    assert await cli.json("keys", "list") == []


async def test_a_token_works_until_it_is_revoked_and_makes_no_other(team, cli):
    await team.start()
    assert (await cli("login", "ada")).startswith(f"{team.bot.url}/sign-in/")
    await cli.go_remote(team.bot, "ada")
    assert "own host" in (await cli.run("token", "create")).err
    (token,) = await cli.json("token", "list")
    await cli("token", "revoke", token["id"])
    refused = await cli.run("agent", "list")
    assert refused.code == 1 and "personal token" in refused.err


async def test_a_paused_agent_keeps_its_messages(team, cli):
    await team.start()
    await cli("agent", "pause", "helper")
    thread = await team.dms("ann", "hello")
    await thread.sees("paused")
    assert "helper (paused)" in await cli("agent", "list")
    await cli("memory", "add", "helper", "Be", "brief")
    await cli("agent", "resume", "helper")
    request = await team.model.asked()
    assert "Be brief" in request.system
    await cli("memory", "forget", (await cli.json("memory", "list"))[0]["id"])
    assert await cli("memory", "list") == ""


async def test_schedules_watches_and_rules(team, cli):
    await team.start()
    await cli.go_remote(team.bot, "ada")
    refused = await cli.run(
        "schedule", "create", "helper", "triage", "--cron", "0 9 * * *", "--time-zone", "Mars"
    )
    assert refused.code == 1 and "no time zone Mars" in refused.err
    made = await cli("schedule", "create", "helper", "triage", "--cron", "0 9 1 6 *")
    id = made.split()[1]
    assert made.count("09:00") >= 3
    team.model.will("All quiet.")
    await cli("schedule", "run", id)
    await team.gets_dm("ada", "All quiet.")
    await cli("schedule", "pause", id)
    assert "(paused)" in await cli("schedule", "list")
    await cli("schedule", "delete", id)

    watch = await cli.json(
        "watch", "create", "helper", "look", "--on", "webhook", "--only", '{"alert.status": "firing"}'
    )
    assert "alert.status = firing" in watch["when"] and len(await cli("watch", "secret", watch["id"])) > 20
    rule = await cli(
        "rule", "create", "helper", "answer", "--room", f"mattermost:{team.room}", "--contains", "help"
    )
    assert "that holds help" in rule


@pytest.mark.parametrize(
    ("slack", "address"),
    [
        ("", None),
        ('[agents.helper.slack]\nbot_token = "${UNSET}"\napp_token = "${UNSET}"', None),
        ('[agents.helper.slack]\nsigning_secret = "${UNSET}"', "https://bot.example/slack/helper/events"),
    ],
)
async def test_the_slack_manifest_needs_no_tokens(cli, slack, address):
    (cli.folder / ".env").write_text("HOST=bot.example")
    (cli.folder / "config.toml").write_text(
        f'server.public_url = "https://${{HOST}}/"\n[agents.helper]\ndescription = "Helps"\n{slack}'
    )
    manifest = json.loads(await cli("slack", "manifest", "helper"))
    assert manifest["display_information"]["description"] == "Helps"
    assert manifest["settings"]["event_subscriptions"].get("request_url") == address


GOOD = '[agents.helper]\ntoken = "a-long-agent-token"\n'


@pytest.mark.parametrize(
    ("config", "words", "code", "told"),
    [
        (GOOD + "max_step = 1", "task list", 2, "config.toml: agents.helper.max_step: there is no such key"),
        ("[agents", "slack manifest helper", 2, "not valid TOML"),
        (GOOD, "slack manifest helpr", 2, "did you mean helper?"),
        (GOOD, "task view abc", 1, "There is no task abc."),
        (GOOD, "task create helper", 1, "Say what the agent should do"),
        (GOOD, "task create helper \udcff", 1, "prompt"),
        (GOOD, "task list --limit 0", 1, "limit"),
        (GOOD, "token create zed", 1, "There is no [people.zed]"),
        ('data_dir = "config.toml"\n' + GOOD, "task list", 1, "cannot be used"),
        ("", "task list --url http://127.0.0.1:{port}", 1, "THREADWORK_TOKEN"),
        ("", "task list --url bot --token t", 1, "full address"),
        ("", "task list --url http://127.0.0.1:{port} --token t", 1, "No answer from"),
    ],
    ids=lambda value: ascii(value)[:30],
)
async def test_an_error_is_one_line(cli, config, words, code, told):
    (cli.folder / "config.toml").write_text(config)
    ran = await cli.run(*words.format(port=free_port()).split())
    assert ran.code == code and told in ran.err and ran.err.count("\n") == 1


@pytest.mark.parametrize(
    ("words", "also"), [("--help", {"pydantic"}), ("task list", {"markdown_it", "rich"})]
)
def test_quick_commands_import_nothing_slow(tmp_path, words, also):
    (tmp_path / "config.toml").write_text(GOOD)
    program = [
        sys.executable,
        "-X",
        "importtime",
        "-c",
        "from bot.app.commands import main; main()",
        *words.split(),
    ]
    log = subprocess.run(program, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "cyclopts" in imported
    assert not imported & {"aiohttp", "anthropic", "openai", "mcp", "httpx2", "nio", "slack_sdk", *also}
