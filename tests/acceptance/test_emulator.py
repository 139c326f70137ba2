"""The sender against a Slack emulator that others wrote, in case ours shares a mistake with it."""

import asyncio
import json
import os
import subprocess
from contextlib import suppress

import aiohttp
import pytest
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from tests.harness.chat import FAST
from tests.harness.downloads import run
from tests.harness.programs import need
from tests.harness.waiting import until
from tests.harness.world import CHECK
from treadle_bot.slack import manifest
from treadle_bot.slack.outbound.outbox_sender import OutboxSender
from treadle_bot.slack.rate_limiter import RateLimiter
from treadle_bot.slack.web import Web
from treadle_core.engine.request import Request
from treadle_core.origin import Origin, act_for

# Later versions under this name are an unrelated project.
pytestmark = pytest.mark.on("sqlite")

EMULATOR = "emulate@0.12.2"
BOT_TOKEN, OPERATOR_TOKEN = "xoxb-dummy", "xoxp-dummy"
# Its command line needs a newer Node than its library does.
LAUNCH = """
import { createEmulator } from "emulate";
const seed = JSON.parse(process.argv[1]);
const { url } = await createEmulator({ service: "slack", hostname: "127.0.0.1", port: 0, seed });
console.log(url);
"""


class Client(AsyncWebClient):
    """Sends every argument in the body, because the emulator ignores query strings."""

    def __init__(self, token, url, session):
        super().__init__(token, f"{url}/api/", session=session, retry_handlers=[])
        self.accepted, self.refused = set(), set()
        self.answers_to_lose = []

    async def api_call(self, api_method, *, http_verb="POST", params=None, **body):
        if params:
            body["data"] = {name: value for name, value in params.items() if value is not None}
        try:
            answer = await super().api_call(api_method, **body)
        except SlackApiError as refusal:
            self.refused.add((api_method, refusal.response["error"]))
            raise
        self.accepted.add(api_method)
        if api_method in self.answers_to_lose:
            self.answers_to_lose.remove(api_method)
            raise aiohttp.ServerDisconnectedError
        return answer


class Emulated:
    def __init__(self, world, url, session):
        self.world = world
        self.bot = Client(BOT_TOKEN, url, session)
        self.operator = Client(OPERATOR_TOKEN, url, session)
        self.web = Web(self.bot, session, RateLimiter(FAST))

    async def channel(self, **kind):
        made = await self.operator.api_call("conversations.create", json={"name": "team", **kind})
        return made["channel"]["id"]

    async def start(self, channel):
        me = await self.operator.auth_test()
        act_for(Origin(user=me["user_id"], team=me["team_id"], channel=channel))
        return self.world.engine.start(Request(goal="fix the app", check=CHECK))

    async def deliver(self, loop):
        """Run the loop to its end. The agent waits until its card has been drawn and marked."""
        engine, outbox = self.world.engine, self.world.engine.store.outbox
        sender = asyncio.create_task(OutboxSender(engine, self.web, loop.origin.team, ()).run())
        try:
            async with self.world.driving():
                await until(lambda: outbox.card(loop.id).mark)
                self.world.release("go")
                await until(lambda: not outbox.behind(0))
        finally:
            sender.cancel()
            with suppress(asyncio.CancelledError):
                await sender

    async def assert_complete(self, loop, channel):
        [card] = (await self.operator.conversations_history(channel=channel))["messages"]
        assert "Done" in card["text"]
        assert "red to green" in json.dumps(card["blocks"])
        assert [reaction["name"] for reaction in card["reactions"]] == ["white_check_mark"]
        thread = await self.operator.conversations_replies(channel=channel, ts=card["ts"])
        _, ending, upload = thread["messages"]
        assert f"<@{loop.origin.user}>" in ending["text"]
        assert loop.branch in json.dumps(ending["blocks"])
        [file] = upload["files"]
        assert file["name"] == f"{loop.id}-note.md"
        assert file["size"] > 1_000


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("emulator")
    run(need("npm"), "install", "--prefix", folder, "--ignore-scripts", "--no-audit", EMULATOR)
    return folder


@pytest.fixture
async def slack(world, installed):
    world.project()
    world.agent('await go; seq 999 >> "$TREADLE_STATE_FILE"; fix')
    tokens = [
        {"token": BOT_TOKEN, "user": "treadle", "scopes": [*manifest.SCOPES]},
        {"token": OPERATOR_TOKEN, "user": "operator"},
    ]
    users = [{"name": token["user"]} for token in tokens]
    seed = json.dumps({"slack": {"users": users, "tokens": tokens, "strict_scopes": True}})
    argv = [need("node"), "--input-type=module", "--eval", LAUNCH, seed]
    env = {"PATH": os.environ["PATH"], "HOME": str(installed)}
    with subprocess.Popen(argv, cwd=installed, env=env, stdout=subprocess.PIPE, text=True) as node:
        try:
            port = int(node.stdout.readline().rpartition(":")[2])
            async with aiohttp.ClientSession() as session:
                yield Emulated(world, f"http://127.0.0.1:{port}", session)
        finally:
            node.kill()


async def test_it_takes_every_call_with_the_scopes_of_the_manifest(slack):
    channel = await slack.channel()
    # The emulator lets anyone post in a public channel, so the sender never has cause to join.
    await slack.web.call("conversations.join", channel=channel)
    loop = await slack.start(channel)

    await slack.deliver(loop)

    await slack.assert_complete(loop, channel)
    assert slack.bot.refused == set()
    assert {"chat.update", "reactions.remove"} <= slack.bot.accepted


async def test_posts_whose_answers_were_lost_are_found_again(slack):
    channel = await slack.channel()
    await slack.bot.conversations_join(channel=channel)
    slack.bot.answers_to_lose = ["chat.postMessage"] * 2 + ["files.completeUploadExternal"]
    loop = await slack.start(channel)

    await slack.deliver(loop)

    await slack.assert_complete(loop, channel)
    assert slack.bot.refused == set()
    assert {"conversations.history", "conversations.replies"} <= slack.bot.accepted


async def test_shut_out_of_a_private_channel_it_carries_on_in_the_dm(slack):
    loop = await slack.start(await slack.channel(is_private=True))

    await slack.deliver(loop)

    dm = await slack.operator.conversations_open(users=(await slack.bot.auth_test())["user_id"])
    await slack.assert_complete(loop, dm["channel"]["id"])
    assert {method for method, _ in slack.bot.refused} == {
        "chat.postMessage",
        "conversations.info",
        "conversations.join",
    }
