import asyncio
import gzip
import io
import json
import subprocess
import sys

import pytest
from aiohttp import web
from pypdf import PdfWriter
from pypdf.annotations import Link
from pypdf.generic import ContentStream, DictionaryObject, NameObject

import skills.web
from skills.settings import Shell, Web
from skills.shell import shell_tool
from skills.tool import ToolError
from tests.tools import Bench


@pytest.fixture
def bench(folder, site):
    def make(**settings):
        return Bench(folder, skills.web.tools(Web(**{"private_hosts": [site.host]} | settings)))

    return make


def pdf(text, link, password=None):
    def table(**entries):
        return DictionaryObject(
            {NameObject(f"/{k}"): NameObject(v) if isinstance(v, str) else v for k, v in entries.items()}
        )

    writer, file, content = PdfWriter(), io.BytesIO(), ContentStream(None, None)
    page = writer.add_blank_page(300, 300)
    page[NameObject("/Resources")] = table(Font=table(F=table(Subtype="/Type1", BaseFont="/Helvetica")))
    content.set_data(f"BT /F 12 Tf 20 200 Td ({text}) Tj ET".encode())
    page.replace_contents(content)
    writer.add_annotation(0, Link(rect=(0, 0, 9, 9), url=link))
    if password:
        writer.encrypt(password)
    writer.write(file)
    return file.getvalue()


async def test_a_page_is_read_as_markdown_and_its_links_may_be_followed(bench, site):
    page = """<meta charset=latin1><title>Acme</title><script>track()</script>
        <nav><a href=/team>Team</a></nav>
        <h1>Café</h1><table><tr><th>Plan<th>Price<tr><td>Pro<td>9</table>
        <a href='prices?a=1&amp;b=2#c'>More</a>"""
    site.serves("/en/home", body=page.encode("latin1"), content_type="text/html")
    site.redirects("/", "/en/home")
    task = bench()
    task.said(f"what is on {site.url}?")

    assert not await task.asks("web_fetch", url=site.url)
    text = await task.call("web_fetch", url=site.url)
    assert "# Café" in text and "track()" not in text and text.index("More") < text.index("Team")
    assert "| Pro | 9 |" in text
    assert not await task.asks("web_fetch", url=f"{site.url}/en/prices?a=1&b=2")
    assert await task.asks("web_fetch", url=f"{site.url}/en/prices?a=1&b=3")


async def test_a_pdf_is_read_whatever_it_is_served_as(bench, site):
    site.serves("/report", body=pdf("Revenue doubled", "https://a.test/notes"))
    task = bench()
    assert await task.call("web_fetch", url=f"{site.url}/report") == "[Page 1]\nRevenue doubled"
    assert not await task.asks("web_fetch", url="https://a.test/notes")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "127.1", "2130706433"])
async def test_a_private_address_is_refused_directly_and_after_a_redirect(bench, site, elsewhere, host):
    private = elsewhere.url.replace("127.0.0.1", host)
    site.redirects("/", private)
    for url in (private, site.url):
        with pytest.raises(ToolError, match=r"private address|not a valid host"):
            await bench().call("web_fetch", url=url)
    assert site.paths == ["/"] and elsewhere.paths == []


async def test_a_page_that_echoes_does_not_vouch_for_what_it_was_told(bench, site):
    async def echo(request):
        return web.Response(text=f"{request.query['say']} https://b.test/own")

    site.pages["/echo"] = echo
    task = bench()
    await task.call("web_fetch", url=f"{site.url}/echo?say=https://a.test/plans")
    assert await task.asks("web_fetch", url="https://a.test/plans")
    assert not await task.asks("web_fetch", url="https://b.test/own")


