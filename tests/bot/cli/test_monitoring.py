import json
import socket

import aiohttp
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.harness.waiting import until
from tests.harness.world import CHECK

pytestmark = pytest.mark.slow

TOKEN = "xoxb-1-1-madeupforatest"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


async def get(port, path):
    async with aiohttp.request("GET", f"http://127.0.0.1:{port}{path}") as response:
        return response.status, await response.text()


def samples(text):
    found = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {" ".join([sample.name, *sample.labels.values()]): sample.value for sample in found}


async def serve_without_slack(world):
    port, log = free_port(), world.root / "server.log"
    world.env |= {"SLACK_BOT_TOKEN": TOKEN, "SLACK_APP_TOKEN": "xapp-1"}
    with log.open("w") as file:
        server = world.spawn("serve", "--monitor", str(port), stderr=file)
    await until(lambda: "/healthz" in log.read_text())
    return server, port


async def test_metrics_count_loops_spend_and_posts_while_slack_is_away(world):
    world.project()
    world.agent("""report '{"cost_usd": 0.25}'; ask Which?""")
    await world.run("a confidential goal", check=CHECK, channel="C0456")
    world.engine.halt()
    server, port = await serve_without_slack(world)

    status, text = await get(port, "/metrics")

    assert status == 200
    assert {name: value for name, value in samples(text).items() if value} == {
        "treadle_loops waiting": 1,
        "treadle_waiting_loops question": 1,
        "treadle_spend_today_usd": 0.25,
        "treadle_daily_limit_usd": 100,
        "treadle_posts_owed": 1,
        "treadle_halted": 1,
    }
    assert samples(text).keys() >= {"treadle_loops failed", "treadle_waiting_loops rate_limit"}
    assert "confidential" not in text
    assert TOKEN not in text
    sockets = psutil.Process(server.pid).net_connections()
    assert [found.laddr.ip for found in sockets if found.status == "LISTEN"] == ["127.0.0.1"]


async def test_health_fails_while_the_store_cannot_be_read(world):
    _, port = await serve_without_slack(world)
    database, away = world.home / "treadle.db", world.home / "away"

    assert await get(port, "/healthz") == (200, "ok\n")
    database.rename(away)
    statuses = [(await get(port, path))[0] for path in ("/healthz", "/metrics")]
    away.rename(database)

    assert statuses == [503, 503]
    assert await get(port, "/healthz") == (200, "ok\n")


async def test_a_monitor_port_that_is_taken_is_named(world):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = await world.cli("serve", "--local", "--monitor", str(port))

    assert done.returncode == 2
    assert f"monitor cannot listen on 127.0.0.1:{port}" in done.stderr


async def test_logs_are_json_that_carries_loop_and_origin_and_no_secret(world, workspace):
    slack, log = workspace.slack, world.root / "server.log"
    world.project()
    world.agent("fix")
    await workspace.spawn_server()

    loop = await workspace.start(f"fix it --check {CHECK}")
    await until(lambda: "now done" in log.read_text())
    world.configure(operators=[slack.bot_token])
    await until(lambda: "Keeping the earlier configuration" in log.read_text())
    world.configure(operators=[slack.operator])
    assert loop.id in (await workspace.ask("list --all")).shown

    printed = [line for line in log.read_text().splitlines() if "Treadle is serving" not in line]
    lines = [json.loads(line) for line in printed]
    assert all(line.keys() >= {"time", "level", "logger", "message"} for line in lines)
    ending = next(line for line in lines if "now done" in line["message"])
    assert ending["loop"] == loop.id
    assert ending["origin"].items() >= {"user": slack.operator, "channel": slack.general}.items()
    assert "[secret]" in next(line for line in lines if line["level"] == "error")["message"]
    assert slack.bot_token not in log.read_text()
