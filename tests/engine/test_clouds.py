"""Claude on Bedrock and Vertex, through the SDK's clients. All credentials here are made up."""

import os

import pytest
from pydantic import ValidationError

from bot.core.config.schema import Model
from bot.engine.models import calling
from tests.stand_ins.model import KEY, call, says
from tests.stand_ins.model.clouds import frame


@pytest.fixture(autouse=True)
def no_other_credentials(monkeypatch, tmp_path):
    """Neither cloud's library may read this machine's files, or ask a metadata service."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "GOOGLE_", "CLOUDSDK_", "GCE_")):
            monkeypatch.delenv(name)
    for name in (
        "AWS_CONFIG_FILE",
        "AWS_SHARED_CREDENTIALS_FILE",
        "BOTO_CONFIG",
        "GOOGLE_APPLICATION_CREDENTIALS",
    ):
        monkeypatch.setenv(name, str(tmp_path / "nothing"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")


def on(cloud, model, **more):
    table = {"provider": cloud, "region": "us-east-1", "model": "us.anthropic.claude-sonnet-4-6"}
    if cloud == "vertex":
        table |= {
            "region": "global",
            "project": "acme",
            "model": "claude-sonnet-4-6",
            "base_url": f"{model.url}/v1",
        }
    return {"models": {"default": table | more}}


@pytest.mark.parametrize(
    ("cloud", "path"),
    [
        ("bedrock", "/model/us.anthropic.claude-sonnet-4-6/invoke-with-response-stream"),
        (
            "vertex",
            "/v1/projects/acme/locations/global/publishers/anthropic/models/claude-sonnet-4-6:streamRawPredict",
        ),
    ],
)
async def test_a_task_runs_with_its_history_marked_for_the_cache_and_its_cost_known(real_team, cloud, path):
    team = await real_team.start(tables=on(cloud, real_team.model))
    team.model.will(says(call("ops__lookup", service="api"), thought="Hm.", piece=3), "It is 41.")
    await (await team.says("ann", "@helper what is live?")).sees("It is 41.", "Finished")

    last = team.model.requests[1]
    blocks = [block for message in last.body["messages"] for block in message["content"]]
    assert last.url == path and last.results == ["api runs version 41"]
    assert [block for block in blocks if "cache_control" in block] == blocks[-1:]
    assert team.query("SELECT cost > 0 FROM tasks") == [(1,)]


async def test_bedrock_is_signed_for_with_aws_credentials_and_its_errors_keep_their_meaning(
    team, monkeypatch
):
    monkeypatch.setattr(calling, "backoff", lambda failures: 0.01)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up")
    await team.start(tables=on("bedrock", team.model, api_key=None, max_tokens=100))
    throttled = frame({"message": "Too many tokens"}, "exception", "throttlingException")
    team.model.will(
        says(raw=iter([throttled])),
        "Hello.",
        says(raw=(frame({"p": "x" * 50_000}, name="other") for _ in range(2000))),
    )

    await (await team.says("ann", "@helper hi")).sees("Hello.")
    await (await team.says("ann", "@helper go on for ever")).sees("ran far past", "Failed")
    assert "/us-east-1/bedrock/aws4_request" in team.model.requests[0].headers["authorization"]


@pytest.mark.parametrize("cloud", ["bedrock", "vertex"])
async def test_missing_credentials_are_named(real_team, cloud):
    team = await real_team.start(tables=on(cloud, real_team.model, api_key=None))

    await (await team.says("ann", "@helper hi")).sees(f"could not sign in to {cloud.capitalize()}", "Failed")


@pytest.mark.parametrize(
    ("table", "fix"),
    [
        ({"provider": "bedrock"}, "add region"),
        ({"provider": "vertex", "region": "global"}, "add project"),
        ({"api_key": "k", "region": "eu"}, "remove region"),
        ({"provider": "bedrock", "region": "us-east-1", "web_search": True}, "remove web_search"),
    ],
)
def test_a_table_that_cannot_work_is_refused_with_its_fix(table, fix):
    with pytest.raises(ValidationError, match=fix):
        Model(model="claude", **table)