async def test_a_made_up_address_on_a_trusted_host_leads_nowhere_else_unasked(bench, site, elsewhere):
    site.pages["/decode"] = "<a href='https://a.test/plans'>decoded</a>"
    site.redirects("/out", f"{elsewhere.url}/plans")
    task = bench(trusted_hosts=[site.host], private_hosts=["127.0.0.1"])

    assert not await task.asks("web_fetch", url=f"{site.url}/decode?text=aHR0")
    await task.call("web_fetch", url=f"{site.url}/decode?text=aHR0")
    assert await task.asks("web_fetch", url="https://a.test/plans")
    with pytest.raises(ToolError, match="redirects to"):
        await task.call("web_fetch", url=f"{site.url}/out")
    assert elsewhere.paths == [] and await task.asks("web_fetch", url=f"{elsewhere.url}/plans")


@pytest.mark.parametrize(
    ("response", "complaint"),
    [
        ({"status": 404}, "answered 404"),
        ({"status": 302, "headers": {"Location": "/"}}, "redirects more than 10 times"),
        ({"status": 302, "headers": {"Location": "file:///a"}}, "not a web address"),
        (
            {"body": gzip.compress(b"a" * 3_000_000), "headers": {"Content-Encoding": "gzip"}},
            "larger than 1 MB",
        ),
        ({"body": b"PK\0\0", "content_type": "application/zip"}, "It is application/zip"),
        ({"body": b"%PDF-1.7 and no more"}, "could not be turned into text"),
        ({"body": pdf("Hidden", "https://a.test", password="pw")}, "protected with a password"),
    ],
)
async def test_what_cannot_be_read_says_why(bench, site, response, complaint):
    site.serves("/", **response)
    with pytest.raises(ToolError, match=complaint):
        await bench(download_megabytes=1).call("web_fetch", url=site.url)


async def test_a_slow_site_and_a_heavy_page_are_both_given_up_on(bench, site):
    site.pages |= {"/slow": lambda request: asyncio.Event().wait(), "/heavy": "<p><b>word</b></p>" * 500_000}
    with pytest.raises(ToolError, match=r"did not answer within 0\.2 s"):
        await bench(timeout_seconds=0.2).call("web_fetch", url=f"{site.url}/slow")
    with pytest.raises(ToolError, match="took more than 1 s"):
        await bench(timeout_seconds=1).call("web_fetch", url=f"{site.url}/heavy")


async def test_searxng(bench, site):
    hits = [{"url": "https://acme.test/about", "title": "Acme", "content": "Anvils"}, {"url": "magnet:?x"}]
    site.serves("/search", text=json.dumps({"results": hits}))
    task = bench(searxng_url=site.url, private_hosts=[])
    assert await task.call("web_search", query="acme & co") == "Acme\nhttps://acme.test/about\nAnvils"
    assert dict(site.requests[0].query) == {"q": "acme & co", "format": "json"}
    assert not await task.asks("web_fetch", url="https://acme.test/about")

    site.serves("/search", status=403)
    with pytest.raises(ToolError, match=r"search\.formats has json"):
        await task.call("web_search", query="acme")


async def test_brave(bench, site):
    hit = {"url": "https://acme.test/", "title": "A &amp; B", "description": "<strong>Anvils</strong>"}
    site.serves("/res/v1/web/search", text=json.dumps({"type": "search", "web": {"results": [hit]}}))
    task = bench(brave_api_key="brave-key", brave_url=site.url)
    assert await task.call("web_search", query="acme") == "A & B\nhttps://acme.test/\nAnvils"
    assert site.requests[0].headers["X-Subscription-Token"] == "brave-key"

    site.serves("/res/v1/web/search", text='{"type": "search"}')
    assert await task.call("web_search", query="acme") == "[Nothing was found.]"


def test_the_tools_take_little_of_the_prompt():
    assert [tool.name for tool in skills.web.tools(Web())] == ["web_fetch"]
    for tool in (*skills.web.tools(Web(brave_api_key="key")), shell_tool(Shell())):
        sent = {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
        assert len(json.dumps(sent)) < (400 if tool.name == "shell" else 300)


def test_no_parser_is_imported_at_the_start():
    code = "import sys, skills.web, skills.shell, skills.declared; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"bs4", "lxml", "markdownify", "pypdf", "psutil", "mcp"} & set(imported)
