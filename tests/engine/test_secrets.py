"""Secrets are hidden in text, whole or cut, and nothing else is touched."""

import json
import sys
from urllib.parse import quote

import pytest

from tests.stand_ins.model import KEY, call
from tests.test_config import SMALL, loaded

TOKEN = "tok_9fK2mQx7Lr4Zp8Wb3Nc6Vd1Y"
PASSWORD = "p@ss/w0rd:Xk29fq"


def tool(**settings):
    echo = {"description": "Runs it", "command": [sys.executable, "-c", "print('ran')"]}
    return {"tools": {"run_it": echo | settings}}


def hiding(folder, table, value):
    """What a config hides if `table` uses ${V} or a variable named in it, set to this value."""
    name = table.partition("${")[2].partition("}")[0]
    reached = 'url = "https://mcp.example.org"' if "headers" in table else 'command = ["x"]'
    text = f"{SMALL}[mcp.x]\n{reached if 'command' not in table else ''}\n{table}"
    return loaded(folder, text, f"MODEL_KEY=k\n{name}='{value}'").secrets.hide


@pytest.mark.parametrize(
    ("table", "value", "secret"),
    [
        ('env.TARGET = "${TARGET}"', "production", False),
        ('env.REGION = "${REGION}"', "eu-central-1", False),
        ('env.API = "${API}"', "https://api.example.org/v2", False),
        ('headers.X-Registry = "${REGISTRY}"', "https://npm.example.org:4873/@acme/tools", False),
        ('env.GIT_AUTHOR_NAME = "${GIT_AUTHOR_NAME}"', "Release Manager", False),
        ('env.KEYCLOAK_REALM = "${REALM}"', "production", False),
        ('env.TENANT = "${TENANT}"', "Überweisungen", False),
        ('env.DB = "${DB_PASSWORD}"', "production", True),
        ('env.DB_PASSWORD_OLD = "${V}"', "production", True),
        ('env.apiKeyOld = "${V}"', "production", True),
        ('headers.Authorization = "Bearer ${V}"', "production", True),
        ('env.GITHUB_PAT = "${GITHUB_PAT}"', TOKEN, True),
        ('env.HOOK = "${HOOK}"', f"https://hooks.example.org/{TOKEN}", True),
        ('env.X = "${X}"', "x7$Kp!2z#a", True),
    ],
)
def test_a_plain_word_is_a_secret_only_if_its_name_says_so(tmp_path, table, value, secret):
    assert hiding(tmp_path, table, value)(f"Use {value}.") == f"Use {'[secret]' if secret else value}."


@pytest.mark.parametrize(
    "value",
    [
        f"postgresql://app:{quote(PASSWORD, safe='')}@db.example.org/shop",
        f"redis://:{quote(PASSWORD, safe='').replace('%2F', '%2f')}@cache:6379",
        f"jdbc:postgresql://db/shop?user=app&password={quote(PASSWORD, safe='')}&ssl=true",
        f"host=db password={PASSWORD} dbname=shop",
        f"Server=db;User Id=app;Password={PASSWORD};Database=shop",
        f"Driver={{SQL}};Pwd={{{PASSWORD}}};Database=shop",
        f"app:{PASSWORD}@tcp(db:3306)/shop",
    ],
)
def test_the_password_in_an_address_or_a_connection_string_is_hidden_however_it_is_spelled(tmp_path, value):
    hide = hiding(tmp_path, 'command = ["psql", "${DATABASE_URL}"]', value)

    assert "Xk29fq" not in hide(value) and "w0rd" not in hide(value)
    assert hide(f"{PASSWORD} or {quote(PASSWORD, safe='')} in shop") == "[secret] or [secret] in shop"


@pytest.mark.parametrize("password", ["postgres", "password", "abc"])
def test_a_password_that_is_short_or_an_everyday_word_is_hidden_only_in_its_place(tmp_path, password):
    hide = hiding(tmp_path, 'command = ["psql", "${DATABASE_URL}"]', f"postgres://postgres:{password}@db/x")

    assert hide(f"postgres://postgres:{password}@db/y") == "postgres://postgres:[secret]@db/y"
    assert hide(f"Ask {password} about it.") == f"Ask {password} about it."


