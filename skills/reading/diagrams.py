"""Drawing Mermaid, with the slips that models make put right."""

import asyncio
import re
from base64 import b64decode
from contextlib import suppress

from skills.reading.converting import Unreadable, in_child

LONGEST_SOURCE = 20_000
SECONDS = 10

_ARROW = r"[|}o]{2}(?:--|\.\.)[|{o]{2}"
_SLIPS = {
    "erDiagram": [
        (r"^([ \t]*[\w-]+)\s*-{1,2}>\s*([\w-]+)", r"\1 ||--o{ \2"),
        (rf"^([ \t]*[\w-]+\s*{_ARROW}\s*[\w-]+)[ \t]*:?[ \t]*$", r'\1 : ""'),
        (rf'({_ARROW}\s*[\w-]+\s*:[ \t]*)([^"\s][^"\n]*)$', r'\1"\2"'),
        (r"^([ \t]*)(\w+)[ \t]*:[ \t]*(\w[\w(),\[\]]*)", r"\1\3 \2"),
        (r"\b(PK|FK|UK) +(?=(?:PK|FK|UK)\b)", r"\1, "),
        (r" +(?:NOT NULL|NULL|AUTO_INCREMENT)\b", ""),
        (r" PRIMARY KEY\b", " PK"),
        (r" FOREIGN KEY\b", " FK"),
        (r" UNIQUE\b", " UK"),
        (r"[,;][ \t]*$", ""),
    ],
    "flowchart": [
        (r"(?<![-.=])->", "-->"),
        (r'(\w)\[(?![(\[/\\"])([^\]"\n]+)\]', r'\1["\2"]'),
        (r'(\w)\{(?![{"])([^}"\n]+)\}', r'\1{"\2"}'),
        (r'(?<=[->])\|([^|"\n]+)\|', r'|"\1"|'),
        (r'(?<=[>|])([ \t]*)end\b(?![\["])', r"\1End"),
    ],
}
_SLIPS["graph"] = _SLIPS["flowchart"]


def repaired(source: str) -> str:
    """With the slips that models often make put right."""
    source = source.translate(str.maketrans("“”\xa0", '"" ')).strip().removeprefix("mermaid").lstrip()
    for slip, fix in _SLIPS.get(next(iter(source.split()), ""), ()):
        source = re.sub(slip, fix, source, flags=re.MULTILINE)
    return source


async def drawn(source: str, *, as_png: bool = False) -> bytes | None:
    """The diagram as SVG or PNG, if it can be drawn. What is valid as it stands is never repaired."""
    if len(source) > LONGEST_SOURCE:
        return None
    return await _as_it_is(source, as_png) or await _as_it_is(
        await asyncio.to_thread(repaired, source), as_png
    )


async def _as_it_is(source: str, as_png: bool) -> bytes | None:
    with suppress(Unreadable):
        picture: str = await in_child("diagrams", source.encode(), {"as_png": as_png}, seconds=SECONDS)
        return b64decode(picture) if as_png else picture.encode()
    return None
