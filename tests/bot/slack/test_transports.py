import socket

import aiohttp
import pytest

from tests.harness.world import CHECK
from treadle_bot.slack.app import HTTP_PATH

pytestmark = pytest.mark.slow


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


async def test_http_mode_takes_signed_requests_and_no_others(world, workspace):
    world.project()
    world.agent("fix")
    port = free_port()
    url = f"http://127.0.0.1:{port}{HTTP_PATH}"
    await workspace.spawn_server("--http", "--port", str(port))
    workspace.slack.deliver_over_http(url)
    forged = {"command": "/loop", "text": "start x", "user_id": workspace.slack.operator}

    async with aiohttp.ClientSession() as session, session.post(url, data=forged) as response:
        assert response.status == 401
    loop = await workspace.start(f"fix it --check {CHECK}")

    await workspace.post(loop, "Done")
    assert len(world.engine.latest()) == 1


@pytest.mark.parametrize("wrong", ["SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"])
async def test_a_wrong_token_is_named(world, workspace, wrong):
    slack = workspace.slack
    world.env |= {"SLACK_BOT_TOKEN": slack.bot_token, "SLACK_APP_TOKEN": slack.app_token}
    world.env |= {"SLACK_API_URL": slack.api_url, wrong: world.env[wrong] + "x"}

    done = await world.cli("serve")

    assert done.returncode == 2
    assert f"Slack refused {wrong}" in done.stderr


async def test_missing_tokens_are_named_with_the_way_to_try_without_them(world):
    done = await world.cli("serve", "--http")

    assert done.returncode == 2
    assert "SLACK_BOT_TOKEN and SLACK_SIGNING_SECRET" in done.stderr
    assert "serve --local" in done.stderr
