"""The recipes of docs/webhooks.md, through the installed program.

Alertmanager, Gitea and the Standard Webhooks library are real. The other requests are written here.
"""

import asyncio
import hmac
import json
import re
import subprocess
import time
import tomllib
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlencode

import aiohttp
import pytest
import yaml
from standardwebhooks import Webhook

from tests.ops import free_port, listening
from tests.programs import program
from tests.stand_ins.model import says
from tests.triggers.automation import ANNS, SECRET, dm_thread, start, tasks
from tests.waiting import until

PAGE = (Path(__file__).parents[2] / "docs" / "webhooks.md").read_text()
WHSEC = "whsec_" + b64encode(b"twenty-four bytes of key").decode()


def example(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def recipe(sender):
    """The keys for its watch."""
    row = next(
        line
        for line in PAGE.partition("Keys for the watch")[2].splitlines()
        if line.startswith(f"| {sender} |")
    )
    return tomllib.loads("\n".join(re.findall("`(.*?)`", row.split("|")[3])))


def mac(content, secret):
    return hmac.new(secret.encode(), content, "sha256").hexdigest()


def grafana_with_time(body, secret, age=0):
    at = str(int(time.time()) - age)
    return {"X-Grafana-Alerting-Signature": mac(f"{at}:".encode() + body, secret), "X-Timestamp": at}


def standard(body, secret, id="msg_1", age=0, prefix="webhook"):
    at = datetime.now(UTC) - timedelta(seconds=age)
    signatures = f"v1,AAAA {Webhook(secret).sign(id, at, body)}"
    parts = {"id": id, "timestamp": str(int(at.timestamp())), "signature": signatures}
    return {f"{prefix}-{name}": value for name, value in parts.items()}


GRAFANA = {"status": "firing", "title": "Disk full", "alerts": [{"labels": {"alertname": "DiskFull"}}]}
DATADOG = {"id": "7", "event_type": "query_alert_monitor", "title": "Disk full", "date": "1900000000000"}
SENDERS = [
    ("Grafana", GRAFANA, lambda body, secret: {"Authorization": f"Bearer {secret}"}),
    ("Grafana", GRAFANA, lambda body, secret: {"X-Grafana-Alerting-Signature": mac(body, secret)}),
    ("Grafana", GRAFANA, grafana_with_time),
    ("Datadog", DATADOG, lambda body, secret: {"X-Token": secret}),
    (
        "PagerDuty",
        {"event": {"id": "01B", "event_type": "incident.triggered", "data": {"title": "Disk full"}}},
        lambda body, secret: {"X-PagerDuty-Signature": f"v1={mac(body, 'retired')},v1={mac(body, secret)}"},
    ),
    (
        "Sentry",
        {"action": "created", "data": {"issue": {"id": "7", "title": "Disk full"}}},
        lambda body, secret: {"Sentry-Hook-Signature": mac(body, secret), "Sentry-Hook-Resource": "issue"},
    ),
    (
        "GitHub",
        {"action": "published", "release": {"name": "Disk full"}},
        lambda body, secret: {
            "X-Hub-Signature": "sha1=" + hmac.new(secret.encode(), body, "sha1").hexdigest(),
            "X-Hub-Signature-256": f"sha256={mac(body, secret)}",
            "X-GitHub-Delivery": "72d3162e",
        },
    ),
    (
        "GitLab",
        {"object_kind": "issue", "object_attributes": {"action": "open", "title": "Disk full"}},
        lambda body, secret: {"X-Gitlab-Token": secret, "Idempotency-Key": "f5e5f430"},
    ),
    (
        "Bitbucket",
        {"pullrequest": {"id": 7, "title": "Disk full"}},
        lambda body, secret: {
            "X-Hub-Signature": f"sha256={mac(body, secret)}",
            "X-Event-Key": "pullrequest:created",
        },
    ),
    (
        "Jira",
        {"webhookEvent": "jira:issue_created", "issue": {"fields": {"summary": "Disk full"}}},
        lambda body, secret: {
            "X-Hub-Signature": f"sha256={mac(body, secret)}",
            "X-Atlassian-Webhook-Identifier": "7",
        },
    ),
    (
        "Linear",
        {"action": "create", "type": "Issue", "data": {"title": "Disk full"}},
        lambda body, secret: {"Linear-Signature": mac(body, secret), "Linear-Delivery": "234d1a4e"},
    ),
    ("Standard Webhooks", {"type": "Disk full", "data": {}}, standard),
    ("Standard Webhooks", {"type": "Disk full"}, lambda body, secret: standard(body, secret, prefix="svix")),
]


async def watching(team, secret=SECRET, **watches):
    base = ANNS | {"on": "webhook", "secret": secret, "prompt": "Look into it"}
    await start(team, watches={name: base | keys for name, keys in watches.items()})
    team.model.answer = lambda request: says("Seen.")


async def send(team, watch, body, headers, method="POST"):
    url = f"{team.bot.url}/hooks/{watch}"
    async with aiohttp.request(method, url, data=body, headers=headers) as response:
        return response.status


async def test_each_recipe_starts_one_task_with_the_right_secret_and_none_with_another(real_team):
    team, wrong = real_team, "whsec_" + b64encode(b"another key").decode()
    await watching(team, WHSEC, **{f"w{n}": recipe(sender) for n, (sender, *_) in enumerate(SENDERS)})
    for n, (sender, payload, headers) in enumerate(SENDERS):
        body = json.dumps(payload).encode()
        statuses = [await send(team, f"w{n}", body, headers(body, key)) for key in (wrong, WHSEC, WHSEC)]
        assert statuses == [401] + [200 if sender == "Linear" else 202] * 2, sender
        await team.idle()
        assert len(tasks(team)) == n + 1, sender
    assert all("Disk full" in title for (title,) in team.query("SELECT title FROM tasks"))
    assert any("pullrequest:created" in request.heard for request in team.model.requests)
    assert not any(WHSEC in str(request.body) for request in team.model.requests)


async def test_a_signed_time_must_be_recent_and_a_signed_id_counts_once(real_team):
    team, body = real_team, b'{"type": "disk.full"}'
    await watching(team, WHSEC, alerts={})
    refused = [
        standard(body, WHSEC, age=600),
        standard(body, WHSEC) | {"webhook-id": "msg_2"},
        standard(b"{}", WHSEC),
        {"webhook-signature": "v1,"},
        grafana_with_time(body, WHSEC, age=600),
        grafana_with_time(body, WHSEC, age=600) | {"X-Timestamp": str(int(time.time()))},
        *({"Authorization": value} for value in ("", "Bearer", "Basic ???", "Basic Og==", "Bearer é")),
    ]
    assert {await send(team, "alerts", body, headers) for headers in refused} == {401}
    for id, age in [("msg_1", 60), ("msg_1", 0), ("msg_2", 0)]:
        assert await send(team, "alerts", body, standard(body, WHSEC, id, age)) == 202
    await team.idle()
    assert len(tasks(team)) == 2


async def test_a_secret_that_is_not_base64_is_not_cut_down_to_a_short_key(team):
    await watching(team, "!#%&*()-_-ab", alerts={})
    assert await send(team, "alerts", b"{}", standard(b"{}", "ab")) == 401
    assert await send(team, "alerts", b"{}", standard(b"{}", b"!#%&*()-_-ab")) == 202


async def test_a_form_a_put_a_base64_signature_and_the_shell_recipe_are_taken(real_team):
    team = real_team
    await watching(team, alerts={"prompt": "Look into {name}", "signature_header": "X-Proof"})
    form = urlencode({"payload": '{"name": "a & b"}'}).encode()
    assert await send(team, "alerts", form, {"X-Hub-Signature-256": f"sha256={mac(form, SECRET)}"}) == 202
    proof = b64encode(bytes.fromhex(mac(body := b'{"name": "put"}', SECRET))).decode()
    assert await send(team, "alerts", body, {"X-Proof": proof}, "PUT") == 202
    script = example("sh").replace("https://bot.example.org", team.bot.url)
    await asyncio.to_thread(subprocess.run, f"ALERTS_SECRET={SECRET}\n{script}", shell=True, check=True)
    await team.idle()
    titles = [title for (title,) in team.query("SELECT title FROM tasks ORDER BY created_at")]
    assert titles == [f"Look into {name}" for name in ("a & b", "put", "DiskFull")]


@pytest.mark.parametrize("how", ["bearer", "basic"])
async def test_alertmanager_reports_an_alert_that_fires_and_resolves(real_team, tmp_path, how):
    team, port = real_team, free_port()
    await watching(team, alerts=tomllib.loads(example("toml"))["watches"]["alerts"] | {"secret": SECRET})
    (secret := tmp_path / "secret").write_text(SECRET)
    text = example("yaml").replace("https://bot.example.org", team.bot.url)
    config = yaml.safe_load(text.replace("/etc/alertmanager/threadwork-secret", str(secret)))
    config["route"] |= {"group_wait": "0s", "group_interval": "1s"}
    if how == "basic":
        login = {"basic_auth": {"username": "anyone", "password": SECRET}}
        config["receivers"][0]["webhook_configs"][0]["http_config"] = login
    (tmp_path / "alertmanager.yml").write_text(yaml.safe_dump(config))
    options = ["--config.file=alertmanager.yml", "--storage.path=alerts", "--cluster.listen-address="]
    command = [program("prometheus-alertmanager"), *options, f"--web.listen-address=127.0.0.1:{port}"]

    async def report(**times):
        alerts = [{"labels": {"alertname": "DiskFull"}} | times]
        async with aiohttp.request("POST", f"http://127.0.0.1:{port}/api/v2/alerts", json=alerts) as response:
            assert response.status == 200

    with listening(command, port, cwd=tmp_path):
        await report()
        await (thread := await dm_thread(team, "ann", "DiskFull is firing")).sees("Seen.")
        team.model.will("It is over.")
        await report(endsAt=datetime.now(UTC).isoformat())
        await thread.sees("It is over.")
    assert "The incident was resolved" in team.model.requests[1].news
    assert len(tasks(team)) == 1 and "fingerprint" in team.model.requests[0].heard


async def test_gitea_sends_to_a_watch_of_its_own(real_team, gitea):
    team, repo = real_team, await gitea.repo()
    await watching(team, issues=recipe("Gitea, Forgejo"))
    await repo.hook(f"{team.bot.url}/hooks/issues", SECRET, "issues")
    await repo.api("POST", "issues", title="Disk full")
    await (await dm_thread(team, "ann", "Disk full")).sees("Seen.")
    await until(lambda: tasks(team) == [("watch", "finished")])
