"""What people copy into a config works, or is refused with the form that works."""

import json

import pytest

from bot.core.config.errors import ConfigError
from tests.cli.conftest import Cli
from tests.test_config import SMALL, loaded

TOKEN = "tok_9fK2mQx7Lr4Zp8Wb3Nc6Vd1Y"
FILES = {"command": "npx", "args": ["-y", "@acme/server-files", "C:\\Users\\Jörg 🙂"]}
SERVERS = {
    "files": FILES | {"env": {"FILES_TOKEN": TOKEN, "MODE": "strict"}, "disabled": False, "autoApprove": []},
    "acme.wiki": {"type": "http", "url": "https://wiki.example.org/mcp", "headers": {"X-Key": TOKEN}},
    "db": {"command": "db-server", "args": ["--api-key", TOKEN, f"postgres://app:{TOKEN}@db/shop"]},
}
README = json.dumps({"mcpServers": SERVERS}, indent=2)


def refusal(folder, text):
    with pytest.raises(ConfigError) as raised:
        loaded(folder, text)
    ((key, fix),) = raised.value.problems
    return f"{key}: {fix}"


@pytest.mark.parametrize("table", ["mcp", "mcpServers", "mcp_servers"])
def test_a_command_with_args_is_taken_as_a_readme_writes_it(tmp_path, table):
    text = f'{SMALL}[{table}.files]\ntype = "stdio"\ncommand = "npx"\nargs = ["-y", "${{MODEL_KEY}}"]'
    assert loaded(tmp_path, text).config.mcp["files"].command == ["npx", "-y", "sk-0123456789"]


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ('command = "npx -y server"', 'mcp.x.command: write each word apart, as in command = ["npx",'),
        ('command = "npx"\nargs = "-y server"', "mcp.x.args: write a list"),
        ('type = "sse"\nurl = "https://example.org/sse"', "mcp.x.type: only stdio and streamable HTTP"),
        (
            'command = "npx"\nautoApprove = ["list"]',
            "mcp.x.autoApprove: name the tools that need no approval",
        ),
        ('command = "npx"\n[mcpServers.x]\ncommand = "uvx"', "mcp.x: it is there twice"),
    ],
)
def test_what_cannot_be_taken_is_refused_with_the_form_that_works(tmp_path, settings, told):
    assert told in refusal(tmp_path, f"{SMALL}[mcp.x]\n{settings}")


@pytest.mark.parametrize(
    "pasted",
    [
        README,
        f"```json\n{README}\n```\n",
        README[1:-1],
        json.dumps({"servers": SERVERS}),
        json.dumps({"inputs": [], "mcp": {"servers": SERVERS}}, indent="\t"),
    ],
)
def test_a_readmes_json_is_refused_with_toml_that_loads_and_holds_no_secret(tmp_path, pasted):
    told = refusal(tmp_path, f"{SMALL}\n{pasted}")
    assert "JSON" in told and TOKEN not in told

    variables = "".join(f"{name}={TOKEN}\n" for name in ("MODEL_KEY", "FILES_TOKEN", "X_KEY", "API_KEY"))
    text = SMALL + told.partition("\n\n")[2]
    servers = loaded(tmp_path, text, f"{variables}DB_PASSWORD={TOKEN}").config.mcp
    assert servers["files"].command == ["npx", *FILES["args"]] and servers["files"].env["MODE"] == "strict"
    assert servers["acme-wiki"].headers["X-Key"].get_secret_value() == TOKEN
    assert servers["db"].command == ["db-server", *SERVERS["db"]["args"]]


def test_json_that_is_not_whole_is_refused_with_an_example(tmp_path):
    told = refusal(tmp_path, SMALL + '{\n "mcpServers": {\n // Yours here.\n } }')
    assert "JSON" in told and "[mcp.NAME]\ncommand = [" in told


async def test_the_command_prints_that_toml(tmp_path):
    (tmp_path / "config.toml").write_text(README)
    ran = await Cli(tmp_path).run("run")
    assert ran.code == 2 and '\n[mcp.files]\ncommand = ["npx", "-y",' in ran.err


@pytest.mark.parametrize(
    "text",
    [
        f"```toml\n{SMALL}```\n",
        f"\ufeff\n~~~\n{SMALL}~~~".replace("\n", "\r\n"),
        f'````toml title="config.toml"\n{SMALL}````',
        SMALL.replace("[agents", "  ```toml\n[agents") + "  ```",
    ],
)
def test_a_config_inside_a_markdown_fence_reads_like_a_clean_one(tmp_path, text):
    assert loaded(tmp_path, text).config == loaded(tmp_path, SMALL).config


def test_a_fence_inside_instructions_stays_and_a_mistake_keeps_its_line_number(tmp_path):
    text = f'```toml\n{SMALL}instructions = """Answer as:\n```json\n{{}}\n```\n"""\n```'
    assert loaded(tmp_path, text).config.agents["helper"].instructions == "Answer as:\n```json\n{}\n```"
    assert "line 3" in refusal(tmp_path, text.replace('"m"', ""))
