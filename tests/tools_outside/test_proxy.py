"""Every outgoing client behind tinyproxy, with servers whose certificates come from a private authority."""

import asyncio
import json
import socket
from asyncio.subprocess import PIPE, STDOUT

import pytest
from yarl import URL

import skills.web
from skills import http
from skills.settings import Web
from skills.tool import ToolError
from storage.network.environment import is_exempt, proxy_for
from tests.bots import COMMAND
from tests.proxy import PASSWORD, SERVERS, behind_a_proxy
from tests.stand_ins.model import call
from tests.tools import Bench
from tests.waiting import until

ADDRESS_KEYS = {"slack": "api_url", "matrix": "homeserver", "mattermost": "url"}


@pytest.fixture
async def network(tmp_path, monkeypatch):
    async with behind_a_proxy(tmp_path, monkeypatch) as network:
        yield network


async def chat_outside(chat, network, **how):
    """The agent's table, with its platform moved to the far side of the proxy."""
    key = ADDRESS_KEYS[chat.platform]
    address = await network.outside(chat.account("helper")[key], **how)
    if chat.platform == "slack":  # Slack hands out the addresses of its socket and files.
        chat.slack.methods.url = address.removesuffix("/api/")
    return {"agents": {"helper": {chat.platform: {key: address}}}}


@pytest.mark.parametrize(
    ("platform", "tls"), [("slack", True), ("matrix", True), ("mattermost", True), ("mattermost", False)]
)
async def test_a_platform_with_its_socket_and_files_goes_through_the_proxy(network, real_team, tls):
    team = await real_team.start(tables=await chat_outside(real_team.chat, network, tls=tls))
    team.model.will(call("read_file", path="inbox/plan.txt"), "It says Monday.")
    thread = await team.says("ann", "@helper read this", files={"plan.txt": b"Ship on Monday."})
    await thread.sees("It says Monday.")
    assert "Ship on Monday." in team.model.requests[1].results[0]
    assert network.reached and not network.turned_away


@pytest.mark.parametrize(
    ("exempt", "provider"), [(False, "anthropic"), (False, "openai"), (True, "responses")]
)
async def test_the_model_and_every_tool_obey_the_same_variables(
    network, real_team, site, elsewhere, gitea, monkeypatch, exempt, provider
):
    team, repo = real_team, await gitea.repo()
    if exempt:
        monkeypatch.setenv("NO_PROXY", "example.org, 127.0.0.0/24")
        network.only_from = "127.0.0.1"
    site.pages |= {"/page": "<p>The page</p>", "/status": "The status"}
    elsewhere.serves(
        "/search", text=json.dumps({"results": [{"url": "https://a.test/", "title": "The hit"}]})
    )
    outside, web = network.outside, await network.outside(site.url)
    tables = {
        "models": {"default": {"base_url": await outside(team.model.config(provider)["base_url"])}},
        "mcp": {"ops": {"url": await outside(team.ops.config["url"]), "headers": {"Host": site.host}}},
        "forges": {"work": gitea.config() | {"url": await outside(gitea.url)}},
        "web": {"searxng_url": await outside(elsewhere.url), "private_hosts": [SERVERS]},
        "tools": {"status": {"description": "Status", "effect": "read", "url": f"{web}/status"}},
    }
    await team.start(tables=tables, provider=provider, forges=["work"], tools=["*", "status"])
    team.model.will(
        call("ops__lookup", service="api"),
        call("web_search", query="acme"),
        call("web_fetch", url=f"{web}/page"),
        call("status"),
        call("create_issue", repo=repo.name, title="Login fails", body="Since Monday."),
        "All done.",
    )
    await (await team.says("ann", f"@helper look into {web}/page")).sees("All done.")

    results = [request.results[-1] for request in team.model.requests[1:5]]
    expected = ["version 41", "The hit", "The page", "The status"]
    assert all(text in result for text, result in zip(expected, results, strict=True)), results
    assert [issue["title"] for issue in await repo.get("issues")] == ["Login fails"]
    assert len(network.reached) == 5 and not network.turned_away


async def command(*words):
    process = await asyncio.create_subprocess_exec(COMMAND, *words, stdout=PIPE, stderr=STDOUT)
    return (await process.communicate())[0].decode(), process.returncode


async def test_the_doctor_and_a_remote_command_go_through_the_proxy(network, real_team, monkeypatch):
    team = real_team
    public = await network.outside(f"http://{team.chat.extra_config['server']['listen']}")
    await team.start(tables=await chat_outside(team.chat, network) | {"server": {"public_url": public}})
    team.model.will("OK.")
    said, code = await command("doctor", "--config", team.bot.path)
    assert code == 0 and f"{public} leads to it" in said, said

    monkeypatch.setenv("THREADWORK_TOKEN", "not-a-token")
    network.reached.clear()
    await command("agent", "list", "--url", public)
    assert team.bot.url in network.reached and not network.turned_away


