"""The table and the chart."""

from html import escape

MEASURES = {
    "model": ("Message in → model request", "ms", 3),
    "answer": ("Message in → final answer", "ms", 2),
    "step": ("Per tool step", "ms", 4),
    "cpu": ("CPU per task", "ms", 3),
    "crowd": ("200 threads at once, 1 s model", "s", 3),
    "request": ("First request", "kB", 3),
    "memory": ("Memory after one task", "MB", 2),
    "start": ("Cold start → first reply", "s", 2),
}
"""Each with its unit, and the target as one part in so many of the better peer's figure."""
COLOURS = {
    "Threadwork": "#2f6fdf",
    "Threadwork, Anthropic": "#9dbcf2",
    "nanobot": "#8a8f98",
    "hermes": "#c3c7cd",
}


def _figure(value, unit):
    return f"{value:.{2 if value < 3 and unit == 's' else 1 if value < 100 else 0}f} {unit}"


def table(results):
    peers = [figures for name, figures in results.items() if not name.startswith("Threadwork")]
    head = ["", *results, *(["Share of the better peer (Anthropic)", "Target"] if peers else [])]
    rows = [head, ["---"] * len(head)]
    for key, (label, unit, parts) in MEASURES.items():
        row = [label, *(_figure(figures[key], unit) for figures in results.values())]
        if peers:
            best = min(figures[key] for figures in peers)
            ours, anthropic = (results[name][key] / best for name in list(results)[:2])
            row += [f"{ours:.2f} ({anthropic:.2f})", f"{1 / parts:.2f}"]
        rows.append(row)
    once = [
        "Of the 200, not answered exactly once",
        *(str(figures["not once"]) for figures in results.values()),
    ]
    rows.append(once + [""] * (len(head) - len(once)))
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def chart(results):
    parts = []
    for position, (key, (label, unit, _)) in enumerate(MEASURES.items()):
        left, top = 20 + position % 2 * 430, 30 + position // 2 * 112
        parts.append(f'<text x="{left}" y="{top}" font-weight="600">{escape(label)}</text>')
        longest = max(figures[key] for figures in results.values())
        for row, (name, figures) in enumerate(results.items()):
            y, width = top + 10 + row * 19, max(2, 200 * figures[key] / longest)
            parts.append(f'<text x="{left}" y="{y + 12}">{name}</text>')
            parts.append(
                f'<rect x="{left + 145}" y="{y}" width="{width:.0f}" height="15" fill="{COLOURS[name]}"/>'
            )
            parts.append(
                f'<text x="{left + 151 + width:.0f}" y="{y + 12}">{_figure(figures[key], unit)}</text>'
            )
    opening = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 880 470" style="font: 12px sans-serif">'
    return "\n".join([opening, '<rect width="880" height="470" fill="#fff"/>', *parts, "</svg>\n"])
