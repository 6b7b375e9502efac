import asyncio
import json
import logging
import re
import socket
import tomllib
from pathlib import Path

import pytest
import tomli_w

from bot.app import logs
from bot.core.config.errors import ConfigError
from bot.core.config.load import load
from storage.secrets import Secrets
from tests.bots import merged
from tests.cli.conftest import Cli
from tests.stand_ins.model import KEY, call
from tests.waiting import until

ROOT = Path(__file__).parents[1]
EXAMPLE = (ROOT / "config.example.toml").read_text()
SMALL = """[models.default]
model = "m"
api_key = "${MODEL_KEY}"

[agents.helper]
description = "Hilft überall"
"""


def loaded(folder, text, variables="MODEL_KEY=sk-0123456789\nLATER=\n"):
    (folder / "config.toml").write_bytes(text.encode() if isinstance(text, str) else text)
    (folder / ".env").write_bytes(variables.encode())
    return load(folder / "config.toml")


def all_variables(text):
    return "".join(f"{name}=0123456789abcdef{name}\n" for name in re.findall(r"\$\{(\w+)\}", text))


def test_the_example_loads_with_its_comments_taken_in_too(tmp_path):
    for text in (EXAMPLE, re.sub(r"^# (?=\[|\w+ = )", "", EXAMPLE, flags=re.MULTILINE)):
        config = loaded(tmp_path, text, all_variables(text)).config
        assert config.agents["helper"].platforms == ["slack", "matrix", "mattermost"]
    assert config.mcp["ops"].read == ["lookup", "list_*"]


def examples_in_the_docs():
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        blocks = re.findall(r"^ *```toml\n(.*?)^ *```", page.read_text(), re.MULTILINE | re.DOTALL)
        yield from (pytest.param(block, id=f"{page.stem}-{number}") for number, block in enumerate(blocks))


@pytest.mark.parametrize("example", list(examples_in_the_docs()))
def test_every_example_in_the_docs_loads(tmp_path, example):
    """On top of the example config, with the forge that some of them refer to."""
    tables, base = tomllib.loads(example), tomllib.loads(EXAMPLE)
    forge = {"kind": "github", "token": "t" * 20, "repos": ["acme/*"], "webhook_secret": "s" * 20}
    around = {"forges": {"work": forge}, "agents": {"helper": {"forges": ["work"]}}}
    for platform in tables.get("agents", {}).get("helper", {}).keys() & {"slack", "matrix", "mattermost"}:
        del base["agents"]["helper"][platform]
    text = tomli_w.dumps(merged(base, {} if "forges" in tables else around, tables))

    assert loaded(tmp_path, text, all_variables(text)).config.agents


