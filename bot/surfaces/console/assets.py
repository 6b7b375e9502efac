"""What a page fetches besides itself."""

from pathlib import Path

from aiohttp import web

from bot.core.refusals import Invalid, Missing
from bot.surfaces.console.visit import Visit, download
from skills.reading import diagrams

STATIC = {file.name: file for file in Path(__file__).with_name("static").iterdir()}


async def static(visit: Visit) -> web.StreamResponse:
    if not (file := STATIC.get(visit.part("name"))):
        raise Missing("There is no such file.")
    return web.FileResponse(file, headers={"Cache-Control": "no-cache"})


async def diagram(visit: Visit) -> web.StreamResponse:
    """The page shows it as an image, in which nothing can run or load."""
    async with visit.site.drawing:
        svg = await diagrams.drawn(visit.field("source"))
    if not svg:
        raise Invalid("That diagram cannot be drawn.")
    return download("diagram.svg", svg.decode())
