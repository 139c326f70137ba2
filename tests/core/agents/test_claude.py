"""The real Claude Code program, sandboxed, on a scripted model."""

import asyncio
import json
import time
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import aiohttp
import psutil
import pytest

from tests.harness.processes import identity, is_alive
from tests.harness.waiting import until
from tests.harness.world import CHECK, NOWHERE
from treadle_bot.demo.scripted_model import Error, Reply, ScriptedModel, bash, by_tick
from treadle_core.jobs.folder import JobFolder
from treadle_core.loop.events import Stop

pytestmark = pytest.mark.slow

SECRET = "the-real-model-credential"
MODEL = "claude-sonnet-4-5"
FIX = bash("echo fixed > app.txt")
A_LONG_INPUT = Reply("", "Bash", {"command": "date +%N >> work.txt"}, 100_000, 0)


@pytest.fixture
async def model(world):
    async with ScriptedModel(by_tick([[FIX]])) as model:
        world.use_model(model, secret=SECRET)
        world.configure(defaults={"model": MODEL})
        yield model


@pytest.fixture
def repo(world):
    return world.project()


def cost_of(*replies):
    return sum(Decimal(3 * one.input_tokens + 15 * one.output_tokens) for one in replies) / 10**6


@pytest.mark.parametrize(
    ("variable", "header", "value"),
    [
        ("ANTHROPIC_API_KEY", "x-api-key", SECRET),
        ("ANTHROPIC_AUTH_TOKEN", "authorization", f"Bearer {SECRET}"),
    ],
)
async def test_the_credential_reaches_the_provider_and_never_the_sandbox(
    world, repo, model, variable, header, value
):
    del world.env["ANTHROPIC_API_KEY"]
    world.use_model(model, variable, SECRET)
    model.script = by_tick(
        [[bash("env; cat /proc/*/environ /proc/*/cmdline | strings | head -c 20000"), FIX]]
    )

    loop = await world.run(check=f"env | grep -e ANTHROPIC -e CLAUDE; {CHECK}")

    assert loop.is_verified
    assert loop.check.output == ""
    last = model.requests[-1]
    assert last.headers[header] == value
    assert "TREADLE_TICK=1" in last.text
    assert SECRET not in last.text


async def test_every_reply_is_charged_at_its_list_price(world, repo, model):
    loop = await world.run(check=CHECK)

    assert loop.cost == 2 * (Decimal(2_000 * 3 + 200 * 15) / 1_000_000)


async def test_each_tick_is_a_fresh_context_behind_an_unchanged_system_prompt(world, model):
    hook = {
        "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}
    }
    files = {"app.txt": "", "CLAUDE.md": "Use tabs.", ".claude/settings.json": json.dumps(hook)}
    repo = world.project(files, web=False)
    model.script = by_tick([[bash("echo tick-one-only > work.txt")], [FIX]])

    loop = await world.run("mend @app.txt", check=CHECK)

    first, second = (next(r for r in model.requests if r.tick == tick) for tick in (1, 2))
    cached = [[b for b in r.body["system"] if "cache_control" in b] for r in (first, second)]
    assert cached[0] == cached[1]
    assert "mend @app.txt" in cached[0][-1]["text"]
    assert second.text.count("Use tabs.") == 1
    assert "tick-one-only" not in second.text
    tools = {tool["name"] for tool in second.body["tools"]}
    assert {"Bash", "Read", "Edit", "Write"} <= tools
    assert not tools & {"WebSearch", "WebFetch"}
    assert "hooked" not in repo.files(loop.branch)


async def test_it_can_write_the_state_file_with_its_own_tools(world, repo, model):
    loop = world.start()
    file = str(world.engine.workspace(loop.id).state_file)
    edit = {"file_path": file, "old_string": "in-progress", "new_string": "done"}
    model.script = by_tick([[Reply("", "Read", {"file_path": file}), Reply("", "Edit", edit)]])

    assert (await world.drive(loop)).state.kind == "done"
    assert file in model.requests[0].text


async def test_the_cap_is_overshot_by_one_reply_at_most(world, repo, model):
    model.script = lambda _: A_LONG_INPUT
    each = cost_of(A_LONG_INPUT)

    loop = await world.run(check=CHECK, max_cost=Decimal("2.5") * each)

    assert (loop.reason, loop.cost, len(model.requests)) == ("cost", 3 * each, 3)
    assert loop.checkpoint.stat.added == 3


