"""Turns a download into text and links: `reading.py MEDIA_TYPE CHARSET URL < content > json`.

It is a program of its own, so that a huge or malformed document can neither stall nor swell the bot.
"""

import io
import json
import re
import sys
from contextlib import suppress
from urllib.parse import urljoin

MOST_CHARACTERS = 2_000_000
_UNSEEN = "script, style, template, svg, iframe, select, button, [hidden]"
_FURNITURE = "nav, footer, body > header, [role=navigation]"


def page(content: bytes, charset: str, url: str) -> tuple[str, list[str]]:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    soup = BeautifulSoup(content, "lxml", from_encoding=charset or None)
    title = soup.title.extract().get_text(strip=True) if soup.title else ""
    for tag in soup.select(_UNSEEN):
        tag.extract()
    for image in soup.select("img"):
        image.replace_with(str(image.get("alt", "")))
    if base := soup.select_one("base[href]"):
        with suppress(ValueError):
            url = urljoin(url, str(base["href"]))
    for link in soup.select("a[href]"):
        href, link.attrs = str(link["href"]).strip(), {}
        with suppress(ValueError):
            if not href.startswith("#") and (target := urljoin(url, href)).startswith("http"):
                link["href"] = target.replace(" ", "%20")
    # Menus go last: they are noise before an article, but they are how a site is explored.
    furniture = [tag.extract() for tag in soup.select(_FURNITURE)]
    for tag in furniture:
        soup.append(tag)
    converter = MarkdownConverter(heading_style="ATX", escape_underscores=False, escape_asterisks=False)
    text = re.sub(r"\n\s*\n", "\n\n", converter.convert_soup(soup)).strip()
    return f"{title}\n\n{text}".strip(), [str(link["href"]) for link in soup.select("a[href]")]


def pdf(content: bytes) -> tuple[str, list[str]]:
    from pypdf import PdfReader

    pages, links, size = [], [], 0
    for number, sheet in enumerate(PdfReader(io.BytesIO(content)).pages, 1):
        if text := sheet.extract_text().strip():
            pages.append(f"[Page {number}]\n{text}")
        actions = (note.get_object().get("/A") for note in sheet.annotations or ())
        links += [str(uri) for action in actions if action and (uri := action.get_object().get("/URI"))]
        if (size := size + len(text)) > MOST_CHARACTERS:
            break
    return "\n\n".join(pages), links


def main(media_type: str, charset: str, url: str) -> None:
    content = sys.stdin.buffer.read()
    try:
        text, links = pdf(content) if media_type == "application/pdf" else page(content, charset, url)
    except Exception as error:
        sys.stdout.write(f"{type(error).__name__}: {error}"[:200])
        sys.exit(1)
    if len(text) > MOST_CHARACTERS:
        text = f"{text[:MOST_CHARACTERS]}\n[The rest was too long to keep.]"
    json.dump([text, links], sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