def test_a_secret_is_hidden_as_json_spells_it(tmp_path):
    hide = hiding(tmp_path, 'env.X = "${X_PASSWORD}"', 'grün"und"blau')
    assert hide(json.dumps('grün"und"blau')) == '"[secret]"'


def test_what_a_cut_leaves_of_a_token_is_hidden_and_a_like_one_is_not(tmp_path):
    hide = hiding(tmp_path, 'env.X = "${X_TOKEN}"', TOKEN)

    for kept in range(12, len(TOKEN)):
        assert hide(f"It is {TOKEN[:kept]}…") == "It is [secret]…"
        assert hide(f"[Cut.]\n{TOKEN[-kept:]} it was") == "[Cut.]\n[secret] it was"
    assert hide(other := f"{TOKEN[:14]}another0token") == other


@pytest.mark.parametrize("word", ["production", "finished", "platform"])
async def test_a_plain_setting_is_written_as_it_is(team, monkeypatch, word):
    monkeypatch.setenv("TARGET", word)
    await team.start(tables=tool(env={"TARGET": "${TARGET}"}))
    team.model.will(call("write_file", path="note.txt", content=f"Never test in {word}."), "Written.")
    await (await team.says("ann", "@helper write it down")).sees("Written.", "Finished")

    (note,) = team.bot.folder.glob("data/tasks/*/note.txt")
    assert note.read_text() == f"Never test in {word}."


@pytest.mark.parametrize("word", ["finished", "platform", "irreversible", "arguments", "ops__deploy"])
async def test_a_secret_that_is_one_of_our_own_words_breaks_nothing(team, word):
    await team.start(tables=tool(env={"DB_PASSWORD": word}))
    team.model.will(call("ops__deploy", service="api"), f"It is live: {word}.")
    thread = await team.says("ann", "@helper ship it")
    card = await thread.card()
    await thread.click("bob", card, "Approve")
    await thread.sees("This waits for Ann")
    await thread.click("ann", card, "Approve")
    await thread.sees("It is live: [secret].")

    assert team.ops.ledger == ["deploy api"]
    ((detail,),) = team.query("SELECT detail FROM audit WHERE action = 'propose'")
    assert json.loads(detail).items() >= {"tool": "ops__deploy", "arguments": {"service": "api"}}.items()


async def test_a_card_does_not_show_the_password_of_a_database(team, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", f"postgresql://app:{quote(PASSWORD, safe='')}@db/shop")
    await team.start(tables=tool(command=["echo", "${DATABASE_URL}"]), tools=["run_it"])
    team.model.will(call("run_it"))
    card = await (await team.says("ann", "@helper run it")).card("db/shop")

    assert "Xk29fq" not in card.text + str(team.query("SELECT body FROM steps"))


async def test_a_secret_is_hidden_before_a_title_or_an_earlier_message_is_cut(team):
    phrase = "correct-horse-battery-staple"
    await team.start(tables=tool(env={"DB_PASSWORD": phrase}))
    team.model.will("Hello.")
    thread = await team.says("bob", "the plan")
    await thread.reply("bob", f"{'x' * 480} {phrase}")
    await thread.reply("ann", f"@helper {'y' * 80} {phrase}")
    await thread.sees("Hello.")

    assert "correct-h" not in str([team.query("SELECT title FROM tasks"), team.model.requests[0].body])


async def test_a_secret_that_arrives_in_pieces_is_never_shown_in_part(team):
    await team.start()
    thread = await team.says("ann", "@helper what is the key?")
    request = await team.model.asked()
    request.stream(f"It is {KEY[:14]}")

    assert KEY[:4] not in (await thread.sees("It is")).text
    request.stream(KEY[14:])
    await thread.sees("It is [secret]")
    request.reply(".")
    await thread.sees("Finished")
