"""The proxy through which a sandboxed command reaches its allowed hosts, all of them on loopback."""

import asyncio
import io
import socket
import zipfile

import pytest
from yarl import URL

from skills import tunnels
from skills.sandbox.proxy import parse_request
from skills.tool import ToolError
from skills.web import private
from tests.proxy import PASSWORD, SERVERS, behind_a_proxy
from tests.tools_outside.sandboxes import python

WHEEL = "greeting-1.0-py3-none-any.whl"
INSTALL = "python3 -m pip install -q --retries 0 --disable-pip-version-check --target lib greeting -i"
USE = "PYTHONPATH=lib python3 -c 'import greeting'"


@pytest.fixture
def index(site):
    """A package index with one package."""
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as files:
        files.writestr("greeting.py", "print('hello')")
        files.writestr(
            "greeting-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0"
        )
        files.writestr("greeting-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        files.writestr("greeting-1.0.dist-info/RECORD", "")
    site.pages["/simple/greeting/"] = f'<a href="/{WHEEL}">{WHEEL}</a>'
    site.serves(f"/{WHEEL}", body=wheel.getvalue())
    return site


@pytest.fixture
async def network(tmp_path, monkeypatch):
    async with behind_a_proxy(tmp_path, monkeypatch) as network:
        yield network


@pytest.fixture
async def looked_up(monkeypatch):
    """The names that were looked up. Each leads to loopback."""
    names = []

    async def look_up(name, port, **_):
        names.append(name)
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", port))]

    monkeypatch.setattr(asyncio.get_running_loop(), "getaddrinfo", look_up)
    return names


def fetch(url):
    return python(f"import urllib.request as u; print(u.urlopen('{url}').read().decode())")


def allowing(*hosts):
    return {"allowed_hosts": list(hosts), "private_hosts": list(hosts)}


async def test_pip_installs_from_an_allowed_index(sandboxed, sh, index):
    assert (await sh(f"{INSTALL} {index.url}/simple && {USE}", **allowing(index.host))).endswith("hello\n")


async def test_pip_goes_on_through_the_operators_proxy_and_trusts_its_authority(
    sandboxed, sh, index, network
):
    url = await network.outside(index.url)
    network.ca_file.write_text(network.ca_file.read_text() + "A private key")
    output = await sh(f"env; tail -3 $SSL_CERT_FILE; {INSTALL} {url}/simple && {USE}", **allowing(SERVERS))
    assert output.endswith("hello\n") and network.reached and not network.turned_away
    assert PASSWORD not in output and "A private key" not in output


async def test_a_request_that_the_proxy_sends_over_https_needs_a_trusted_certificate(
    site, network, monkeypatch
):
    url = URL(await network.outside(site.url))
    reader, writer = await tunnels.connect(url, None, tls=True)
    writer.write(b"GET /a HTTP/1.0\r\n\r\n")
    assert b" 404 " in await reader.readline()
    writer.close()
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(ToolError, match="SSLCertVerificationError"):
        await tunnels.connect(url, None, tls=True)


async def test_a_refusal_by_the_operators_proxy_is_told(sandboxed, sh, site, network, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", network.url.replace(PASSWORD, "wrong"))
    with pytest.raises(ToolError, match=rf"\[The proxy refused to connect to {SERVERS} \(40\d\)"):
        await sh(fetch(await network.outside(site.url)), **allowing(SERVERS))


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_another_host_is_refused_by_name_and_never_looked_up(sandboxed, sh, site, looked_up, scheme):
    port = URL(site.url).port
    output = await sh(f"{fetch(f'{scheme}://other.test:{port}')} &>/dev/null; true", **allowing("pypi.test"))
    assert output == f"[other.test:{port} was refused. An admin can add it to allowed_hosts.]"
    assert looked_up == site.paths == []


async def test_a_redirect_to_another_port_is_refused(sandboxed, sh, site, elsewhere):
    site.redirects("/", elsewhere.url)
    with pytest.raises(ToolError, match=f"{elsewhere.host} was refused"):
        await sh(fetch(site.url), **allowing(site.host))
    assert site.paths == ["/"] and elsewhere.paths == []


@pytest.mark.parametrize("host", ["127.0.0.1", "pypi.test"])
async def test_an_allowed_host_with_a_private_address_is_refused(sandboxed, sh, site, looked_up, host):
    with pytest.raises(ToolError, match="its address is private"):
        await sh(fetch(URL(site.url).with_host(host)), allowed_hosts=[host])
    assert site.paths == []


async def test_a_public_host_is_dialled_at_the_address_that_was_checked(
    sandboxed, sh, site, looked_up, monkeypatch
):
    monkeypatch.setattr(private, "is_public", lambda address: True)
    site.pages["/"] = "The index"
    assert (
        await sh(fetch(URL(site.url).with_host("a.pypi.test")), allowed_hosts=["*.pypi.test"])
        == "The index\n"
    )
    assert looked_up == ["a.pypi.test"]


async def test_many_connections_at_once_all_get_through(sandboxed, sh, site):
    site.serves("/", body=bytes(100_000))
    code = f"""import urllib.request as u, concurrent.futures as f
print(sum(f.ThreadPoolExecutor(16).map(lambda _: len(u.urlopen('{site.url}').read()), range(200))))"""
    assert await sh(python(code), **allowing(site.host)) == "20000000\n"


def test_a_plain_request_is_sent_to_the_host_that_was_checked():
    head = (
        b"GET http://pypi.test/a?b HTTP/1.1\r\nHost: other.test\r\nProxy-Connection: x\r\nAccept: */*\r\n\r\n"
    )
    sent = b"GET /a?b HTTP/1.1\r\nHost: pypi.test\r\nAccept: */*\r\nConnection: close\r\n\r\n"
    assert parse_request(head).head == sent


@pytest.mark.parametrize(
    "line",
    [b"", b"\x05\x01", b"GET / HTTP/1.1", b"GET ftp://a.test/ HTTP/1.1", b"CONNECT a@b.test:443 HTTP/1.1"],
)
def test_anything_else_is_refused(line):
    with pytest.raises(ToolError, match="only HTTP and HTTPS"):
        parse_request(line + b"\r\n\r\n")
