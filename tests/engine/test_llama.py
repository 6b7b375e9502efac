"""Each API against a real llama-server, and Chat Completions against a real Ollama.

Their model is tiny, so this tests the wire and no more.
"""

import os
import shutil
import subprocess

import aiohttp
import pytest

from bot.core.config.schema import Model
from bot.engine.models.calling import provider_for
from bot.engine.models.interface import Draft, Heard, Prompt, Spoke, TooLong, ToolResult
from storage.parts import Call, Text
from tests import tiny_model
from tests.ops import free_port, listening
from tests.programs import program
from tests.waiting import until


@pytest.fixture(scope="module")
def weights():
    if not tiny_model.FILE.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "run `uv run --group tiny-model python -m tests.tiny_model`"
        )
    return tiny_model.FILE


@pytest.fixture(scope="module")
def llama(weights):
    server, port = program("llama-server"), free_port()
    options = f"--host 127.0.0.1 --port {port} -c 2048 -t 1 --temp 0 --offline --chat-template chatml"
    # Left to itself the model rambles, and each reply that is cut off leads to another.
    command = [server, "-m", weights, *options.split(), "--grammar", 'root ::= [A-Z][a-z]{4,8} "."']
    with listening(command, port, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        yield f"http://127.0.0.1:{port}"


@pytest.mark.parametrize("api", [None, "chat_completions", "responses"])
async def test_a_reply_is_streamed_and_counted_and_a_long_prompt_is_refused(real_team, llama, api):
    team = real_team
    model = {
        "provider": "openai" if api else "anthropic",
        "api": api,
        "model": "smollm2",
        "api_key": None,
        "base_url": f"{llama}/v1" if api else llama,
        "max_tokens": 24,
    }

    async def loaded():
        async with aiohttp.request("GET", f"{llama}/health") as response:
            return response.ok

    await until(loaded, seconds=120)
    await team.start(tools=[], skills=[], mcp=[], tables={"models": {"default": model}})
    thread = await team.dms("ann", "What is the capital of France?")

    await until(lambda: team.query("SELECT 1 FROM tasks WHERE state <> 'working'"), seconds=150)
    [(body,), *_] = team.query("""SELECT body FROM steps WHERE body LIKE '%"kind":"replied"%'""")
    assert '"kind":"text"' in body
    [(tokens, unpriced)] = team.query("SELECT tokens, unpriced_tokens FROM spend")
    assert tokens == unpriced > 100
    await thread.sees("Finished")

    direct = provider_for(Model(**model))
    spoke = Spoke([Text("Looking."), Call("call_1", "atlas", {"country": "France"})])
    turns, draft = (
        [Heard(parts=["Its capital?"]), spoke, Heard([ToolResult("call_1", "Paris", False)])],
        Draft(),
    )
    reply = await direct.reply(Prompt("Be brief.", (), turns), draft)
    assert reply.text == "".join(draft.pieces) != ""
    with pytest.raises(TooLong):
        await direct.reply(Prompt("Be brief.", (), [Heard(parts=["word " * 3000])]), Draft())
    await direct.close()


MODELFILE = """FROM {weights}
PARAMETER num_thread 1
PARAMETER temperature 0
PARAMETER stop "."
TEMPLATE "{{{{ range .Messages }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}<|im_end|>
{{{{ end }}}}<|im_start|>assistant
"
"""


@pytest.fixture
def ollama(weights, tmp_path_factory):
    server, port, home = program("ollama"), free_port(), tmp_path_factory.mktemp("ollama")
    environment = {"HOME": str(home), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
    (home / "Modelfile").write_text(MODELFILE.format(weights=weights))
    quietly = {"env": environment, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with listening([server, "serve"], port, **quietly) as process:
        subprocess.run([server, "create", "smollm2"], cwd=home, check=True, **quietly)
        yield f"http://127.0.0.1:{port}/v1"
        process.terminate()  # Only then does it end the process that runs the model.
        process.wait()
    shutil.rmtree(home)  # It holds a copy of the weights.


async def test_ollama_answers_although_it_refuses_effort_and_a_model_that_it_lacks_is_named(
    real_team, ollama
):
    model = {"provider": "openai", "model": "smollm2", "api_key": None, "base_url": ollama, "max_tokens": 40}
    models = {"default": model | {"model": "smolm2", "fallback": "spare"}, "spare": model | {"effort": "low"}}
    team = await real_team.start(tools=[], skills=[], mcp=[], tables={"models": models})
    thread = await team.dms("ann", "What is the capital of France?")

    await thread.sees("Finished", seconds=150)
    [(tokens,)] = team.query("SELECT tokens FROM spend")
    assert tokens > 100 and "does not support thinking" in team.bot.log
    assert "smolm2 is not among the provider's models; did you mean smollm2:latest?" in team.bot.log
    assert "models.spare" not in team.bot.log
