"""Web pages and PDFs as text and links."""

import io
import re
from contextlib import suppress
from urllib.parse import urljoin

from skills.reading.child import PROTECTED, Refused, shortened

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
    return shortened(f"{title}\n\n{text}".strip(), MOST_CHARACTERS), [
        str(link["href"]) for link in soup.select("a[href]")
    ]


def pdf(content: bytes) -> tuple[str, list[str]]:
    from pypdf import PdfReader

    reader = PdfReader(io.BytesIO(content))
    if reader.is_encrypted and not reader.decrypt(""):
        raise Refused(PROTECTED)
    pages, links, size = [], [], 0
    for number, sheet in enumerate(reader.pages, 1):
        if text := sheet.extract_text().strip():
            pages.append(f"[Page {number}]\n{text}")
        actions = (note.get_object().get("/A") for note in sheet.annotations or ())
        links += [str(uri) for action in actions if action and (uri := action.get_object().get("/URI"))]
        if (size := size + len(text)) > MOST_CHARACTERS:
            break
    return shortened("\n\n".join(pages), MOST_CHARACTERS), links


def convert(content: bytes, media_type: str, charset: str, url: str) -> tuple[str, list[str]]:
    return pdf(content) if media_type == "application/pdf" else page(content, charset, url)
