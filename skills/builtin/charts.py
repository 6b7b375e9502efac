"""Drawing a chart for the thread."""

import json
from asyncio import to_thread
from base64 import b64decode
from typing import Annotated, Literal

from pydantic import Field, FiniteFloat

from skills.builtin.chat import attach_file, left_no_trace
from skills.folder import take_in
from skills.reading.converting import Unreadable, in_child
from skills.tool import Context, ToolError, tool


@tool("write", "Draw “{title}”", check=left_no_trace, listed=False)
async def draw_chart(
    context: Context,
    title: Annotated[str, Field(max_length=200)],
    labels: Annotated[list[str], Field(min_length=1, max_length=1000)],
    series: Annotated[dict[str, list[FiniteFloat | None]], Field(min_length=1, max_length=16)],
    kind: Literal["bar", "stacked bar", "line", "pie"] = "bar",
) -> object:
    """Draw a chart, which goes out as a picture with your answer. `series` gives each name one number for
    each label."""
    for name, values in series.items():
        if len(values) != len(labels):
            raise ToolError(
                f"“{name}” has {len(values)} numbers for {len(labels)} labels. Use null for a gap."
            )
    shares = [value or 0 for values in series.values() for value in values]
    if kind == "pie" and (len(shares) != len(set(labels)) or len(series) > 1 or min(shares) < 0):
        raise ToolError("A pie takes one series, with no number below zero and no label twice.")
    try:
        png = await in_child("charts", json.dumps([labels, series]).encode(), {"kind": kind, "title": title})
        saved = await to_thread(take_in, context.space, "charts", "chart.png", b64decode(png))
    except (Unreadable, OSError) as error:
        raise ToolError(f"The chart could not be drawn: {error}") from None
    return await attach_file.run(context, {"path": saved.path})


TOOLS = (draw_chart,)
