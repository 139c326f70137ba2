"""The gateway, with real journals, in front of scripted providers."""

import asyncio
import json
import random
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.harness.gateway import APIS, journal_for, open_gateway
from tests.harness.providers import KEY, Providers
from tests.harness.waiting import until
from treadle_bot.demo.scripted_model import Error, Reply
from treadle_core.agents.account import Account
from treadle_core.agents.gateway.anthropic import Messages
from treadle_core.agents.gateway.dialect import Reply as ReplySoFar
from treadle_core.agents.gateway.faults import diagnose
from treadle_core.agents.gateway.prices import PriceList
from treadle_core.config.schema import PriceConfig
from treadle_core.errors import Refused
from treadle_core.loop.outcomes import Failed, Outage, OutOfMoney, Returned

MODEL = "claude-sonnet-4-5"
NOW = datetime(2027, 1, 1, tzinfo=UTC)
ACCOUNT = Account.find("anthropic", {"ANTHROPIC_API_KEY": KEY})
# Each token in costs a millionth of a dollar, and each token out ten.
PRICES = {"house": PriceConfig(input=1, output=10)}
each_api = pytest.mark.parametrize("api", APIS)


@pytest.fixture
async def providers():
    async with Providers(lambda _: Reply("Hello")) as providers:
        yield providers


