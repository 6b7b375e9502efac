"""Mermaid as SVG, or as a PNG in Base64."""

import mmdr

from skills.reading.child import drawings


def convert(content: bytes, as_png: bool) -> str:
    svg = mmdr.render(content.decode()).svg()
    return drawings.png(svg) if as_png else svg
