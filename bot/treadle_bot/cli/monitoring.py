"""Serves `/healthz` and `/metrics`, for `treadle serve --monitor`."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.registry import Collector

from treadle_bot.http_server import listening
from treadle_core.admin.health import Health, read_health
from treadle_core.engine.engine import Engine
from treadle_core.errors import StoreUnavailable


@asynccontextmanager
async def monitored(engine: Engine, host: str, port: int) -> AsyncIterator[None]:
    app = web.Application()
    app.router.add_get("/healthz", partial(_answer, partial(_health, engine)))
    app.router.add_get("/metrics", partial(_answer, partial(_metrics, engine)))
    async with listening(
        app, host, port, name="The monitor", options="--monitor or --monitor-host"
    ):
        yield


async def _answer(respond: Callable[[], web.Response], _request: web.Request) -> web.Response:
    try:
        return await asyncio.to_thread(respond)
    except StoreUnavailable as error:
        return web.Response(status=503, text=f"{error}\n")


def _health(engine: Engine) -> web.Response:
    engine.store.database.probe()
    return web.Response(text="ok\n")


def _metrics(engine: Engine) -> web.Response:
    body = generate_latest(_Gauges(read_health(engine)))
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})


@dataclass(frozen=True)
class _Gauges(Collector):
    health: Health

    def collect(self) -> Iterator[Gauge]:
        now = self.health
        yield _by("state", now.loops, "treadle_loops", "Loops in each state.")
        yield _by("reason", now.waiting, "treadle_waiting_loops", "Waiting loops, by reason.")
        yield Gauge("treadle_spend_today_usd", "Spend since midnight UTC.", float(now.spent_today))
        yield Gauge("treadle_daily_limit_usd", "limits.daily_cost.", float(now.daily_limit))
        yield Gauge("treadle_posts_owed", "Posts that Slack has yet to take.", now.posts_owed)
        yield Gauge("treadle_workers", "Live workers, with Postgres.", now.workers)
        yield Gauge("treadle_halted", "1 between halt and unhalt.", int(now.is_halted))


def _by(label: str, counts: dict[str, int], name: str, meaning: str) -> Gauge:
    gauge = Gauge(name, meaning, labels=[label])
    for value, number in counts.items():
        gauge.add_metric([value], number)
    return gauge
