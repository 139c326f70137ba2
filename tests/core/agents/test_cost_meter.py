import json
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from treadle_core.agents.claude.account import Account
from treadle_core.agents.claude.cost_meter import CostMeter, price
from treadle_core.agents.claude.gateway import Gateway, diagnose
from treadle_core.loop.outcomes import Failed, Outage

MODEL = "claude-sonnet-4-5"
NOW = datetime(2027, 1, 1, tzinfo=UTC)


class FakeCosts:
    total = Decimal(0)

    def charge(self, usd, *, metered):
        self.total += usd

    def reserving(self, estimate):
        return nullcontext()

    def refusal(self):
        return None


@pytest.mark.parametrize(
    ("usage", "usd"),
    [
        ({"input_tokens": 100_000}, "0.3"),
        ({"output_tokens": 100_000}, "1.5"),
        ({"cache_read_input_tokens": 100_000}, "0.03"),
        ({"cache_creation_input_tokens": 100_000, "cache_creation": None}, "0.375"),
        ({"server_tool_use": {"web_search_requests": 3}}, "0.03"),
    ],
)
def test_each_kind_of_token_has_its_price(usage, usd):
    assert price(MODEL, usage) == Decimal(usd)


def test_an_unknown_model_is_never_free():
    assert price("a-new-model", {"input_tokens": 1_000}) > price(MODEL, {"input_tokens": 1_000})


@pytest.mark.parametrize("size", [1, 7, 10_000])
def test_a_stream_costs_the_same_however_it_is_cut_up(size):
    events = [
        {"type": "message_start", "message": {"model": MODEL, "usage": {"input_tokens": 1_000}}},
        {"type": "content_block_delta", "delta": {"text": "é" * 3_000}},
        {"type": "message_delta", "usage": {"input_tokens": None, "output_tokens": 100}},
    ]
    stream = "".join(f"data: {json.dumps(e, ensure_ascii=False)}\r\n\r\n" for e in events).encode()
    meter = CostMeter(costs := FakeCosts())

    for start in range(0, len(stream), size):
        meter.read_stream(stream[start : start + size])
    meter.estimate()

    assert costs.total == Decimal("0.0045")


@pytest.mark.parametrize(
    ("status", "headers", "message", "wait"),
    [
        (429, {"retry-after": "90"}, "", timedelta(seconds=90)),
        (429, {"retry-after": "soon"}, "", timedelta(minutes=1)),
        (429, {"retry-after": "-5"}, "", timedelta(seconds=1)),
        (400, {}, "API usage limits reached until 2027-01-03 at 00:00 UTC.", timedelta(days=2)),
    ],
)
def test_a_rate_limit_lasts_until_the_stated_time(status, headers, message, wait):
    assert diagnose(status, headers, message, "KEY", NOW).until == NOW + wait


def test_an_error_in_the_request_is_left_to_the_agent():
    assert diagnose(400, {}, "prompt is too long", "KEY", NOW) is None


@pytest.mark.parametrize(
    ("kind", "fault"),
    [("overloaded_error", Outage), ("timeout_error", Outage), ("billing_error", Failed)],
)
async def test_an_error_in_mid_stream_counts_as_its_status_would(kind, fault):
    async def break_off(_):
        event = json.dumps({"type": "error", "error": {"type": kind, "message": "No"}})
        return web.Response(text=f"data: {event}\n\n", content_type="text/event-stream")

    async with RawTestServer(break_off, host="127.0.0.1") as provider:
        url = f"http://127.0.0.1:{provider.port}"
        gateway = Gateway(Account(url=url, variable="KEY", secret="dummy"), FakeCosts(), None)
        key = {"x-api-key": gateway.token}
        async with (
            gateway.serving() as door,
            aiohttp.request("POST", f"{door}/v1/messages", headers=key) as reply,
        ):
            await reply.read()

    assert isinstance(gateway.fault, fault)
