"""Mermaid as SVG. It is drawn in a process of its own, which can be ended and leaves no memory behind."""

import asyncio
import re
import sys
from contextlib import suppress

LONGEST_SOURCE = 20_000
SECONDS = 5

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


async def drawn(source: str) -> bytes | None:
    """What is valid as it stands is never repaired."""
    if len(source) > LONGEST_SOURCE:
        return None
    return await _svg(source) or await _svg(await asyncio.to_thread(repaired, source))


async def _svg(source: str) -> bytes | None:
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-I", "-m", "mmdr", "-i", "-", "-o", "-", stdin=pipe, stdout=pipe, stderr=pipe, env={}
    )
    try:
        svg, _ = await asyncio.wait_for(process.communicate(source.encode()), SECONDS)
    except TimeoutError:
        return None
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    return svg if process.returncode == 0 else None