@pytest.mark.parametrize(
    ("text", "variables"),
    [
        ("\ufeff" + SMALL.replace("\n", "\r\n"), "\ufeffMODEL_KEY=sk-0123456789\r\n"),
        (SMALL, 'export MODEL_KEY=" sk-0123456789 "'),
        (SMALL.replace("${MODEL_KEY}", " sk-0123456789\\t"), ""),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, text, variables):
    result = loaded(tmp_path, text, variables)

    assert result.config.models["default"].api_key.get_secret_value() == "sk-0123456789"
    assert result.config.agents["helper"].description == "Hilft überall"
    assert result.secrets.hide("key sk-0123456789.") == "key [secret]."


@pytest.mark.parametrize(
    ("text", "key", "fix"),
    [
        (SMALL + "max_step = 3", "agents.helper.max_step", "did you mean max_steps?"),
        (SMALL + "max_steps = 0", "agents.helper.max_steps", "greater than 0"),
        (SMALL + 'mcp = "ops"', "agents.helper.mcp", "write a list"),
        (SMALL + 'mcp = ["ops"]', "agents.helper.mcp", "there is no [mcp.ops]"),
        (SMALL + 'model = "defualt"', "agents.helper.model", "did you mean default?"),
        (SMALL + 'notify = ["#ops"]', "agents.helper.notify", "slack:#ops"),
        (SMALL + 'grants.x = {granted_by = "bob"}', "agents.helper.grants.x.runs_without_asking", "missing"),
        (
            SMALL + "[agents.helper.mattermost]\nurl = 'chat'\ntoken = 't'",
            "agents.helper.mattermost.url",
            "https://",
        ),
        (SMALL.replace("MODEL_KEY", "OTHER"), "models.default.api_key", "OTHER is not set"),
        (SMALL.replace("${MODEL_KEY}", "sk-01234\u200b56789"), "models.default.api_key", "copy it again"),
        (SMALL.replace("${MODEL_KEY}", "“sk-0123456789”"), "models.default.api_key", "curly quote"),
        (SMALL.replace("MODEL_KEY", "LATER"), "models.default.api_key", "LATER is empty"),
        (SMALL.replace('"m"', "“m”"), "", "left double quotation mark at line 2"),
        (SMALL.replace('= "m"', '=\xa0"m"'), "", "no-break space at line 2"),
        (SMALL.replace('"m"', ""), "", "line 2"),
        (SMALL.encode("utf-16"), "", "save it as UTF-8"),
        ("", "agents", "missing"),
    ],
)
def test_a_wrong_config_names_the_key_and_the_fix(tmp_path, text, key, fix):
    with pytest.raises(ConfigError) as raised:
        loaded(tmp_path, text)

    assert fix in dict(raised.value.problems)[key]


@pytest.mark.parametrize(
    ("tables", "said"),
    [
        ({"agents": {"helper": {"max_step": 3}}}, "agents.helper.max_step: there is no such key"),
        (
            {"agents": {"helper": {"ask": ["writefile"]}}},
            "agents.helper.ask: it has no tool writefile; did you",
        ),
        ({"agents": {"helper": {"mattermost": {"token": "w" * 26}}}}, "agents.helper.mattermost.token: "),
        (
            {"models": {"default": {"api_key": "sk-wrong-key"}}},
            "models.default.api_key: the provider rejects",
        ),
        (
            {"models": {"default": {"model": "homegrown"}}, "limits": {"monthly_cost": 5}},
            "models.default.prices: ",
        ),
    ],
)
async def test_the_command_exits_2_with_the_file_and_no_traceback(real_team, tmp_path, tables, said):
    real_team.configure(provider="openai", mcp=[], tables=tables)
    ran = await Cli(tmp_path).run("run")

    assert ran.code == 2 and f"config.toml: {said}" in ran.err


async def test_a_port_in_use_is_named(real_team, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        real_team.configure(
            provider="openai", mcp=[], tables={"server": {"listen": f"127.0.0.1:{taken.getsockname()[1]}"}}
        )
        ran = await Cli(tmp_path).run("run")

    assert ran.code == 2 and "server.listen: " in ran.err


def test_an_override_that_cannot_be_read_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("THREADWORK_SKILLS", "/srv/skills")
    with pytest.raises(ConfigError, match=r'must hold JSON.*"skills"'):
        loaded(tmp_path, SMALL)


def test_a_variable_is_hidden_if_its_name_is_like_a_secrets(tmp_path):
    text = SMALL + 'instructions = "${WIKI_COOKIE} ${TEAM}"'
    result = loaded(tmp_path, text, "MODEL_KEY=k\nWIKI_COOKIE=0123456789\nTEAM=Operations")
    assert result.secrets.hide(result.config.agents["helper"].instructions) == "[secret] Operations"


async def test_sigterm_lets_an_approved_call_end_and_the_task_goes_on_after_the_restart(real_team):
    team = await real_team.start(provider="openai")
    team.model.will(call("ops__deploy", service="api"), "It is live.")
    thread = await team.says("ann", "@helper ship it")
    with team.ops.holding():
        await thread.click("ann", await thread.card(), "Approve")
        await team.ops.started("deploy api")
        stopping = asyncio.create_task(team.bot.stop())
        await until(lambda: "Shutting down" in team.bot.log)
    assert await stopping == 0 and f"The console is at {team.bot.url}" in team.bot.log
    await team.bot.start()

    await thread.sees("It is live.")
    assert team.model.requests[1].results == ["api is deployed"]


def test_logs_hold_no_secret_and_no_forged_entry(capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    for as_json in (False, True):
        logs.set_up([Secrets([KEY])], as_json=as_json)
        logging.getLogger("bot").warning("saw %s", f"{KEY}\nERROR forged")
    first, second, entry = capsys.readouterr().err.splitlines()

    assert first.endswith("WARNING saw [secret]") and second == "    ERROR forged"
    assert json.loads(entry)["message"] == "saw [secret]\nERROR forged"
