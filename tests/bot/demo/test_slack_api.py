"""The local Slack's Web API, through the real client."""

import asyncio
import stat
from collections.abc import AsyncIterator, Awaitable
from pathlib import Path

import aiohttp
import pytest
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from tests.harness.slack import DrivenSlack
from treadle_bot.demo.slack_server.api.router import RateLimits
from treadle_bot.demo.slack_server.protocol import TooManyRequests

SCOPES = ["channels:history", "channels:join", "chat:write", "files:write", "reactions:write"]
GENERAL = DrivenSlack.general


def client_of(slack: DrivenSlack, token: str | None = None) -> AsyncWebClient:
    return AsyncWebClient(token or slack.bot_token, base_url=slack.api_url, retry_handlers=[])


@pytest.fixture
async def slack() -> AsyncIterator[DrivenSlack]:
    async with DrivenSlack(SCOPES, rate_limits=False) as slack:
        yield slack


@pytest.fixture
def client(slack):
    return client_of(slack)


async def refused(call: Awaitable):
    with pytest.raises(SlackApiError) as caught:
        await call
    return caught.value.response


async def error_of(call: Awaitable) -> str:
    return (await refused(call))["error"]


async def post(client, text="hello", **arguments) -> str:
    return (await client.chat_postMessage(channel=GENERAL, text=text, **arguments))["ts"]


def plain(text):
    return {"type": "plain_text", "text": text}


def section(text, **flags):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, **flags}}


def button(action_id="stop", label="Stop", **more):
    return {"type": "button", "action_id": action_id, "text": plain(label), **more}


def actions(*buttons):
    return {"type": "actions", "elements": list(buttons)}


def rich(*spans, kind="rich_text_section"):
    return {"type": "rich_text", "elements": [{"type": kind, "elements": list(spans)}]}


async def test_auth_test_names_the_bot_and_its_scopes(slack, client):
    answer = await client.auth_test()
    assert (answer["team_id"], answer["user_id"]) == (slack.team_id, slack.bot_user_id)
    assert answer.headers["x-oauth-scopes"].split(",") == SCOPES


async def test_wrong_tokens_and_unknown_methods_are_refused(slack, client):
    assert await error_of(client_of(slack, "xoxb-wrong").auth_test()) == "invalid_auth"
    assert await error_of(AsyncWebClient(base_url=slack.api_url).auth_test()) == "not_authed"
    opening = client.apps_connections_open(app_token=slack.bot_token)
    assert await error_of(opening) == "not_allowed_token_type"
    assert await error_of(client.users_list()) == "unknown_method"


async def test_history_needs_the_scope_of_the_channels_kind(slack, client):
    answer = await refused(client.conversations_history(channel=slack.add_channel("p", True)))
    assert (answer["error"], answer["needed"]) == ("missing_scope", "groups:history")
    assert answer["provided"] == ",".join(SCOPES)


async def test_a_form_body_is_read_like_json(slack):
    form = {"token": slack.bot_token, "channel": GENERAL, "blocks": '[{"type": "divider"}]'}
    async with aiohttp.request("POST", f"{slack.api_url}chat.postMessage", data=form) as response:
        assert (await response.json())["ok"]
    assert slack.messages()[0].blocks == [{"type": "divider"}]
    assert "token" not in slack.calls[0].arguments


@pytest.mark.parametrize(
    ("channel", "error"),
    [
        ({"bot_is_member": False}, "not_in_channel"),
        ({"bot_is_member": False, "private": True}, "channel_not_found"),
        ({"archived": True}, "is_archived"),
    ],
)
async def test_posting_follows_membership(slack, client, channel, error):
    other = slack.add_channel("other", **channel)
    assert await error_of(client.chat_postMessage(channel=other, text="hi")) == error


async def test_the_bot_can_join_only_public_channels(slack, client):
    public = slack.add_channel("public", bot_is_member=False)
    await client.conversations_join(channel=public)
    assert (await client.chat_postMessage(channel=public, text="hi"))["ok"]
    private = slack.add_channel("private", private=True, bot_is_member=False)
    assert await error_of(client.conversations_join(channel=private)) == "channel_not_found"


async def test_a_user_id_opens_the_dm_but_does_not_update_it(slack, client):
    answer = await client.chat_postMessage(channel=slack.outsider, text="hi")
    assert answer["channel"] == slack.dm(slack.outsider)
    update = client.chat_update(channel=slack.outsider, ts=answer["ts"], text="again")
    assert await error_of(update) == "channel_not_found"


