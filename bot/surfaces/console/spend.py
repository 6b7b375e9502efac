"""What the agents have spent, as a stacked bar for each day."""

from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta

from aiohttp import web

from bot.surfaces.console.visit import Visit, number
from storage import spend

SPANS = (7, 30, 90)


async def show(visit: Visit) -> web.Response:
    span = min(number(visit.query("days")) or 30, max(SPANS))
    async with visit.store.reading() as tx:
        rows, capped = await spend.by_day(tx, span), await spend.on_the_shared_key_this_month(tx)
    today = datetime.now(UTC).date()
    days = {today - timedelta(ago): Counter[str]() for ago in reversed(range(span))}
    agents: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        days.get(datetime.fromisoformat(row["day"]).date(), Counter())[row["agent"]] += row["cost"]
        totals, own = agents[row["agent"]], row["cost"] * row["own_key"]
        totals.update(cost=row["cost"], tokens=row["tokens"], unpriced=row["unpriced_tokens"], own=own)
    return await visit.page(
        "spend",
        span=span,
        spans=SPANS,
        days=days,
        top=_round_up(max(day.total() for day in days.values())),
        agents=dict(sorted(agents.items())),
        total=sum(agents.values(), Counter[str]()),
        capped=capped,
        cap=int((visit.workspace.config.limits.monthly_cost or 0) * 1e6),
    )


def _round_up(most: int) -> int:
    """To a figure that looks right at the top of an axis."""
    power: int = 10 ** max(4, len(str(most)) - 1)
    return next(step * power for step in (1, 2, 4, 6, 8, 10) if step * power >= most)