async def test_a_refusing_proxy_is_a_certain_failure_and_its_password_stays_hidden(
    network, real_team, site, monkeypatch
):
    monkeypatch.setenv("HTTPS_PROXY", network.url.replace(PASSWORD, "wrong-password"))
    with pytest.raises(ToolError, match="The proxy refused"):
        await http.request("POST", URL(await network.outside(site.url)), headers={}, seconds=5, most_bytes=9)

    real_team.configure(tables=await chat_outside(real_team.chat, network))
    await real_team.bot.launch()

    async def told():
        return "401" in (await real_team.bot.health())[1]

    await until(told, "/healthz to name the refusal")
    assert "wrong-password" not in real_team.bot.log + (await real_team.bot.health())[1]


@pytest.mark.parametrize(
    ("name", "value"), [("HTTPS_PROXY", "socks5://bot:secret@127.0.0.1:1"), ("SSL_CERT_FILE", "/no/such.pem")]
)
async def test_a_variable_that_cannot_work_stops_the_start_and_is_named(real_team, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    real_team.configure()
    await real_team.bot.launch()
    assert await real_team.bot.process.wait() == 2
    for said in (real_team.bot.log, (await command("doctor", "--config", real_team.bot.path))[0]):
        assert name in said and "secret" not in said and "Traceback" not in said


async def test_an_authority_that_was_not_named_is_not_trusted(network, site, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(ToolError, match="certificate verify failed"):
        await http.request("GET", URL(await network.outside(site.url)), headers={}, seconds=5, most_bytes=9)


async def test_behind_a_proxy_a_private_address_is_refused_directly_and_after_a_redirect(
    network, folder, site, elsewhere
):
    allowed, private = await network.outside(site.url), await network.outside(elsewhere.url)
    site.redirects("/", private)
    task = Bench(folder, skills.web.tools(Web(private_hosts=[URL(allowed).authority])))
    task.said(f"read {allowed} and {private}")
    for url in (private, allowed):
        with pytest.raises(ToolError, match="private address"):
            await task.call("web_fetch", url=url)
    assert network.reached == {site.url}


@pytest.mark.parametrize(("addresses", "why"), [([SERVERS], "private address"), ([], "cannot be checked")])
async def test_behind_a_proxy_a_name_is_looked_up_and_checked_once_approved(
    network, folder, monkeypatch, addresses, why
):
    asked = []

    async def look_up(loop, host, port, **options):
        asked.append((host, port))
        if not addresses:
            raise socket.gaierror
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", (address, port)) for address in addresses]

    monkeypatch.setattr(type(asyncio.get_running_loop()), "getaddrinfo", look_up)
    task, arguments = Bench(folder, skills.web.tools(Web())), {"url": "http://wiki.test/"}
    await task.tools["web_fetch"].preview(task.plan("web_fetch", **arguments), arguments)
    assert not asked
    with pytest.raises(ToolError, match=why):
        await task.call("web_fetch", **arguments)
    assert asked == [("wiki.test", 443)]


async def test_nobody_is_asked_to_approve_a_private_address(real_team, site):
    team = await real_team.start()
    team.model.will(call("web_fetch", url=site.url), "That is on our own network.")
    thread = await team.says("ann", "@helper check the wiki")
    await thread.sees("That is on our own network.")
    assert "private address" in team.model.requests[1].results[0]
    assert not site.paths and not team.audit()


@pytest.mark.parametrize(
    ("entry", "covered", "other"),
    [
        ("example.org", "https://example.org", "https://myexample.org"),
        ("a.test, .Example.org", "https://chat.example.org", "https://example.org.test"),
        ("*.example.org", "wss://a.b.example.org.", "https://org"),
        ("example.org:8443", "https://chat.example.org:8443", "https://example.org"),
        ("example.org:443", "https://example.org", "http://example.org"),
        ("10.0.0.0/8", "http://10.1.2.3:8080", "http://110.1.2.3"),
        ("10.1.2.3", "http://10.1.2.3", "http://10.1.2.30"),
        ("[fd00::1]:80 fd01::/16", "http://[fd00::1]", "http://[fd00::1]:81"),
    ],
)
def test_what_an_entry_of_no_proxy_covers(entry, covered, other):
    assert is_exempt(URL(covered), entry) and not is_exempt(URL(other), entry)
    assert is_exempt(URL(other), "*")


def test_each_scheme_has_its_own_variable_and_this_host_needs_none(monkeypatch):
    monkeypatch.setenv("https_proxy", "proxy.test:3128")
    assert proxy_for(URL("wss://chat.test")) == URL("http://proxy.test:3128")
    for address in ("http://chat.test", "https://localhost:11434", "https://127.0.0.1", "https://[::1]:1"):
        assert proxy_for(URL(address)) is None