@pytest.mark.parametrize(
    "blocks",
    [
        [{"type": "divider"}] * 51,
        [section("")],
        [section("x" * 3001)],
        [section("x", emoji=True)],
        [{"type": "section"}],
        [{"type": "section", "fields": [plain("x")] * 11}],
        [{"type": "header", "text": plain("x" * 151)}],
        [{"type": "header", "text": {"type": "mrkdwn", "text": "x"}}],
        [{"type": "context", "elements": []}],
        [{"type": "progress"}],
        [{"type": "divider", "block_id": "a"}] * 2,
        [actions(button(), button())],
        [actions(button(label="x" * 76))],
        [actions(button(style="default"))],
        [actions(button(confirm={"title": plain("Sure?")}))],
        [rich({"type": "text", "text": ""})],
        [rich({"type": "emoji", "name": "x"}, kind="rich_text_preformatted")],
    ],
)
async def test_malformed_blocks_are_refused_with_a_reason(slack, client, blocks):
    answer = await refused(post(client, blocks=blocks))
    assert answer["error"] == "invalid_blocks"
    assert answer["response_metadata"]["messages"]
    assert slack.messages() == []


async def test_a_message_reads_as_a_person_would_see_it(slack, client):
    blocks = [
        section(":eyes: *Run _now_* for <@U0OPERATOR>: `a_b &amp;&amp; *c*`\n```x &lt; y```"),
        section("snake_case_name, 2 * 3 * 4 and <https://example.com|a link>"),
        rich({"type": "text", "text": "&amp; *as is*", "style": {"bold": True}}),
        actions(button(value="7")),
    ]
    await post(client, "fallback", blocks=blocks)
    [message] = slack.messages()
    assert message.shown.splitlines() == [
        "👀 Run now for @you: a_b && *c*",
        "x < y",
        "snake_case_name, 2 * 3 * 4 and a link",
        "&amp; *as is*",
        "Stop",
    ]
    assert message.buttons == {"stop": "7"}


@pytest.mark.parametrize(
    ("content", "pings"),
    [
        ({"text": "<!channel> <@U0OUTSIDER|guest>"}, ["channel", "U0OUTSIDER"]),
        ({"text": "&lt;!channel&gt; @here"}, []),
        ({"text": "@here", "link_names": True}, ["here"]),
        ({"blocks": [section("hi @everyone")]}, ["everyone"]),
        ({"blocks": [section("hi @everyone", verbatim=True)]}, []),
        ({"blocks": [section("<!here>", verbatim=True)]}, ["here"]),
        ({"blocks": [rich({"type": "text", "text": "<!here> @here"})]}, []),
        ({"blocks": [rich({"type": "user", "user_id": "U0OPERATOR"})]}, ["U0OPERATOR"]),
    ],
)
async def test_pings_are_those_that_slack_would_send(slack, client, content, pings):
    await post(client, **content)
    assert slack.messages()[0].pings == pings


async def test_a_link_unfurls_unless_both_flags_forbid_it(slack, client):
    link = "https://example.com/?secret"
    await post(client, "no link")
    await post(client, link, unfurl_links=False)
    await post(client, link, unfurl_links=False, unfurl_media=False)
    updated = await post(client, unfurl_links=False, unfurl_media=False)
    await client.chat_update(channel=GENERAL, ts=updated, text=link)
    assert [message.unfurls for message in slack.messages()] == [False, True, False, True]


async def test_a_text_only_update_drops_blocks_and_keeps_metadata(slack, client):
    metadata = {"event_type": "card", "event_payload": {"loop": 7}}
    ts = await post(client, blocks=[actions(button())], metadata=metadata)
    [before] = slack.messages()
    await client.chat_update(channel=GENERAL, ts=ts, text="plain")
    [after] = slack.messages()
    assert (after.shown, after.blocks, after.metadata) == ("plain", [], metadata)
    assert "stop" in before.buttons


async def test_updates_are_refused_where_slack_refuses_them(slack, client):
    def update(ts, text="new"):
        return error_of(client.chat_update(channel=GENERAL, ts=ts, text=text))

    ts = await post(client)
    assert await update(ts, "é" * 2001) == "msg_too_long"
    slack.delete(slack.messages()[0])
    assert await update(ts) == "message_not_found"
    assert await update((await slack.say("mine")).ts) == "cant_update_message"
    whisper = await client.chat_postEphemeral(channel=GENERAL, user=slack.operator, text="psst")
    assert await update(whisper["message_ts"]) == "message_not_found"
    assert [message.text for message in slack.ephemerals()] == ["psst"]


