"""Edits, deletions, files and other apps' posts, as a real Bolt app hears of them."""

import asyncio
from collections.abc import AsyncIterator

import aiohttp
import pytest
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient

from tests.harness.slack import DrivenSlack
from treadle_bot.demo.slack_server.protocol import Refusal

SCOPES = ["app_mentions:read", "channels:history", "chat:write", "files:read", "reactions:write"]
GENERAL = DrivenSlack.general
PNG = b"\x89PNG\r\n\x1a\n pixels"


@pytest.fixture
async def slack() -> AsyncIterator[DrivenSlack]:
    async with DrivenSlack(SCOPES, ["app_mention", "message.channels"], rate_limits=False) as slack:
        yield slack


@pytest.fixture
def client(slack):
    return AsyncWebClient(slack.bot_token, base_url=slack.api_url)


@pytest.fixture
async def events(slack, client) -> AsyncIterator[asyncio.Queue]:
    app, events = AsyncApp(client=client, signing_secret=slack.signing_secret), asyncio.Queue()

    async def keep(event):
        events.put_nowait(event)

    app.event("message")(keep)
    app.event("app_mention")(keep)
    handler = AsyncSocketModeHandler(app, slack.app_token)
    await handler.connect_async()
    await slack.connected()
    yield events
    await handler.close_async()


async def take(events, count):
    return [await events.get() for _ in range(count)]


async def history(client):
    return (await client.conversations_history(channel=GENERAL))["messages"]


async def download(url, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with aiohttp.request("GET", url, headers=headers) as response:
        return response.status, response.content_type, await response.read()


async def test_an_edit_nests_both_versions_and_is_marked_in_the_thread(slack, client, events):
    root = await slack.say("root")
    reply = await slack.say("a", thread_ts=root.ts)
    await client.reactions_add(channel=GENERAL, timestamp=reply.ts, name="eyes")
    assert (await slack.edit(reply, "a & b")).shown == "a & b"
    *_, change = await take(events, 3)
    new, old = change["message"], change["previous_message"]
    assert (change["subtype"], new["text"], old["text"]) == ("message_changed", "a &amp; b", "a")
    assert (new["ts"], new["thread_ts"]) == (reply.ts, root.ts)
    assert change["ts"] > reply.ts
    assert not {"user", "thread_ts"} & change.keys()
    _, listed = (await client.conversations_replies(channel=GENERAL, ts=root.ts))["messages"]
    assert listed["edited"]["user"] == slack.operator
    assert listed["reactions"] == [{"name": "eyes", "users": [slack.bot_user_id], "count": 1}]


async def test_editing_a_mention_mentions_the_bot_again(slack, events):
    message = await slack.edit(await slack.say("@Treadle a"), "@Treadle b")
    *_, again = await take(events, 4)
    assert (again["type"], again["ts"], "edited" in again) == ("app_mention", message.ts, True)


async def test_a_deleted_root_is_a_tombstone_until_its_last_reply_goes(slack, client, events):
    await client.chat_postMessage(channel=GENERAL, text="card")
    [root] = slack.messages()
    with pytest.raises(Refusal, match="cant_update_message"):
        await slack.edit(root, "mine now")
    reply = await slack.say("reply", thread_ts=root.ts)
    await slack.retract(root)
    _, change = await take(events, 2)
    assert (change["subtype"], change["message"]["subtype"]) == ("message_changed", "tombstone")
    assert [(m["subtype"], m["reply_count"]) for m in await history(client)] == [("tombstone", 1)]

    await slack.retract(reply)
    deletions = await take(events, 2)
    assert [(e["subtype"], e["deleted_ts"]) for e in deletions] == [
        ("message_deleted", reply.ts),
        ("message_deleted", root.ts),
    ]
    assert deletions[0]["previous_message"]["thread_ts"] == root.ts
    assert slack.messages() == []
    with pytest.raises(Refusal, match="message_not_found"):
        await slack.edit(reply, "too late")


async def test_dropped_events_never_arrive(slack, client, events):
    slack.faults.drops_events = True
    await slack.edit(await slack.say("lost"), "still lost")
    slack.faults.drops_events = False
    await slack.say("heard")
    assert (await events.get())["text"] == "heard"
    assert [message["text"] for message in await history(client)] == ["heard", "still lost"]


async def test_another_apps_post_has_no_user_and_may_say_all_in_attachments(slack, events):
    alert = {"title": "Disk full", "text": "*97%* used", "fallback": "Disk"}
    await slack.say("", as_bot=True, attachments=[alert])
    event = await events.get()
    assert (event["subtype"], event["attachments"]) == ("bot_message", [alert])
    assert ("bot_id" in event, "user" in event) == (True, False)


async def test_a_shared_file_is_downloaded_with_the_bots_token_alone(slack, events):
    message = await slack.say("@Treadle", files={"a #1.png": PNG, "b.html": b"<b>"})
    shared, mention = await take(events, 2)
    assert (shared["subtype"], mention["files"]) == ("file_share", shared["files"])
    image, page = shared["files"]
    assert (image["name"], image["mimetype"], image["size"]) == ("a #1.png", "image/png", len(PNG))
    url = image["url_private_download"]
    assert await download(url, slack.bot_token) == (200, "image/png", PNG)
    assert (await download(page["url_private_download"], slack.bot_token))[1] != "text/html"
    for token in (None, slack.app_token):
        assert (await download(url, token))[:2] == (200, "text/html")
    await slack.retract(message)
    assert (await download(url, slack.bot_token))[0] == 404


async def test_a_kept_file_needs_the_scope_and_follows_the_server_to_a_new_port(tmp_path):
    state_file = tmp_path / "slack.json"
    async with DrivenSlack([], state_file=state_file) as slack:
        await slack.say("", files={"a.png": PNG})
    for scopes, content_type in ((["channels:history"], "text/html"), (SCOPES, "image/png")):
        async with DrivenSlack(scopes, state_file=state_file) as slack:
            [message] = await history(AsyncWebClient(slack.bot_token, base_url=slack.api_url))
            url = message["files"][0]["url_private_download"]
            assert (await download(url, slack.bot_token))[:2] == (200, content_type)
