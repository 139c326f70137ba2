"""Modals, shortcuts and the Home tab, with a real Bolt app."""

from collections.abc import AsyncIterator

import pytest
from aiohttp.test_utils import TestServer
from slack_sdk.errors import SlackApiError
from slack_sdk.webhook.async_client import AsyncWebhookClient

from tests.harness.bolt_app import Bot
from tests.harness.slack import DrivenSlack
from treadle_bot.demo.slack_server.api import views
from treadle_bot.demo.slack_server.protocol import FormRefused, Refusal
from treadle_bot.demo.slack_server.view import SlackView

DIVIDER = {"type": "divider"}


def plain(text):
    return {"type": "plain_text", "text": text}


def option(value):
    return {"text": plain(value.title()), "value": value}


def field(name, element, **more):
    element = {"action_id": "value", **element}
    return {"type": "input", "block_id": name, "label": plain(name), "element": element, **more}


def text_input(name="goal", optional=False, **more):
    return field(name, {"type": "plain_text_input", **more}, optional=optional)


def select(*options, **more):
    return field("agent", {"type": "static_select", "options": list(options), **more})


def modal(*blocks, **more):
    frame = {"type": "modal", "callback_id": "new", "title": plain("New"), "submit": plain("Go")}
    return {**frame, "blocks": list(blocks), **more}


def buttons(**values):
    elements = [
        {"type": "button", "action_id": name, "value": value, "text": plain(name)}
        for name, value in values.items()
    ]
    return {"type": "actions", "elements": elements}


FORM = modal(
    text_input(max_length=10),
    text_input("check", optional=True),
    select(option("one"), option("two"), initial_option=option("one")),
    private_metadata="C1",
)


async def trigger(bot) -> str:
    await bot.slack.command("")
    return (await bot.body())["trigger_id"]


async def open_view(bot, view) -> SlackView:
    await bot.client.views_open(trigger_id=await trigger(bot), view=view)
    return bot.slack.modal()


@pytest.fixture
async def slack() -> AsyncIterator[DrivenSlack]:
    scopes, shortcuts = ["chat:write", "commands"], {"start": "Start a loop"}
    async with DrivenSlack(scopes, ["app_home_opened"], shortcuts=shortcuts) as slack:
        yield slack


@pytest.fixture
async def bot(slack) -> AsyncIterator[Bot]:
    bot = Bot(slack)
    async with bot.over_socket():
        yield bot


async def error_of(call) -> str:
    with pytest.raises(SlackApiError) as caught:
        await call
    return caught.value.response["error"]


async def test_a_submission_carries_every_field_and_closes_the_modal(slack, bot):
    view = await open_view(bot, FORM)
    assert view.shown == "New\ngoal\ncheck\nagent\nOne"
    assert view.fields == {"goal": "", "check": "", "agent": "one"}
    assert view.options == {"agent": ["one", "two"]}
    assert slack.modal(slack.outsider) is None
    await slack.submit({"goal": "a && b"})
    submitted = (await bot.body())["view"]
    values = {name: block["value"] for name, block in submitted["state"]["values"].items()}
    assert (values["goal"]["value"], values["check"]["value"]) == ("a && b", None)
    assert values["agent"]["selected_option"]["value"] == "one"
    assert (submitted["private_metadata"], slack.modal()) == ("C1", None)


async def test_errors_in_the_ack_keep_the_modal_open_over_both_transports(slack, bot):
    await open_view(bot, FORM)
    bot.answer = {"response_action": "errors", "errors": {"goal": "Too vague."}}
    await slack.submit({"goal": "fix"})
    assert slack.modal().errors == {"goal": "Too vague."}
    async with TestServer(bot.app.web_app(), host="127.0.0.1") as server:
        slack.deliver_over_http(str(server.make_url("/slack/events")))
        bot.answer["errors"] = {"check": "Needed."}
        await slack.submit({"goal": "fix"})
        assert slack.modal().errors == {"check": "Needed."}
        bot.answer["errors"] = {"absent": "Nowhere to show this."}
        with pytest.raises(Refusal, match="invalid_response_action"):
            await slack.submit({"goal": "fix"})


@pytest.mark.parametrize(
    "values",
    [{"goal": " "}, {"goal": "x" * 11}, {"goal": "a\nb"}, {"agent": "three"}, {"agent": ""}],
)
async def test_what_the_client_would_refuse_never_reaches_the_app(slack, bot, values):
    await open_view(bot, FORM)
    with pytest.raises(FormRefused):
        await slack.submit({"goal": "fix"} | values)
    assert slack.modal().errors.keys() == values.keys()
    assert bot.requests.empty()


