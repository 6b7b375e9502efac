import pytest
import tomli_w

from bot.core.config.errors import ConfigError
from bot.core.config.load import load
from tests.triggers.automation import ANNS

FORGE = {"kind": "gitea", "url": "http://127.0.0.1:1", "token": "t", "repos": ["ann/*"]}
BASE = {
    "people": {"ann": {}},
    "models": {"default": {"model": "m", "api_key": "k"}},
    "forges": {"git": FORGE | {"webhook_secret": "s"}, "deaf": FORGE},
    "agents": {"helper": {"forges": ["git", "deaf"]}},
}
DAILY = {"prompt": "Triage", "cron": "0 9 * * *"}


@pytest.mark.parametrize(
    ("section", "table", "key", "words"),
    [
        ("schedules", DAILY | {"cron": "0 25 * * *"}, "cron", '"0 25 * * *" is not a cron line (bad hour)'),
        ("schedules", DAILY | {"cron": "* * * * * *"}, "cron", "five fields"),
        ("schedules", DAILY | {"time_zone": "berlin"}, "time_zone", "did you mean Europe/Berlin?"),
        ("schedules", DAILY | {"at": "2030-01-01 09:00"}, "", "either cron"),
        ("schedules", {"prompt": "Triage", "at": "9999-12-31 23:59"}, "at", "9999 is not a year"),
        ("schedules", {"cron": "0 9 * * *"}, "", "add a prompt"),
        ("schedules", {"preset": "digest"}, "preset", "weekly-digest"),
        ("schedules", DAILY | {"agent": "helpr"}, "agent", "did you mean helper?"),
        ("schedules", DAILY | {"owner": ""}, "owner", "[people]"),
        ("schedules", DAILY | {"reads": ["#ops"]}, "reads", "platforms"),
        ("watches", {"on": "webhook", "prompt": "Look"}, "secret", "signs with"),
        ("watches", {"on": "push"}, "forge", "choose from deaf, git"),
        ("watches", {"on": "push", "forge": "deaf"}, "forge", "webhook_secret"),
        ("watches", {"on": "push", "forge": "git", "repos": ["bob/app"]}, "repos", "not among"),
        ("watches", {"on": "ci", "forge": "git", "branches": ["main"]}, "branches", "which branch"),
        ("watches", {"on": "mention", "branches": ["main"]}, "", "no effect"),
        ("rules", {"prompt": "Answer"}, "room", ""),
    ],
)
def test_a_bad_table_is_refused_by_name(tmp_path, section, table, key, words):
    (path := tmp_path / "config.toml").write_text(tomli_w.dumps(BASE | {section: {"it": ANNS | table}}))
    with pytest.raises(ConfigError) as refused:
        load(path)
    [(at, fix)] = refused.value.problems
    assert at == f"{section}.it.{key}".rstrip(".")
    assert words in fix