async def test_the_daily_limit_cuts_off_ticks_that_run_side_by_side(world, repo, model):
    model.script = lambda _: A_LONG_INPUT
    each = cost_of(A_LONG_INPUT)
    world.configure(limits={"daily_cost": float(4 * each)})

    async with world.driving():
        started = [world.start(check=CHECK, max_cost=50) for _ in range(2)]
        loops = await asyncio.gather(*map(world.at_rest, started))

    assert [(loop.reason, loop.budget.ticks) for loop in loops] == [("budget", 0)] * 2
    assert sum(loop.cost for loop in loops) == len(model.requests) * each <= 5 * each


@pytest.mark.parametrize("how", ["stop", "kill"])
async def test_a_tick_cut_off_in_mid_reply_is_still_charged(world, repo, model, how):
    endless = Reply("word " * 2_000, hangs=True)
    model.script = by_tick(
        [[bash(f"sleep 999 > /dev/null 2>&1 & echo {identity('$!')} > work.txt"), endless]]
    )
    owed = cost_of(FIX, Reply(output_tokens=2_500))
    async with world.driving():
        loop = world.start(check=CHECK, max_ticks=1)
        loop = await world.until(loop, lambda now: now.cost >= owed)
        worker = psutil.Process(JobFolder(world.engine.workspace(loop.id).job(2)).started().pid)
        processes = [child.pid for child in worker.children(recursive=True)]

        world.engine.control(loop.id, Stop(by="operator")) if how == "stop" else worker.kill()

        loop = await world.at_rest(loop)
    assert owed <= loop.cost < owed * Decimal("1.01")
    assert processes
    assert not any(map(is_alive, processes))
    assert "work.txt" in repo.files(loop.branch)


async def test_a_tick_that_runs_out_of_time_is_no_failure(world, repo, model):
    model.script = lambda _: bash("sleep 999")

    loop = await world.run(check=CHECK, tick_timeout=timedelta(seconds=2), max_ticks=1)

    assert (loop.reason, loop.last_tick.end.kind) == ("ticks", "timed_out")


async def test_the_gateway_passes_only_the_models_endpoints_for_this_tick(world, repo, model):
    key = "tr '\\0' '\\n' < /proc/$PPID/environ | sed -n s/^ANTHROPIC_API_KEY=//p"
    leak = f"echo $ANTHROPIC_BASE_URL $({key})"
    traces = world.traces
    wait = f"until [ -e {traces}/go ]; do sleep 0.1; done"
    model.script = by_tick(
        [[bash(f"{leak} > {traces}/x; mv {traces}/x {traces}/door; {wait}"), FIX]]
    )
    async with world.driving(), aiohttp.ClientSession() as http:
        loop = world.start(check=CHECK)
        url, token = (await world.signalled("door")).split()

        async def status(path, key):
            body = {"model": MODEL, "messages": []}
            async with http.post(url + path, json=body, headers={"x-api-key": key}) as response:
                return response.status

        assert await status("/v1/messages", token) == 200
        assert await status("/v1/messages", "another") == 401
        assert await status("/v1/messages/batches", token) == 404
        world.release("go")
        loop = await world.at_rest(loop)
        with pytest.raises(aiohttp.ClientConnectionError):
            await status("/v1/messages", token)
    assert loop.cost == cost_of(FIX, FIX, FIX, Reply(input_tokens=10, output_tokens=1))


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (Error(401, "authentication_error", "invalid x-api-key"), "refused ANTHROPIC_API_KEY"),
        (Error(400, "invalid_request_error", "Your credit balance is too low"), "no credit left"),
    ],
)
async def test_a_bad_key_or_empty_credit_fails_at_once(world, repo, model, error, cause):
    model.script = lambda _: error

    loop = await world.run(check=CHECK)

    assert (loop.state.kind, loop.reason, len(model.requests)) == ("failed", "credentials", 1)
    assert cause in loop.state.detail


async def test_an_unknown_model_fails_at_once(world, repo, model):
    model.script = lambda _: Error(404, "not_found_error", "model: claude-typo")

    loop = await world.run(check=CHECK)

    assert (loop.state.kind, loop.budget.ticks) == ("failed", 1)
    assert "Check its name" in loop.state.detail


