import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import ValidationError

from adapters.errors import BadSetting, Unavailable
from adapters.mattermost.account import connect, shows_buttons
from adapters.mattermost.settings import Settings, check_reference
from adapters.posts import Post
from tests.waiting import until

TLS = pytest.mark.parametrize("chat", [{"tls": True}], indirect=True)


async def refusal(chat, host, **changes):
    with pytest.raises(BadSetting) as raised:
        async with connect(Settings(**chat.account("helper") | changes), host):
            pass
    return raised.value


@pytest.mark.parametrize("chat", [{}, {"tls": True}, {"tls": True, "sub_path": "team/chat"}], indirect=True)
async def test_a_mention_is_heard_and_answered(chat, agent, room):
    asked = await chat.say("ann", room, "@helper hello")
    assert await agent.texts(1) == ["@helper hello"]
    answer = await agent.show(room, Post("answer", text="Hello."), thread=asked)
    assert (chat.seen(answer).thread, chat.seen(answer).text) == (asked, "Hello.")
    assert await agent.directory.link(room, answer) == f"{chat.server.url}/_redirect/pl/{answer}"


async def test_a_bad_token_is_named(chat, host):
    error = await refusal(chat, host, token="wrong")
    assert error.key == "token" and "Bot Accounts" in str(error)


async def test_an_address_with_the_team_name_is_named(chat, host):
    error = await refusal(chat, host, url=f"{chat.server.url}/acme")
    assert error.key == "url" and "without the team name" in str(error)


@TLS
async def test_a_private_authority_is_not_trusted_until_it_is_named(chat, host):
    assert (await refusal(chat, host, ca_file=None)).key == "ca_file"


@TLS
async def test_ca_file_is_relative_to_the_working_directory(chat, running, monkeypatch):
    monkeypatch.chdir(Path(chat.account("helper")["ca_file"]).parent)
    async with running(ca_file="ca.pem") as agent:
        assert agent.me.id == chat.ids["helper"]


@pytest.mark.parametrize("name", ["missing.pem", "notes.txt"])
async def test_a_ca_file_with_no_certificate_is_named(chat, host, tmp_path, name):
    (tmp_path / "notes.txt").write_text("no certificate")
    error = await refusal(chat, host, ca_file=tmp_path / name)
    assert error.key == "ca_file" and name in str(error)


async def test_https_to_a_plain_server_names_the_address(chat, host):
    assert (await refusal(chat, host, url=chat.server.url.replace("http", "https"))).key == "url"


async def test_a_server_that_is_away_at_start_is_no_bad_setting(chat, host):
    async with chat.cut_off():
        with pytest.raises(Unavailable) as raised:
            async with connect(Settings(**chat.account("helper")), host):
                pass
    assert not isinstance(raised.value, BadSetting)


async def test_a_token_revoked_later_shows_in_the_health(chat, agent):
    chat.site.tokens.clear()
    chat.site.sockets.drop()
    await until(lambda: "`token`" in (agent.listener.problem or ""), lambda: agent.listener.problem)


@pytest.mark.parametrize(
    ("buttons", "callback", "shown"),
    [
        (None, None, False),
        (None, "http://127.0.0.1:8477/button", False),
        (None, "http://localhost:8477/button", False),
        (None, "https://bot.example.org/button", True),
        (False, "https://bot.example.org/button", False),
        (True, "http://127.0.0.1:8477/button", True),
        (True, None, False),
    ],
)
def test_buttons_show_only_where_the_server_could_call_back(buttons, callback, shown):
    settings = Settings(url="https://chat.example.org", token="token", buttons=buttons)
    assert shows_buttons(settings, callback) == shown


def test_settings_say_how_to_fix_a_value():
    with pytest.raises(ValidationError, match="access token alone"):
        Settings(url="https://chat.example.org", token="Bearer abc")
    with pytest.raises(ValueError, match="Mattermost username"):
        check_reference("ann@example.org")
    assert check_reference("@Ann") == "ann"


def test_settings_load_no_platform_library():
    code = "import sys, adapters.mattermost.settings; print('mattermostdriver' in sys.modules)"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, cwd=Path(__file__).parents[2])
    assert result.stdout.strip() == b"False"
