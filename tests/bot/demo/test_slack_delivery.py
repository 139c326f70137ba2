"""Commands, clicks and events, from the local Slack to a real Bolt app."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
import pytest
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.webhook.async_client import AsyncWebhookClient

from tests.harness.bolt_app import Bot
from tests.harness.slack import DrivenSlack
from treadle_bot.demo.slack_server.api import responses
from treadle_bot.demo.slack_server.delivery import dispatcher
from treadle_bot.demo.slack_server.delivery.dispatcher import NotAcknowledged
from treadle_bot.demo.slack_server.message import SlackMessage
from treadle_bot.demo.slack_server.protocol import Refusal

SCOPES = ["app_mentions:read", "channels:history", "chat:write", "commands", "im:history"]
EVENTS = ["app_mention", "message.channels", "message.im"]
STOP = {
    "type": "button",
    "action_id": "stop",
    "value": "7",
    "text": {"type": "plain_text", "text": "Stop"},
}
CARD = [{"type": "actions", "elements": [STOP]}]


async def responder_for(bot) -> AsyncWebhookClient:
    return AsyncWebhookClient((await bot.body())["response_url"])


async def post_card(bot) -> SlackMessage:
    await bot.client.chat_postMessage(channel=bot.slack.general, text="card", blocks=CARD)
    return bot.slack.messages()[-1]


@pytest.fixture
async def slack() -> AsyncIterator[DrivenSlack]:
    async with DrivenSlack(SCOPES, EVENTS, rate_limits=False) as slack:
        yield slack


@pytest.fixture(params=[Bot.over_socket, Bot.over_http], ids=["socket", "http"])
async def bot(slack, request) -> AsyncIterator[Bot]:
    bot = Bot(slack)
    async with request.param(bot):
        yield bot


@asynccontextmanager
async def silent_connection(slack) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
    client = AsyncWebClient(base_url=slack.api_url)
    url = (await client.apps_connections_open(app_token=slack.app_token))["url"]
    async with aiohttp.ClientSession() as session, session.ws_connect(url) as socket:
        assert (await socket.receive_json())["type"] == "hello"
        yield socket


async def test_the_ack_of_a_command_is_shown_to_its_author_alone(slack, bot):
    bot.answer = {"text": "On it."}
    elsewhere = slack.add_channel("elsewhere", private=True, bot_is_member=False)
    ack = await slack.command("list", user=slack.outsider, channel=elsewhere)
    body = await bot.body()
    assert (body["text"], body["user_id"], body["channel_id"]) == (
        "list",
        slack.outsider,
        elsewhere,
    )
    assert ack.payload == {"text": "On it."}
    assert [message.shown for message in slack.ephemerals(slack.outsider)] == ["On it."]
    assert slack.ephemerals() == slack.messages(elsewhere) == []


async def test_an_ack_with_malformed_blocks_is_refused(slack, bot):
    bot.answer = {"text": "list", "blocks": [{"type": "section"}]}
    with pytest.raises(Refusal, match="invalid_blocks"):
        await slack.command("list")


@pytest.mark.parametrize(
    ("typed", "delivered"),
    [
        ("a && b > c", "a &amp;&amp; b &gt; c"),
        ('"https://example.com/?a=1&b=2".', '"<https://example.com/?a=1&amp;b=2>".'),
        ("see example.com/a, v1.2", "see <http://example.com/a|example.com/a>, v1.2"),
        ("setup.py tests/test_a.py", "<http://setup.py|setup.py> tests/test_a.py"),
        ("a@example.com", "<mailto:a@example.com|a@example.com>"),
        ("@Treadle @you @nobody @here", "<@U0TREADLE> <@U0OPERATOR> @nobody <!here>"),
        ("#general #12", "<#C0GENERAL|general> #12"),
    ],
)
async def test_typed_text_is_encoded_as_slack_does_and_reads_the_same(slack, typed, delivered):
    message = await slack.say(typed)
    assert (message.text, message.shown) == (delivered, typed)


async def test_a_command_is_encoded_unless_it_is_raw(slack, bot):
    await slack.command("@you <")
    await slack.command("@you <", raw=True)
    assert [(await bot.body())["text"] for _ in range(2)] == ["<@U0OPERATOR|you> &lt;", "@you <"]


async def test_a_response_url_works_five_times(slack, bot):
    await slack.command("list")
    responder = await responder_for(bot)
    await responder.send(text="for all", response_type="in_channel")
    statuses = [(await responder.send(text="more")).status_code for _ in range(5)]
    assert statuses == [200, 200, 200, 200, 404]
    assert (len(slack.messages()), len(slack.ephemerals())) == (1, 4)


async def test_a_response_url_expires(slack, bot, monkeypatch):
    await slack.command("list")
    monkeypatch.setattr(responses, "LIFETIME_SECONDS", 0)
    assert (await (await responder_for(bot)).send(text="late")).body == "expired_url"


async def test_a_response_to_a_click_overwrites_the_message_unless_told_not_to(slack, bot):
    await slack.click(await post_card(bot), "stop")
    responder = await responder_for(bot)
    await responder.send(text="aside", replace_original=False)
    assert [m.text for m in slack.messages() + slack.ephemerals()] == ["card", "aside"]
    await responder.send(text="overwritten")
    assert slack.messages()[0].shown == "overwritten"
    await responder.send(delete_original=True)
    assert slack.messages() == []


async def test_a_stale_button_can_be_clicked(slack, bot):
    card = await post_card(bot)
    await bot.client.chat_update(channel=card.channel, ts=card.ts, text="done")
    await slack.click(card, "stop", user=slack.outsider)
    body = await bot.body()
    assert (body["user"]["id"], body["actions"][0]["value"]) == (slack.outsider, "7")
    assert body["container"]["message_ts"] == body["message"]["ts"] == card.ts
    with pytest.raises(LookupError, match="no button"):
        await slack.click(slack.messages()[0], "stop")


async def test_a_click_on_an_ephemeral_message_comes_without_the_message(slack, bot):
    await bot.client.chat_postEphemeral(
        channel=slack.general, user=slack.operator, text="card", blocks=CARD
    )
    await slack.click(slack.ephemerals()[0], "stop")
    body = await bot.body()
    assert body["container"]["is_ephemeral"]
    assert "message" not in body


async def test_a_mention_arrives_twice_and_a_retry_repeats_both_ids(slack, bot):
    card = await post_card(bot)
    await slack.redeliver(await slack.say("@Treadle stop", thread_ts=card.ts))
    requests = [await bot.requests.get() for _ in range(4)]
    events = [request.body["event"] for request in requests]
    ids = [request.body["event_id"] for request in requests]
    assert [event["type"] for event in events] == ["message", "app_mention"] * 2
    assert {event["thread_ts"] for event in events} == {card.ts}
    assert ids[0] != ids[1]
    assert ids[:2] == ids[2:]
    assert requests[3].headers["x-slack-retry-num"] == ["1"]


async def test_events_follow_membership_and_subscriptions(slack, bot):
    await slack.say("@Treadle", channel=slack.add_channel("apart", bot_is_member=False))
    await slack.say("not subscribed", channel=slack.add_channel("private", private=True))
    await slack.say("@Treadle", channel=slack.dm(slack.operator))
    await slack.command("last")
    event = (await bot.body())["event"]
    assert (event["type"], event["channel_type"]) == ("message", "im")
    assert (await bot.body())["text"] == "last"


async def test_a_command_that_is_not_acknowledged_raises(slack, monkeypatch):
    with pytest.raises(NotAcknowledged, match="not connected"):
        await slack.command("list")
    monkeypatch.setattr(dispatcher, "ACK_SECONDS", 0.01)
    async with silent_connection(slack):
        with pytest.raises(NotAcknowledged, match="did not answer"):
            await slack.command("list")


async def test_an_event_that_a_dying_app_took_reaches_the_next_one(slack):
    async with silent_connection(slack) as socket:
        saying = asyncio.create_task(slack.say("anyone?"))
        first = await socket.receive_json()
    await saying
    bot = Bot(slack)
    async with bot.over_socket():
        assert (await bot.body())["event_id"] == first["payload"]["event_id"]


async def test_each_payload_goes_to_one_of_several_connections(slack):
    one, other = Bot(slack), Bot(slack)
    async with one.over_socket(), other.over_socket():
        for number in range(4):
            await slack.command(str(number))
    assert (one.requests.qsize(), other.requests.qsize()) == (2, 2)
