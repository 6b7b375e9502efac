import asyncio
import json
import sys
from contextlib import nullcontext

import pytest
from pydantic import ValidationError

from skills.declared import declared_tool
from skills.settings import Declared
from skills.tool import ToolError, Unsure
from tests.ops import free_port
from tests.tools import Bench

PARAMETERS = {
    "properties": {
        "name": {"type": "string"},
        "count": {"type": "integer", "default": 1},
        "tags": {"type": "array", "items": {"type": "string"}},
    },
    "required": ["name"],
}
SHOW = [sys.executable, "-c", "import json, sys; print(json.dumps(sys.argv[1:]))"]


def declared(**settings):
    return Declared(**{"description": "Does a job", "parameters": PARAMETERS} | settings)


@pytest.fixture
def job(folder):
    def make(**settings):
        bench = Bench(folder, [declared_tool("job", declared(**settings), folder.parent)])
        return lambda **arguments: bench.call("job", **arguments)

    return make


async def test_each_argument_stays_one_word_of_the_command(job):
    run, odd = job(command=[*SHOW, "{name}", "--count={count}", "--tag={tags}"]), "a b; $(id) {count}"
    assert json.loads(await run(name=odd)) == [odd, "--count=1"]
    assert json.loads(await run(name="", tags=["-a", "b"])) == ["", "--count=1", "--tag=-a", "--tag=b"]
    with pytest.raises(ToolError, match="name cannot start with -"):
        await run(name="--force")
    assert json.loads(await job(command=[*SHOW, "--", "{name}"])(name="-x")) == ["--", "-x"]


async def test_a_program_runs_in_the_configs_folder_with_only_what_it_is_given(job, tmp_path, monkeypatch):
    monkeypatch.setenv("OTHER_TOKEN", "hunter2-hunter2")
    script = ["sh", "-c", 'echo "$1" $PWD $API_TOKEN $OTHER_TOKEN', "sh", "{name}"]
    assert await job(command=script, env={"API_TOKEN": "mine"})(name="$(id)") == f"$(id) {tmp_path} mine\n"


@pytest.mark.parametrize(
    ("command", "kind", "complaint"),
    [
        (["no-such-program"], ToolError, "no-such-program could not be run"),
        (["sh", "-c", "echo refused; exit 2"], ToolError, "refused"),
        (["sh", "-c", "kill -9 $$"], Unsure, "-9"),
        (["sleep", "30"], Unsure, "took more than"),
    ],
)
async def test_a_program_that_fails(job, command, kind, complaint):
    with pytest.raises(kind, match=complaint):
        await job(command=command, timeout_seconds=0.5)(name="a")


async def test_an_argument_cannot_change_the_shape_of_a_url(job, site):
    site.pages["*"] = "done"
    get = job(url=site.url + "/items/{name}/show?n={count}&of={name}", method="GET", headers={"X-Key": "k"})
    assert await get(name="a/b?c=%2e&#", tags=["x&y", "z"]) == "done"
    name = "a%2Fb%3Fc%3D%252e%26%23"
    assert site.paths == [f"/items/{name}/show?n=1&of={name}&tags=x%26y&tags=z"]
    assert site.requests[0].headers["X-Key"] == "k"
    for name in ("..", ".", "", "a/../b", "..\\b"):
        with pytest.raises(ToolError, match="goes into a path"):
            await get(name=name)


async def test_the_body_is_the_other_arguments_or_a_template(job, site):
    site.serves("*", status=204)
    assert await job(url=site.url + "/{name}")(name="api", tags=["a"]) == "127.0.0.1 answered 204."
    await job(url=site.url, body={"text": "Hi {name}", "with": {"n": "{count}", "tags": "{tags}"}})(
        name='"x"'
    )
    bodies = [json.loads(body) for body in site.bodies]
    assert bodies == [{"count": 1, "tags": ["a"]}, {"text": 'Hi "x"', "with": {"n": 1}}]


