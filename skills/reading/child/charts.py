"""Numbers as a chart, in a PNG in Base64."""

import json

import pygal

from skills.reading.child import drawings

MOST_LABELS = 24
"""Along the axis. With more, only some are written."""
_KINDS = {"bar": pygal.Bar, "stacked bar": pygal.StackedBar, "line": pygal.Line, "pie": pygal.Pie}
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#f0e442", "#555555")
"""Okabe and Ito's, which colour-blind people can tell apart."""
_STYLE = "inline:.series .line { stroke-width: 3 !important } .guide.line { stroke: #ccc !important }"


def convert(content: bytes, kind: str, title: str) -> str:
    labels, series = json.loads(content)
    sizes = {f"{part}_font_size": 14 for part in ("label", "major_label", "legend", "value")}
    style = pygal.style.Style(
        background="white", font_family="sans-serif", colors=_COLOURS, opacity=1, **sizes
    )
    chart = _KINDS[kind](title=title, style=style, js=[], no_prefix=True, explicit_size=True)
    chart.truncate_label = chart.truncate_legend = 30
    chart.value_formatter = "{:,.12g}".format
    if kind == "pie":
        (values,) = series.values()
        series, chart.print_values = dict(zip(labels, values, strict=True)), True
    else:
        chart.x_labels, chart.x_labels_major = labels, labels[:: -(-len(labels) // MOST_LABELS)]
        chart.show_minor_x_labels = len(labels) <= MOST_LABELS
        chart.x_label_rotation = 45 if len(labels) * max(map(len, labels)) > 60 else 0
        chart.show_dots, chart.allow_interruptions = len(labels) <= 60, True
    chart.css = (*chart.config.css, _STYLE)
    for name, values in series.items():
        chart.add(name, values)
    return drawings.png(chart.render(is_unicode=True))
