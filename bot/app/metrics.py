"""`/metrics`, for Prometheus. It is read from the database when asked for, so work costs nothing extra."""

import asyncio
from collections.abc import Iterator
from typing import TYPE_CHECKING

from aiohttp import web

from bot.core.refusals import Refusal
from bot.core.workspace import Workspace
from bot.surfaces.api import tokens
from storage.database import Row, StorageError
from storage.measures import MEASURES

if TYPE_CHECKING:
    from prometheus_client import Metric

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
REST = 20
"""After an answer, the database is left alone for this many times as long as that took."""


def add_to(app: web.Application, workspace: Workspace) -> None:
    turn, body, good_until = asyncio.Lock(), b"", 0.0

    async def metrics(request: web.Request) -> web.Response:
        """Answer a scrape, from a copy if one is fresh. It takes a token, since the port is often public."""
        nonlocal body, good_until
        clock = asyncio.get_running_loop().time
        try:
            await tokens.person(request, workspace)
            async with turn:
                if (began := clock()) >= good_until:
                    found = [await measure.read(workspace.store) for measure in MEASURES]
                    good_until = clock() + min(60, REST * (clock() - began))
                    body = await asyncio.to_thread(_written, found)
        except Refusal as refusal:
            return web.Response(text=f"{refusal}\n", status=refusal.status)
        except StorageError as error:
            return web.Response(text=f"{error}\n", status=503)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE})

    app.router.add_get("/metrics", metrics)


def _written(found: list[list[Row]]) -> bytes:
    from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
    from prometheus_client.registry import Collector

    class Stored(Collector):
        def collect(self) -> Iterator["Metric"]:
            for measure, rows in zip(MEASURES, found, strict=True):
                kind = CounterMetricFamily if measure.name.endswith("_total") else GaugeMetricFamily
                family = kind(f"threadwork_{measure.name}", measure.help, labels=measure.labels)
                for *labels, value in rows:
                    family.add_metric(labels, float(value))
                yield family

    registry = CollectorRegistry()
    registry.register(Stored())
    ProcessCollector(registry=registry)
    return generate_latest(registry)
