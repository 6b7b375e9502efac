import subprocess
import sys

import pytest
from pydantic import ValidationError

from adapters.errors import BadSetting, Unavailable
from adapters.slack.account import connect
from adapters.slack.manifest import manifest
from adapters.slack.settings import Settings, check_reference


async def sign_in(chat, host, **changes):
    async with connect(Settings(**chat.account("helper") | changes), host) as account:
        return account.me


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("bot_token", "xoxb-wrong"),
        ("bot_token", "xapp-1-helper"),
        ("app_token", "xapp-wrong"),
        ("app_token", "xoxb-1-helper"),
    ],
)
async def test_a_bad_token_is_named_and_not_repeated(chat, host, key, value):
    with pytest.raises(BadSetting) as caught:
        await sign_in(chat, host, **{key: value})
    assert caught.value.key == key
    assert value not in str(caught.value)


async def test_a_wrong_api_url_is_named(chat, host):
    with pytest.raises(BadSetting) as caught:
        await sign_in(chat, host, api_url=chat.slack.url)
    assert caught.value.key == "api_url"


async def test_slack_being_away_is_not_a_bad_setting(chat, host):
    async with chat.cut_off():
        with pytest.raises(Unavailable) as caught:
            await sign_in(chat, host)
    assert type(caught.value) is Unavailable


async def test_missing_scopes_are_named_at_start(chat, host, caplog):
    chat.workspace.apps["helper"].scopes.remove("files:read")
    assert (await sign_in(chat, host)).id == "U0HELPER"
    assert "files:read" in caplog.text
    chat.workspace.apps["helper"].scopes.remove("chat:write")
    with pytest.raises(BadSetting, match="chat:write"):
        await sign_in(chat, host)


def test_settings_say_how_to_fix_them():
    with pytest.raises(ValidationError, match="add app_token"):
        Settings(bot_token="xoxb-1")
    with pytest.raises(ValidationError, match="copy the token again"):
        Settings(bot_token="xoxb 1", app_token="xapp-1")
    with pytest.raises(ValueError, match="Copy member ID"):
        check_reference("@ann")
    assert check_reference("U012ABCDEF") == "U012ABCDEF"


def test_the_manifest_follows_the_way_events_come():
    assert manifest("helper", "Helps")["settings"]["socket_mode_enabled"]
    settings = manifest("helper", "Helps", request_url="https://bot.example.org/e")["settings"]
    assert not settings["socket_mode_enabled"]
    assert settings["event_subscriptions"]["request_url"] == settings["interactivity"]["request_url"]


def test_settings_and_manifest_import_no_slack_library():
    code = "import sys, adapters.slack.settings, adapters.slack.manifest; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"slack_sdk", "slack_bolt"}.intersection(loaded)