async def test_a_reaction_is_added_and_removed_once(slack, client):
    reaction = {"channel": GENERAL, "timestamp": await post(client), "name": "eyes"}
    await client.reactions_add(**reaction)
    assert slack.messages()[0].reactions == ["eyes"]
    assert await error_of(client.reactions_add(**reaction)) == "already_reacted"
    await client.reactions_remove(**reaction)
    assert await error_of(client.reactions_remove(**reaction)) == "no_reaction"


async def test_history_pages_newest_first_with_broadcast_replies(client):
    stamps = [await post(client, str(number)) for number in range(3)]
    await post(client, "quiet", thread_ts=stamps[0])
    await post(client, "loud", thread_ts=stamps[0], reply_broadcast=True)
    pages = await client.conversations_history(channel=GENERAL, limit=3)
    texts = [[message["text"] for message in page["messages"]] async for page in pages]
    assert texts == [["loud", "2", "1"], ["0"]]
    for inclusive, expected in [(False, ["1"]), (True, ["2", "1", "0"])]:
        page = await client.conversations_history(
            channel=GENERAL, oldest=stamps[0], latest=stamps[2], inclusive=inclusive
        )
        assert [message["text"] for message in page["messages"]] == expected


async def test_replies_lead_with_the_root_and_give_metadata_on_request(client):
    root = await post(client, "root")
    first = await post(client, "first", thread_ts=root)
    metadata = {"event_type": "note", "event_payload": {"id": 1}}
    await post(client, "second", thread_ts=root, metadata=metadata)
    query = {"channel": GENERAL, "ts": root, "oldest": first}
    brief = (await client.conversations_replies(**query))["messages"]
    full = (await client.conversations_replies(**query, include_all_metadata=True))["messages"]
    assert [message["text"] for message in brief] == ["root", "second"]
    assert (brief[1]["metadata"], full[1]["metadata"]) == ({"event_type": "note"}, metadata)


async def test_a_deleted_root_leaves_a_thread_only_if_it_had_replies(slack, client):
    lone, answered = await post(client), await post(client)
    await post(client, "reply", thread_ts=answered)
    for message in slack.messages():
        slack.delete(message)
    assert await error_of(client.conversations_replies(channel=GENERAL, ts=lone)) == (
        "thread_not_found"
    )
    thread = await client.conversations_replies(channel=GENERAL, ts=answered)
    assert thread["messages"][0]["subtype"] == "tombstone"
    await post(client, "stray", thread_ts=lone)
    assert [message.text for message in slack.messages()] == ["stray"]


@pytest.mark.filterwarnings("ignore:Sending a large body")
async def test_files_are_shared_in_one_message_and_only_once(slack, client):
    root = await post(client)
    uploads = [
        {"filename": "a.diff", "content": "+a"},
        {"filename": "b", "file": b"\xff" * 3_000_000},
    ]
    answer = await client.files_upload_v2(file_uploads=uploads, channel=GENERAL, thread_ts=root)
    [reply] = slack.thread(slack.messages()[0])
    assert [(file.name, len(file.content)) for file in reply.files] == [("a.diff", 2), ("b", 3e6)]
    thread = await client.conversations_replies(channel=GENERAL, ts=root)
    assert thread["messages"][1]["files"] == answer["files"]
    again = client.files_completeUploadExternal(files=[{"id": reply.files[0].id}])
    assert await error_of(again) == "file_not_found"
    empty = client.files_getUploadURLExternal(filename="empty", length=0)
    assert await error_of(empty) == "invalid_arguments"


async def test_going_over_a_tier_gives_429_for_that_method_alone():
    async with DrivenSlack(SCOPES) as slack:
        client = client_of(slack)
        reaction = {"channel": GENERAL, "timestamp": await post(client), "name": "x"}
        for _ in range(20):
            assert await error_of(client.reactions_remove(**reaction)) == "no_reaction"
        answer = await refused(client.reactions_remove(**reaction))
        assert (answer.status_code, answer["error"]) == (429, "ratelimited")
        assert int(answer.headers["Retry-After"]) > 0
        assert (await client.reactions_add(**reaction))["ok"]