@asynccontextmanager
async def answering(handler):
    async with RawTestServer(handler, host="127.0.0.1") as server:
        yield {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{server.port}"}


@pytest.mark.parametrize(
    ("usage", "usd"),
    [
        ({"input_tokens": 100_000}, "0.3"),
        ({"output_tokens": 100_000}, "1.5"),
        ({"cache_read_input_tokens": 100_000}, "0.03"),
        ({"cache_creation_input_tokens": 100_000, "cache_creation": None}, "0.375"),
        ({"server_tool_use": {"web_search_requests": 3}}, "0.03"),
        (
            {
                "cache_creation_input_tokens": 100_000,
                "cache_creation": {"ephemeral_1h_input_tokens": 100_000},
            },
            "0.6",
        ),
    ],
)
@pytest.mark.parametrize("model", [MODEL, "own", "own-20261001", "us.anthropic.own-20261001-v1:0"])
def test_each_kind_of_token_has_its_price(usage, usd, model):
    prices = PriceList(
        {"Acme/Own": PriceConfig(input=3, output=15, cached_input="0.3")}, "acme/own"
    )
    Messages({}, {}).read({"type": "message", "usage": usage}, reply := ReplySoFar())

    assert prices.price(model).of(**reply.usage) == Decimal(usd)


@pytest.mark.parametrize(
    ("name", "percent"),
    [
        ("anthropic/claude-sonnet-5", 100),
        ("Claude-Sonnet-5[1m]", 100),
        ("global.anthropic.claude-sonnet-5", 100),
        ("bedrock/us.anthropic.claude-sonnet-5", 110),
    ],
)
def test_a_model_is_priced_rightly_under_a_gateways_name_for_it(name, percent):
    usual, named = (PriceList({}).price(one) for one in ("claude-sonnet-5", name))

    assert not named.is_a_guess
    assert named.of(output_tokens=1_000) == usual.of(output_tokens=1_000) * percent / 100


@each_api
@pytest.mark.parametrize("stream", [True, False])
async def test_a_reply_is_charged_and_only_the_provider_sees_the_key(world, providers, api, stream):
    costs = journal_for(world)
    async with open_gateway(providers.variables, costs, PRICES) as gateway:
        status, text = await gateway.ask(api, "house", stream=stream)

    assert (status, "Hello" in text, costs.cost.usd) == (200, True, Decimal("0.004"))
    sent = " ".join(providers.requests[0].headers.values())
    assert (KEY in sent, gateway.token in sent) == (True, False)


async def test_counts_that_the_agent_did_not_ask_for_are_kept_from_it(world, providers):
    async with open_gateway(providers.variables, journal_for(world), PRICES) as gateway:
        _, text = await gateway.ask("chat", "house")

    assert "usage" not in text


@each_api
async def test_one_long_reply_stays_within_the_limit(world, providers, api):
    providers.script = lambda _: Reply("Hm", input_tokens=1_000, output_tokens=60_000)
    costs = journal_for(world, max_cost="0.25")
    async with open_gateway(providers.variables, costs, PRICES) as gateway:
        await gateway.ask(api, "house", size=4_000)

    assert Decimal("0.24") < costs.cost.usd <= Decimal("0.25")


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("limit", ["max_cost", "daily_cost"])
async def test_parallel_requests_pass_a_limit_by_one_input_at_most(world, providers, seed, limit):
    chance, inputs = random.Random(seed), []
    usd = Decimal(chance.choice(["0.05", "0.7", "3"]))

    def script(asked):
        inputs.append(len(asked.text) // chance.choice([1, 3, 5]))
        return Reply("Hm", input_tokens=inputs[-1], output_tokens=chance.randrange(90_000))

    async def keep_asking(gateway):
        status = 200
        while status == 200:
            size, wanted = chance.randrange(100, 40_000), chance.choice([None, 500, 64_000])
            status, _ = await gateway.ask(chance.choice(APIS), "house", size=size, wanted=wanted)

    async def job(costs):
        async with open_gateway(providers.variables, costs, PRICES) as gateway:
            await asyncio.gather(*(keep_asking(gateway) for _ in range(5)))
        return gateway.verdict(Returned())

    providers.script = script
    jobs = [journal_for(world, **{limit: usd}) for _ in range(3 if limit == "daily_cost" else 1)]
    ends = await asyncio.gather(*map(job, jobs))

    assert set(ends) == {OutOfMoney(daily=limit == "daily_cost")}
    spent = sum(costs.cost.usd for costs in jobs if costs.cost)
    assert usd <= spent <= usd + Decimal(max(inputs) + 16 * 10) / 1_000_000


@each_api
async def test_a_reply_that_is_cut_off_while_it_thinks_is_charged(world, providers, api):
    providers.script = lambda _: Reply(hangs=True)
    costs = journal_for(world)
    async with open_gateway(providers.variables, costs, PRICES) as gateway:
        asking = asyncio.create_task(gateway.ask(api, "house", size=8_000, with_usage=True))
        # Its input is 2,000 tokens, and nothing of its output is ever sent.
        await until(lambda: costs.cost and costs.cost.usd > Decimal("0.0027"))
        asking.cancel()

    assert costs.cost.usd < Decimal("0.02")


async def test_a_price_that_is_guessed_is_high_and_is_named(world, providers):
    costs = journal_for(world)
    async with open_gateway(providers.variables, costs) as gateway:
        await gateway.ask("messages", "a-new-model")

    assert (costs.cost.usd, costs.cost.guessed_for) == (Decimal("0.045"), ("a-new-model",))


@pytest.mark.parametrize(
    ("api", "variable", "value"),
    [
        ("messages", "ANTHROPIC_CUSTOM_HEADERS", "X-Team: shop\r\nX-Pass:a, b"),
        ("responses", "OPENAI_CUSTOM_HEADERS", "X-Team: shop\nX-Pass: a, b"),
        ("gemini", "GEMINI_CLI_CUSTOM_HEADERS", "X-Team: shop,X-Pass: a, b"),
    ],
)
async def test_a_companys_headers_are_added(world, providers, api, variable, value):
    async with open_gateway(providers.variables | {variable: value}, journal_for(world)) as gateway:
        await gateway.ask(api, MODEL)

    assert providers.requests[0].headers.items() >= {"x-team": "shop", "x-pass": "a, b"}.items()


async def test_an_address_keeps_its_query(world):
    asked = []

    async def provider(request):
        asked.append(request.path_qs)
        return web.json_response({})

    async with answering(provider) as env:
        env["ANTHROPIC_BASE_URL"] += "/team/?api-version=preview"
        async with open_gateway(env, journal_for(world)) as gateway:
            await gateway.ask("messages", MODEL)

    assert asked == ["/team/v1/messages?api-version=preview"]


async def test_a_model_whose_own_limit_is_below_the_allowance_still_answers(world, providers):
    too_much = Error(400, "invalid_request_error", "max_tokens is too large: at most 16384")
    providers.script = lambda a: too_much if "max_completion_tokens" in a.body else Reply("Hello")
    async with open_gateway(providers.variables, journal_for(world, "0.5"), PRICES) as gateway:
        assert (await gateway.ask("chat", "house"))[0] == 200


@pytest.mark.parametrize(("tokens", "budget"), [(9_000, 4_500), (1_025, 1_024), (500, None)])
def test_thinking_is_lowered_with_the_allowance(tokens, budget):
    request = Messages({"max_tokens": 32_000, "thinking": {"budget_tokens": 31_999}}, {})

    request.allow(tokens)

    assert request.body.get("thinking", {}).get("budget_tokens") == budget


@pytest.mark.parametrize("size", [1, 7, 10_000])
async def test_a_stream_arrives_whole_and_costs_the_same_however_it_is_cut_up(world, size):
    usage = {"input_tokens": 1_000, "inference_geo": "us"}
    events = [
        {"type": "message_start", "message": {"model": MODEL, "usage": usage}},
        {"type": "content_block_delta", "delta": {"text": "é" * 300}},
        {"type": "message_delta", "usage": {"input_tokens": None, "output_tokens": 100}},
    ]
    stream = "".join(f"data: {json.dumps(e, ensure_ascii=False)}\r\n\r\n" for e in events)

    async def in_pieces(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for start in range(0, len(stream.encode()), size):
            await response.write(stream.encode()[start : start + size])
            await asyncio.sleep(0)
        return response

    costs = journal_for(world)
    async with answering(in_pieces) as env, open_gateway(env, costs) as gateway:
        assert await gateway.ask("messages", "our-sonnet") == (200, stream)

    assert (costs.cost.usd, costs.cost.guessed_for) == (Decimal("0.00495"), ())


@pytest.mark.parametrize(
    ("status", "headers", "message", "wait"),
    [
        (429, {"retry-after": "90"}, "", timedelta(seconds=90)),
        (429, {"retry-after": "Fri, 01 Jan 2027 00:15:00 GMT"}, "", timedelta(minutes=15)),
        (429, {"retry-after-ms": "2500"}, "", timedelta(seconds=2.5)),
        (429, {}, "Please try again in 1h2m3.5s.", timedelta(seconds=3723.5)),
        (429, {}, "Please retry after 42 seconds.", timedelta(seconds=42)),
        (429, {"retry-after": "soon"}, "", timedelta(minutes=1)),
        (429, {"retry-after": "-5"}, "", timedelta(seconds=1)),
        (429, {}, '{"error": {"details": [{"retryDelay": "34s"}]}}', timedelta(seconds=34)),
        (429, {}, "Please try again in 20s.", timedelta(seconds=20)),
        (400, {}, "API usage limits reached until 2027-01-03 at 00:00 UTC.", timedelta(days=2)),
    ],
)
def test_a_rate_limit_lasts_until_the_stated_time(status, headers, message, wait):
    assert diagnose(status, headers, message, ACCOUNT, NOW).until == NOW + wait


@pytest.mark.parametrize(
    ("status", "message", "cause"),
    [
        (400, "API key not valid.", "refused"),
        (429, '"insufficient_quota"', "no credit"),
        (400, "Budget has been exceeded!", "no credit"),
        (429, '"budget_exceeded"', "no credit"),
    ],
)
def test_a_bad_account_is_known_whatever_its_status(status, message, cause):
    assert cause in diagnose(status, {}, message, ACCOUNT, NOW).detail


def test_an_error_in_the_request_is_left_to_the_agent():
    assert diagnose(400, {}, "prompt is too long", ACCOUNT, NOW) is None


@pytest.mark.parametrize(
    ("kind", "fault"),
    [("overloaded_error", Outage), ("timeout_error", Outage), ("billing_error", Failed)],
)
async def test_an_error_in_mid_stream_counts_as_its_status_would(world, kind, fault):
    async def break_off(_):
        event = json.dumps({"type": "error", "error": {"type": kind, "message": "No"}})
        return web.Response(text=f"data: {event}\n\n", content_type="text/event-stream")

    costs = journal_for(world)
    async with answering(break_off) as env, open_gateway(env, costs) as gateway:
        await gateway.ask("messages", MODEL)

    assert isinstance(gateway.verdict(Returned()), fault)
    assert costs.cost.usd == 0


async def test_only_the_apis_of_the_agents_account_are_served(world, providers):
    env = {name: value for name, value in providers.variables.items() if "OPENAI" in name}
    async with open_gateway(env, journal_for(world)) as gateway, aiohttp.ClientSession() as http:
        key = {"authorization": f"Bearer {gateway.token}"}
        for path in ("/v1/messages", "/v1/files", "/v1/responses/../batches"):
            assert (await http.post(gateway.url + path, headers=key)).status == 404
        assert (await http.get(f"{gateway.url}/v1/responses", headers=key)).status == 405
        assert (await http.post(f"{gateway.url}/v1/responses", data="[", headers=key)).status == 400
    assert not providers.requests


@pytest.mark.parametrize(
    "env",
    [
        {"CLAUDE_CODE_OAUTH_TOKEN": "sk-ant-oat01-made-up"},
        {"ANTHROPIC_AUTH_TOKEN": "sk-ant-oat01-made-up"},
        {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_CUSTOM_HEADERS": "Authorization: Bearer sk-ant-oat0"},
    ],
)
def test_a_subscriptions_token_is_refused_with_the_step_to_take(world, env):
    world.env |= env

    with pytest.raises(Refused, match=r"terms do not allow.*\[agents.claude]"):
        world.start()


def test_a_key_that_is_barred_from_one_model_is_not_called_wrong():
    fault = diagnose(401, {}, "key not allowed to access model", ACCOUNT, NOW)

    assert (fault.cause, "may not use that model" in fault.detail) == ("agent", True)


@pytest.mark.parametrize("page", ["<html>Sign in</html>", '{"message": "Sign in"}'])
async def test_a_sign_in_page_is_no_reply_and_costs_nothing(world, page):
    async def provider(_):
        return web.Response(text=page)

    costs = journal_for(world)
    async with answering(provider) as env, open_gateway(env, costs) as gateway:
        status, _ = await gateway.ask("messages", MODEL)

    assert (status, costs.cost.usd if costs.cost else 0) == (404, 0)


def test_a_login_in_an_address_is_refused():
    with pytest.raises(Refused, match="holds a login"):
        Account.find("openai", {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": "http://a:b@localhost"})


async def test_an_error_that_quotes_a_headers_token_is_masked(world, providers):
    providers.script = lambda _: Error(400, "invalid_request_error", "No model for gate-pass-12345")
    env = providers.variables | {"ANTHROPIC_CUSTOM_HEADERS": "X-Auth: Bearer gate-pass-12345"}

    async with open_gateway(env, journal_for(world)) as gateway:
        assert "No model for [secret]" in (await gateway.ask("messages", MODEL))[1]


async def test_parallel_searches_pass_a_limit_by_one_input_at_most(world, providers):
    providers.script = lambda _: Reply("Found", input_tokens=200_000, output_tokens=10)
    costs, search = journal_for(world, max_cost="0.5"), {"type": "web_search_20250305"}

    async with open_gateway(providers.variables, costs, PRICES) as gateway:
        asking = (gateway.ask("messages", "house", wanted=100, tool=search) for _ in range(6))
        await asyncio.gather(*asking)

    assert costs.cost.usd == Decimal("0.6003")