async def test_a_request_is_sent_once_and_is_in_doubt_unless_it_was_refused(job, site):
    async def hang_up(request):
        request.transport.abort()
        await asyncio.Event().wait()

    site.pages |= {"/drop": hang_up, "/slow": lambda request: asyncio.Event().wait()}
    site.serves("/refuse", status=422, text="no such service")
    site.serves("/break", status=502)
    site.redirects("/move", "/drop")
    put = job(url=site.url + "/{name}", method="PUT", timeout_seconds=0.5)
    for name in ("drop", "slow", "break", "move"):
        with pytest.raises(Unsure):
            await put(name=name)
    with pytest.raises(ToolError, match=r"422\. no such service"):
        await put(name="refuse")
    assert site.paths == ["/drop", "/slow", "/break", "/move", "/refuse"]
    with pytest.raises(ToolError, match="could not be reached"):
        await job(url=f"http://127.0.0.1:{free_port()}")(name="a")


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({}, "set either command"),
        ({"command": ["{name}"]}, "cannot choose the program"),
        ({"command": ["echo", "{nmae}"]}, "{nmae} is not an argument"),
        ({"command": ["env", "/bin/bash", "-ec", "echo {name}"]}, "run as code"),
        ({"command": ["sh", "-c", "--", "{name}"]}, "run as code"),
        ({"command": ["python3", "-c", "print('{name}')"]}, "run as code"),
        ({"command": ["ssh", "host", "deploy", "{name}"]}, "run as code"),
        ({"command": ["ls", "--{name}"]}, "choose an option"),
        ({"command": ["ls", "--tag", "{tags}"]}, "tags may be left out"),
        ({"url": "https://{name}.example.org"}, "cannot choose the host"),
        ({"url": "https://example.org{name}"}, "cannot choose the host"),
        ({"url": "example.org/a"}, "starts with https://"),
        ({"url": "https://example.org", "headers": {"A": "b\nc"}}, "on one line"),
        ({"command": ["ls"], "parameters": {"properties": {"a": {"type": "text"}}}}, "write a JSON schema"),
        ({"command": ["ls"], "parameters": {"a": {"type": "string"}}}, "put a under parameters.properties"),
    ],
)
def test_a_declaration_that_is_unsafe_or_wrong_says_how_to_fix_it(settings, complaint):
    with pytest.raises(ValidationError, match=complaint):
        declared(**settings)


def taking(schema, *command):
    return declared(command=command, parameters={"properties": {"word": schema}, "required": ["word"]})


@pytest.mark.parametrize(
    "command",
    [
        ["bash", "-euo", "pipefail", "-c", "echo {word} | wc -c"],
        ["bash", "-euo", "pipefail", "-c", "{word}"],
        ["bash", "-e", "-c", "+x", "-O", "extglob", "./jobs/{word}"],
        ["ruby", "-r", "json", "-e", "{word}"],
        ["pwsh", "-Command", "{word}"],
        ["awk", "-F", ":", "/{word}/", "users"],
        ["sed", "-n", "s/a/{word}/p", "notes"],
        ["sed", "-e", "1d", "--expression={word}", "notes"],
        ["unheard-of-shell", "--run", "echo {word}"],
        ["unheard-of-shell", "--run=echo {word}"],
        ["unheard-of-shell", "print('{word}')"],
        ["unheard-of-shell", "cat<{word}"],
        ["sqlite3", "app.db", "SELECT * FROM users WHERE name = '{word}'"],
        ["make", "TARGET={word}"],
    ],
)
def test_free_text_is_refused_where_a_program_could_read_it_as_code(command):
    with pytest.raises(ValidationError, match=r"""\["sh", "-c", 'echo "\$1"', "sh", "{word}"\]"""):
        taking({"type": "string"}, *command)


@pytest.mark.parametrize(
    "command",
    [
        ["bash", "-euo", "pipefail", "-c", 'echo "$1" | wc -c', "bash", "{word}"],
        ["bash", "-eu", "deploy.sh", "-e", "{word}"],
        ["git", "log", "--grep={word}", "origin/{word}..HEAD"],
        ["convert", "--output=out/{word}.png", "/srv/in/{word}-1.svg"],
        ["docker", "pull", "registry.example.org:5000/app:{word}"],
        ["awk", "-f", "report.awk", "logs/{word}"],
        ["sed", "-n", "1,20p", "{word}"],
        ["sed", "-ne", "1,20p", "{word}"],
    ],
)
def test_free_text_may_be_a_word_an_options_value_or_part_of_a_path_or_name(command):
    assert taking({"type": "string"}, *command).command == command


@pytest.mark.parametrize(
    ("schema", "narrow"),
    [
        ({"enum": ["api", "the worker"]}, True),
        ({"type": ["integer", "boolean"]}, True),
        ({"type": "array", "items": {"type": "number"}}, True),
        ({"type": "string", "pattern": "^[a-z0-9_-]{1,20}$"}, True),
        ({"type": "string", "pattern": r"^v\d+(\.\d+)*(-rc|-beta)?$"}, True),
        ({}, False),
        (True, False),
        ({"type": ["integer", "string"]}, False),
        ({"type": "array"}, False),
        ({"type": "array", "prefixItems": [{}], "items": {"type": "number"}}, False),
        ({"pattern": "^[a-z]+$"}, False),
        *(
            ({"type": "string", "pattern": pattern}, False)
            for pattern in ("[a-z]+", "^[a-z]+", "^.+$", "^[^ ]+$", "^[+-z]+$", "^a|b$", "^(a)|(b)$", r"^\S$")
        ),
    ],
)
def test_only_an_argument_that_cannot_be_free_text_may_stand_among_other_words(schema, narrow):
    with nullcontext() if narrow else pytest.raises(ValidationError, match="free text"):
        taking(schema, "psql", "-c", "SELECT state FROM jobs WHERE id = '{word}'")


def test_it_is_irreversible_and_takes_no_other_arguments_unless_declared_so():
    tool = declared_tool("job", declared(command=["true"]))
    assert tool.effect == "irreversible" and "force" in tool.complaint({"name": "a", "force": True})