async def test_an_outsider_can_submit_the_operators_view(slack, bot):
    view = await open_view(bot, FORM)
    with pytest.raises(LookupError, match="no modal"):
        await slack.submit({"goal": "fix"}, slack.outsider)
    await slack.submit({"goal": "fix"}, slack.outsider, view=view)
    assert (await bot.body())["user"]["id"] == slack.outsider
    assert slack.modal() == view


async def test_a_trigger_works_once_and_not_for_long(bot, monkeypatch):
    def opening(trigger_id):
        return bot.client.views_open(trigger_id=trigger_id, view=FORM)

    trigger_id = await trigger(bot)
    await opening(trigger_id)
    assert await error_of(opening(trigger_id)) == "exchanged_trigger_id"
    assert await error_of(opening("made-up")) == "invalid_trigger_id"
    monkeypatch.setattr(views, "TRIGGER_LIFETIME_SECONDS", 0)
    assert await error_of(opening(await trigger(bot))) == "expired_trigger_id"


async def test_a_modal_beyond_slacks_limits_is_refused(slack, bot):
    for view in (
        modal(title=plain("x" * 25)),
        modal(private_metadata="x" * 3001),
        modal(*[DIVIDER] * 101),
        modal(text_input(), submit=None),
        modal(text_input(), text_input()),
        modal(text_input(max_length=3001)),
        modal(text_input(placeholder=plain("x" * 151))),
        modal(select()),
        modal(select(*(option(str(number)) for number in range(101)))),
        modal(select(option("x" * 76))),
        modal(select(option("one"), initial_option=option("two"))),
        {"type": "home", "blocks": []},
    ):
        assert await error_of(open_view(bot, view)) == "invalid_arguments", view
    long = {"type": "section", "text": plain("x" * 3000)}
    assert await error_of(open_view(bot, modal(*[long] * 100))) == "view_too_large"
    assert slack.modal() is None


async def test_a_shortcut_brings_its_message_even_where_the_bot_is_no_member(slack, bot):
    channel = slack.add_channel("alerts", private=True, bot_is_member=False)
    alert = await slack.say("Disk full", channel=channel, as_bot=True)
    await slack.shortcut("start", alert)
    body = await bot.body()
    assert (body["channel"]["id"], body["message_ts"]) == (channel, alert.ts)
    assert body["message"]["text"] == "Disk full"
    await bot.client.views_open(trigger_id=body["trigger_id"], view=FORM)
    await AsyncWebhookClient(body["response_url"]).send(text="Invite me.")
    assert [message.shown for message in slack.ephemerals()] == ["Invite me."]
    with pytest.raises(LookupError, match="no shortcut"):
        await slack.shortcut("other", alert)


async def test_a_click_on_the_home_tab_has_no_channel_to_answer_in(slack, bot):
    await slack.open_home()
    event = (await bot.body())["event"]
    assert (event["tab"], event["user"], slack.home()) == ("home", slack.operator, None)
    view = {"type": "home", "blocks": [*[DIVIDER] * 99, buttons(pause="6", stop="7")]}
    await bot.client.views_publish(user_id=slack.operator, view=view)
    home = slack.home()
    assert (home.buttons, slack.home(slack.outsider)) == ({"pause": "6", "stop": "7"}, None)
    await slack.click(home, "stop")
    body = await bot.body()
    assert body["container"] == {"type": "view", "view_id": home.id}
    assert (body["view"]["type"], body["actions"][0]["value"]) == ("home", "7")
    assert not {"channel", "response_url", "message"} & body.keys()

    stale = bot.client.views_publish(user_id=slack.operator, view=view, hash="old")
    assert await error_of(stale) == "hash_conflict"
    view["blocks"].append(DIVIDER)
    too_long = bot.client.views_publish(user_id=slack.operator, view=view)
    assert await error_of(too_long) == "invalid_arguments"


async def test_each_of_a_messages_buttons_can_be_told_apart(slack, bot):
    blocks = [buttons(pause="5", fork="6"), buttons(stop="7")]
    await bot.client.chat_postMessage(channel=slack.general, text="card", blocks=blocks)
    [card] = slack.messages()
    assert card.buttons == {"pause": "5", "fork": "6", "stop": "7"}
    await slack.click(card, "stop")
    assert (await bot.body())["actions"][0]["value"] == "7"