async def test_a_rate_limit_parks_the_loop_until_its_reset_and_keeps_the_work(world, repo, model):
    reset = int(time.time()) + 7_200
    headers = {
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": str(reset),
        "retry-after": "3600",
    }
    model.script = by_tick([[bash("touch work.txt"), Error(429, "rate_limit_error", "", headers)]])

    loop = await world.run(check=CHECK)

    assert (loop.reason, loop.wakes_at) == ("rate_limit", datetime.fromtimestamp(reset, UTC))
    assert (loop.budget.ticks, loop.cost) == (0, cost_of(FIX))
    assert "work.txt" in repo.files(loop.branch)


@pytest.mark.parametrize("how", ["overloaded", "unreachable"])
async def test_an_outage_backs_off_and_uses_no_tick(world, repo, model, how):
    model.script = lambda _: Error(529, "overloaded_error", "Overloaded")
    if how == "unreachable":
        world.env["ANTHROPIC_BASE_URL"] = NOWHERE

    loop = await world.run(check=CHECK)

    assert (loop.reason, loop.budget.ticks, loop.cost) == ("outage", 0, 0)


async def test_a_blip_is_ridden_out_within_the_tick(world, repo, model):
    answers = iter([Error(500, "api_error", "Oops"), FIX])
    model.script = lambda _: next(answers, Reply("API Error: 401 invalid x-api-key. Rate limit."))

    loop = await world.run(check=CHECK)

    assert (loop.is_verified, loop.last_tick.end.kind) == (True, "returned")


async def test_the_card_learns_what_it_is_doing_and_spending(world, repo, model):
    model.script = lambda _: bash("sleep 999", "Let me think.")
    async with world.driving():
        loop = world.start(check=CHECK)

        await until(lambda: "Bash: sleep 999" in repr(world.engine.find(loop.id).state))

        assert world.engine.find(loop.id).cost == cost_of(FIX)


async def test_a_companys_model_and_the_effort_are_used(world, repo, model):
    world.config["defaults"].pop("model")
    world.configure(prices={"Our-Opus": {"input": 1, "output": "$10"}})
    world.env["ANTHROPIC_MODEL"] = "our-opus"

    loop = await world.json("run", "fix it", "--check", CHECK, "--effort", "HIGH")

    body = model.requests[0].body
    assert (body["model"], body["output_config"]["effort"]) == ("our-opus", "high")
    assert (loop["cost_usd"], loop["unpriced_models"]) == (0.008, [])


async def test_a_guessed_price_is_said_to_be_one(world, repo, model):
    done = await world.cli("run", "fix it", "--check", CHECK, "--model", "our-opus")

    assert "spend about $0.09" in done.stdout
    assert '[prices."our-opus"]' in done.stdout


async def test_a_sole_operator_may_hand_it_a_subscriptions_token(world, repo, model):
    del world.env["ANTHROPIC_API_KEY"]
    world.env["CLAUDE_CODE_OAUTH_TOKEN"] = token = "sk-ant-oat01-made-up-for-a-test"
    world.configure(agents={"claude": {"env": ["CLAUDE_CODE_OAUTH_TOKEN"]}})
    model.script = by_tick([[bash("echo $ANTHROPIC_BASE_URL"), FIX]])

    loop = await world.run(check=CHECK)

    assert (loop.is_verified, loop.cost) == (True, cost_of(FIX, FIX, FIX))
    assert model.requests[-1].headers["authorization"] == f"Bearer {token}"
    assert model.url in model.requests[-1].text


@pytest.mark.parametrize("is_good", [True, False])
async def test_doctor_live_makes_one_tiny_call(world, model, is_good):
    model.script = lambda _: FIX if is_good else Error(401, "authentication_error", "No")

    checks = (await world.json("doctor", "--live"))["checks"]

    last = [check for check in checks if check["check"] == "agent claude"][-1]
    assert last["status"] == ("ok" if is_good else "failed")
    assert ("answered" if is_good else "refused ANTHROPIC_API_KEY") in last["detail"]
    assert [asked.body["max_tokens"] < 100 for asked in model.requests] == [True]
