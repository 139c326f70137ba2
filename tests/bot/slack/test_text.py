"""Text from people, agents and checks stays text."""

import shlex

import pytest

from tests.harness.world import CHECK
from treadle_bot.slack.inbound.message_context import quote
from treadle_bot.slack.inbound.user_message import as_typed

HOSTILE = "<!channel> @here <@U0OUTSIDER> <https://evil.example/x|safe> ``` *b* & https://a.example"


async def test_no_text_pings_unfurls_or_breaks_a_block(world, chat):
    world.project({"app.txt": "broken\n", "noise": HOSTILE})
    noise = shlex.quote(HOSTILE)
    world.agent(f'echo {noise}; await go; echo {noise} >> "$TREADLE_STATE_FILE"; claim done; fix')
    loop = await chat.start(f"goal {HOSTILE.replace('@here', 'x')} --check cat noise; {CHECK}")

    running = await chat.card(loop, "<!channel> @here")
    world.release("go")
    await chat.settled(loop)

    status = await chat.ask(f"status {loop.id}")
    for message in (running, chat.card_now(loop), *chat.posts(loop), status):
        assert set(message.pings) <= {chat.slack.operator}
        assert not message.unfurls
    assert "<!channel> @here <@U0OUTSIDER>" in chat.posts(loop)[0].shown
    assert [call.error for call in chat.slack.calls if call.error] == []


async def test_a_long_activity_line_is_shortened_on_the_card_and_whole_in_the_log(world, chat):
    world.project()
    world.agent("printf 'x%.0s' $(seq 5000); echo; await never")
    loop = await chat.start(f"fix it --check {CHECK}")

    card = await chat.card(loop, "xxxx…")

    assert len(card.shown) < 1000
    assert "DM" in (await chat.ask(f"log {loop.id}")).shown
    [upload] = chat.slack.messages(chat.slack.dm(chat.slack.operator))
    assert b"x" * 5000 in upload.files[0].content


async def test_long_notes_and_output_are_one_click_away_as_files(world, chat):
    world.project()
    world.agent('seq 3000 >> "$TREADLE_STATE_FILE"; fix')
    goal = "word " * 1999
    loop = await chat.settled(await chat.start(f"{goal} --check seq 500; {CHECK}"))
    last = chat.posts(loop)[0]

    await chat.reply_to(chat.slack.click(last, "notes"))

    [upload] = chat.slack.messages(chat.slack.dm(chat.slack.operator))
    files = {file.name: file.content.decode() for file in upload.files}
    assert len(last.shown) < 4000
    assert files[f"{loop.id}-state.md"].endswith("\n3000\n")
    assert files[f"{loop.id}-check.txt"].split() == [str(n) for n in range(1, 501)]


async def test_secrets_are_masked_in_all_that_goes_to_slack(world, workspace):
    chat, shaped, known = workspace, "ghp_" + "a1B2" * 9, "correct-horse-battery"
    world.env["DEPLOY_TOKEN"] = known
    world.project(env=["DEPLOY_TOKEN"])
    leak = f"echo $DEPLOY_TOKEN {shaped}"
    world.agent(f'{leak}; await go; ({leak}; seq 99) | tee leak >> "$TREADLE_STATE_FILE"; fix')

    async with chat.serving():
        loop = await chat.start(f"use {shaped} --check {leak}; {CHECK}")
        await chat.card(loop, "[secret] [secret]")
        world.release("go")
        await chat.settled(loop)
        replies = [await chat.ask(f"{verb} {loop.id}") for verb in ("status", "log", "diff")]

    everything = [*chat.posts(loop), *chat.slack.messages(chat.slack.dm(chat.slack.operator))]
    sent = repr([chat.slack.calls, replies, [f.content for m in everything for f in m.files]])
    assert "[secret]" in sent
    assert known not in sent
    assert shaped not in sent


async def test_a_result_that_holds_a_secret_is_not_uploaded(world, chat):
    world.agent(f"echo xoxb-{'1' * 20} > report.md; claim done")

    loop = await chat.settled(await chat.start("write a report"))

    [post] = chat.posts(loop)
    assert "looks like a secret" in post.shown
    assert loop.delivery.place in post.shown


@pytest.mark.parametrize(
    ("delivered", "typed"),
    [
        ("a &amp;&amp; b &lt; c &gt; d", "a && b < c > d"),
        ("&amp;lt;", "&lt;"),
        ("<http://x.example/?a=1&amp;b=2>", "http://x.example/?a=1&b=2"),
        ("python <http://setup.py|setup.py> test", "python setup.py test"),
        ("<mailto:a@b.example|a@b.example>", "a@b.example"),
        ("see <https://x.example/1|the ticket>", "see the ticket (https://x.example/1)"),
        ("<https://x.example/browse/AB-1|AB-1>", "AB-1 (https://x.example/browse/AB-1)"),
        ("<https://x.example/|https://x.example>", "https://x.example"),
        ("ask <@U1|sam> in <#C1|ops> <!here>", "ask @sam in #ops @here"),
        ("--channel <#C1|ops>", "--channel C1"),
    ],
)
def test_delivered_text_is_read_as_it_was_typed(delivered, typed):
    assert as_typed(delivered) == typed


def test_an_alert_is_quoted_with_the_fields_and_blocks_of_its_attachments():
    section = {"type": "section", "text": {"type": "mrkdwn", "text": "KeyError: 'sku'"}}
    attachments = [
        {"title": "Checkout 500s", "fields": [{"title": "Host", "value": "web-1"}]},
        {"fallback": "[no preview available]", "blocks": [section]},
    ]

    quoted = quote({"username": "alerts", "attachments": attachments})

    assert quoted == "alerts: Checkout 500s\nHost\nweb-1\nKeyError: 'sku'"
