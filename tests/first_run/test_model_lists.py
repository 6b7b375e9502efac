"""Which model to begin with, and whether it is gone or going, by the provider's own list."""

import tomllib

import pytest
from anthropic.types import ModelInfo
from openai.types import Model

from bot.app.first_run.demo import real_model
from tests.stand_ins.model import KEY, says


def gpt(id, created, shutdown_date=None):
    return Model(
        id=id, created=created, object="model", owned_by="openai", shutdown_date=shutdown_date
    ).to_dict()


def claude(id, year, retires_at=None):
    about = {"lifecycle": "deprecated" if retires_at else "active", "retires_at": retires_at}
    info = ModelInfo(id=id, created_at=f"{year}-01-01T00:00:00Z", display_name=id, type="model", **about)
    return info.to_dict(mode="json")


LISTS = {
    "openai": [
        *(gpt("gpt-5", 1, "2026-12-11"), gpt("gpt-7-sol", 2), gpt("gpt-7.1-sol", 3), gpt("gpt-7.1-astra", 4)),
        *(gpt("gpt-7.2-sol", 5, "2999-01-31"), gpt("gpt-image-3", 6)),
    ],
    "anthropic": [
        *(claude("claude-opus-7", 2029), claude("claude-sonnet-7", 2028), claude("claude-sonnet-6", 2027)),
        claude("claude-sonnet-5-6", 2026, "2999-01-31T00:00:00Z"),
    ],
}


@pytest.mark.parametrize(
    ("provider", "chosen"), [("openai", "gpt-7.1-sol"), ("anthropic", "claude-sonnet-7")]
)
async def test_init_and_demo_choose_the_newest_everyday_model_that_will_last(
    cli, model, monkeypatch, provider, chosen
):
    model.listed = LISTS[provider]
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", KEY)
    monkeypatch.setenv(f"{provider.upper()}_BASE_URL", model.config(provider)["base_url"])
    await cli("init", "--platform", "console")

    assert tomllib.loads((cli.folder / "config.toml").read_text())["models"]["default"]["model"] == chosen
    assert (await real_model(None, None))["model"] == chosen


async def test_init_asks_for_a_model_if_none_will_last_and_needs_no_list_without_a_key(cli, model):
    model.listed = LISTS["openai"][:1]
    cli.environment = {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{model.url}/v1"}
    assert "--model: it is needed" in (await cli.run("init", "--platform", "console")).err

    del cli.environment["OPENAI_API_KEY"]
    assert "Fill in OPENAI_API_KEY" in await cli("init", "--platform", "console", "--provider", "openai")


@pytest.mark.parametrize(
    ("provider", "name", "said"),
    [
        ("openai", "gpt-7.2-sol", "shuts down on 2999-01-31; choose another, such as gpt-7.1-sol"),
        ("openai", "gpt-5", "was due to shut down on 2026-12-11"),
        ("openai", "gpt-4", "is not among the provider's models; choose another, such as gpt-7.1-sol"),
        (
            "anthropic",
            "claude-sonnet-5-6",
            "shuts down on 2999-01-31; choose another, such as claude-sonnet-7",
        ),
    ],
)
async def test_doctor_and_the_start_name_a_model_that_is_gone_or_going(real_team, cli, provider, name, said):
    real_team.model.listed, is_gone = LISTS[provider], "2999" not in said
    team = await real_team.start(provider=provider, tables={"models": {"default": {"model": name}}})
    team.model.will(says("No such model.", status=404) if is_gone else "OK.")
    ran = await cli.run("doctor")

    assert f"models.default.model: {name} {said}" in team.bot.log
    assert f"warn  models.default.model: {name} {said}" in ran.out and ran.code == is_gone
