"""A drawing in SVG as a PNG, which every chat client shows."""

from base64 import b64encode

import novasvg

LONGEST_SIDE = 3000


def png(svg: str) -> str:
    """In Base64, on white, and at twice its size where that is not too large."""
    drawing = novasvg.Document.load_from_data(svg)
    assert drawing, "it was just drawn"
    scale = min(2, LONGEST_SIDE / max(drawing.width, drawing.height))
    width, height = (max(1, round(side * scale)) for side in (drawing.width, drawing.height))
    return b64encode(drawing.render_to_bitmap(width, height, novasvg.Color("#ffffff")).to_png()).decode()
