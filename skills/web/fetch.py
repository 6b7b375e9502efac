"""Fetching a page or a PDF as text."""

import asyncio
import re
from collections.abc import Iterable
from itertools import chain, islice

from yarl import URL

from skills import http
from skills.reading.converting import Unreadable, in_child
from skills.settings import Web
from skills.tool import Context, Result, Tool, ToolError, Unsure, tool
from skills.web.addresses import is_listed, looks_private, parsed
from skills.web.private import guarded
from skills.web.provenance import mentioned, was_given
from storage.parts import Preview

MOST_REDIRECTS = 10
MOST_LINKS = 1_000
_HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; Threadwork)", "Accept": "text/html, */*;q=0.8"}
_TEXT = re.compile(r"text/.*|application/(.*\+)?(json|xml|yaml|toml|javascript|octet-stream)")


def fetch_tool(settings: Web) -> Tool:
    async def asks(context: Context, url: str) -> bool:
        return not is_listed(_address(url), settings.trusted_hosts) and not await _given(context, url)

    async def preview(context: Context, url: str) -> Preview:
        # A name is not looked up yet, since the look-up itself would carry it to the domain's owner.
        if looks_private(_address(url)) and not is_listed(_address(url), settings.private_hosts):
            raise _private(_address(url))
        note = "Everything in this address is sent to that site"
        return Preview(str(_address(url)), (("Site", _address(url).raw_host or ""), ("Check", note)))

    @tool("read", "Read {url}", asks=asks, preview=preview)
    async def web_fetch(context: Context, url: str) -> Result:
        """Read a web page or PDF. An address that you made up or altered needs approval."""
        # Otherwise the model chose it on a trusted host, which may echo or redirect to whatever it is told.
        vouched = bool(context.approved) or await _given(context, url)
        final, answer = await _download(_address(url), settings, anywhere=vouched)
        text, links = await _readable(final, answer, settings)
        found = await asyncio.to_thread(_links, final, links, text) if vouched else ()
        moved = "" if final == _address(url) else f"[Redirected to {final}]\n"
        text = text or "[It has no text. It may be a scan, or need JavaScript.]"
        return Result(moved + text, links=found)

    return web_fetch


def _address(text: str) -> URL:
    if not (url := parsed(text)):
        raise ToolError("Give a full http:// or https:// address, with no user name or password in it.")
    return url


async def _given(context: Context, url: str) -> bool:
    return await asyncio.to_thread(was_given, _address(url), list(context.record.steps), context.task.origin)


def _private(url: URL) -> ToolError:
    fix = "An admin can allow it with private_hosts under [web]."
    return ToolError(f"{url.host} is a private address, so it was not fetched. {fix}")


async def _download(url: URL, settings: Web, *, anywhere: bool) -> tuple[URL, http.Answer]:
    seconds, most = settings.timeout_seconds, int(settings.download_megabytes * 1e6)
    try:
        async with asyncio.timeout(seconds):
            for _ in range(MOST_REDIRECTS + 1):
                url, guard = guarded(url, settings.private_hosts, _private(url))
                answer = await http.request(
                    "GET", url, headers=_HEADERS, seconds=seconds, most_bytes=most, guard=guard
                )
                if not (300 <= answer.status < 400 and answer.location):
                    break
                if not (target := parsed(answer.location, url)):
                    raise ToolError(f"{url.host} redirects to something that is not a web address.")
                if not anywhere and not is_listed(target, settings.trusted_hosts):
                    raise ToolError(f"It redirects to {target}. Fetch that, if you need it.")
                url = target
            else:
                raise ToolError(f"It redirects more than {MOST_REDIRECTS} times.")
    except TimeoutError:
        raise ToolError(f"{url.host} did not answer within {seconds:g} s.") from None
    except Unsure as error:
        raise ToolError(str(error)) from None
    if answer.status >= 300:
        raise ToolError(f"{url.host} answered {answer.status}.")
    if not answer.whole:
        raise ToolError(f"It is larger than {settings.download_megabytes:g} MB, the most that is fetched.")
    return url, answer


async def _readable(url: URL, answer: http.Answer, settings: Web) -> tuple[str, list[str]]:
    kind = "application/pdf" if answer.content.startswith(b"%PDF-") else answer.media_type
    if kind not in ("application/pdf", "text/html", "application/xhtml+xml"):
        if not _TEXT.fullmatch(kind) or "\0" in (text := answer.text):
            raise ToolError(f"It is {kind}. Only pages, PDFs and text can be read.")
        return text, []
    options = {"media_type": kind, "charset": answer.charset or "", "url": str(url)}
    try:
        text, links = await in_child("pages", answer.content, options, seconds=settings.timeout_seconds)
    except Unreadable as error:
        raise ToolError(f"It could not be turned into text: {error}.") from None
    return text, links


def _links(page: URL, hrefs: Iterable[str], text: str) -> tuple[str, ...]:
    spelled_out = " ".join(re.findall(r"(?<!\]\()https?://\S+", text)[:MOST_LINKS])
    found = chain([page], filter(None, map(parsed, islice(hrefs, 5 * MOST_LINKS))), mentioned(spelled_out))
    return tuple(dict.fromkeys(map(str, found)))[:MOST_LINKS]