def test_a_channel_takes_a_burst_of_three_posts_then_one_a_second():
    clock = iter([0, 0, 0, 0, 0, 1, 1])
    limits = RateLimits(enforced=True, clock=lambda: next(clock))
    for _ in range(3):
        limits.admit_post("busy")
    with pytest.raises(TooManyRequests):
        limits.admit_post("busy")
    limits.admit_post("quiet")
    limits.admit_post("busy")
    with pytest.raises(TooManyRequests):
        limits.admit_post("busy")


def test_a_call_is_admitted_again_when_retry_after_has_passed():
    clock = iter([0, 20, 60])
    limits = RateLimits(enforced=True, clock=lambda: next(clock))
    limits.admit_call("method", 1)
    with pytest.raises(TooManyRequests) as caught:
        limits.admit_call("method", 1)
    assert caught.value.retry_after == 40
    limits.admit_call("method", 1)


async def test_planned_failures_come_in_order_and_are_logged(slack, client):
    slack.faults.fail("chat.postMessage")
    slack.faults.fail("chat.postMessage", "ratelimited", retry_after=7)
    await refused(post(client))
    assert (await refused(post(client))).headers["Retry-After"] == "7"
    slack.faults.down = True
    assert (await refused(post(client))).status_code == 503
    slack.faults.down = False
    await post(client)
    errors = [call.error for call in slack.calls]
    assert errors == ["internal_error", "ratelimited", "service_unavailable", None]
    assert len(slack.messages()) == 1


async def test_a_lost_reply_still_posts(slack, client):
    slack.faults.lose_reply("chat.postMessage")
    with pytest.raises(aiohttp.ClientConnectionError):
        await post(client, "lost")
    await post(client, "kept")
    assert [message.text for message in slack.messages()] == ["lost", "kept"]


async def test_a_delayed_reply_is_held_until_the_delay_is_lifted(slack, client):
    slack.faults.delay("chat.postMessage", 3600)
    posting = asyncio.create_task(post(client))
    while not slack.messages():
        await client.auth_test()
    await client.auth_test()
    assert not posting.done()
    slack.faults.delay("chat.postMessage", 0)
    assert await posting == slack.messages()[0].ts


async def test_messages_and_files_survive_a_restart_in_a_private_file(tmp_path: Path):
    state_file = tmp_path / "local" / "slack.json"
    async with DrivenSlack(SCOPES, state_file=state_file) as slack:
        team = slack.add_channel("team")
        await client_of(slack).files_upload_v2(filename="a", file=b"\xff\0", channel=team)
        await post(client_of(slack), blocks=[actions(button())])
        before = slack.messages(team) + slack.messages()
    async with DrivenSlack(SCOPES, state_file=state_file) as slack:
        assert slack.messages(team) + slack.messages() == before
        await client_of(slack).chat_postMessage(channel=team, text="still a member")
    assert stat.S_IMODE(state_file.stat().st_mode) == 0o600
    assert list(state_file.parent.iterdir()) == [state_file]


async def test_a_damaged_state_file_is_set_aside(tmp_path: Path):
    (tmp_path / "slack.json").write_text("{")
    async with DrivenSlack(SCOPES, state_file=tmp_path / "slack.json") as slack:
        assert slack.messages() == []
    assert (tmp_path / "slack.json.damaged").read_text() == "{"


async def test_opening_a_dm_takes_one_person_and_its_own_scope(client):
    assert (await refused(client.conversations_open(users="U1")))["needed"] == "im:write"
    async with DrivenSlack(["im:write"]) as slack:
        client = client_of(slack)
        first = await client.conversations_open(users=slack.outsider)
        again = await client.conversations_open(users=[slack.outsider])
        assert first["channel"] == again["channel"] == {"id": slack.dm(slack.outsider)}
        assert (first["already_open"], again["already_open"]) == (None, True)
        assert await error_of(client.conversations_open(users="S1")) == "user_not_found"
        assert await error_of(client.conversations_open(users="U1,U2")) == "missing_scope"
        assert await error_of(client.conversations_open(users="")) == "users_list_not_supplied"


async def test_a_user_group_lists_its_latest_members(client):
    unscoped = await refused(client.usergroups_users_list(usergroup="S1"))
    assert unscoped["needed"] == "usergroups:read"
    async with DrivenSlack(["usergroups:read"]) as slack:
        client, group = client_of(slack), slack.add_group("oncall", [slack.operator])
        assert slack.add_group("oncall", [slack.outsider]) == group
        assert (await client.usergroups_users_list(usergroup=group))["users"] == [slack.outsider]
        assert await error_of(client.usergroups_users_list(usergroup="S1")) == "no_such_subteam"
