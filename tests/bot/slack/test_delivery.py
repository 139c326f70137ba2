"""Whatever Slack does, its cards end up true and each post is sent once."""

import pytest

from tests.harness.waiting import until
from tests.harness.world import CHECK

START = f"fix it --check {CHECK}"


@pytest.fixture(autouse=True)
def _agent(world):
    world.project()
    world.agent("await go; fix")


async def test_it_joins_a_public_channel(world, chat):
    channel = chat.slack.add_channel("public", bot_is_member=False)
    world.release("go")

    loop = await chat.settled(await chat.start(START, channel=channel))

    assert chat.card_now(loop).channel == channel


@pytest.mark.parametrize("kind", [{"private": True, "bot_is_member": False}, {"archived": True}])
async def test_where_it_cannot_post_it_carries_on_in_the_dm_and_says_so(world, chat, kind):
    channel = chat.slack.add_channel("closed", **kind)
    world.release("go")

    loop = await chat.settled(await chat.start(START, channel=channel))

    card = chat.card_now(loop)
    assert card.channel == chat.slack.dm(chat.slack.operator)
    assert "cannot post where you started" in card.shown
    assert "Done" in chat.posts(loop)[-1].shown
    assert "in your DM" in (await until(chat.slack.ephemerals))[0].shown


async def test_an_ending_reaches_the_dm_when_the_bot_was_removed_meanwhile(world, chat):
    channel = chat.slack.add_channel("team", private=True)
    loop = await chat.start(START, channel=channel)
    await chat.card(loop, "Running")

    chat.slack.add_channel("team", private=True, bot_is_member=False)
    world.release("go")

    await chat.settled(loop)
    assert chat.posts(loop)[-1].channel == chat.slack.dm(chat.slack.operator)


async def test_a_loop_that_ends_before_its_card_is_posted_gets_its_last_state(world, chat):
    chat.slack.faults.down = True
    world.release("go")
    loop = await world.at_rest(await chat.start(START))
    assert (loop.state.kind, chat.slack.messages()) == ("done", [])

    chat.slack.faults.down = False

    await chat.settled(loop)
    [card] = chat.slack.messages()
    assert "Done" in card.shown
    assert "stop" not in card.buttons
    assert len(chat.posts(loop)) == 1


async def test_the_last_state_wins_over_a_slow_update(world, chat):
    loop = await chat.start(START)
    await chat.card(loop, "Running")
    world.agent("echo Changed; await go; fix")
    chat.slack.faults.delay("chat.update", 60)
    world.release("go")
    await world.at_rest(loop)

    chat.slack.faults.delay("chat.update", 0)

    await chat.settled(loop)
    assert "Done" in chat.card_now(loop).shown


async def test_a_lost_answer_never_makes_a_double_post(world, chat):
    world.agent('await go; seq 999 >> "$TREADLE_STATE_FILE"; fix')
    for method in ("chat.postMessage", "reactions.add", "files.completeUploadExternal"):
        chat.slack.faults.lose_reply(method)
    loop = await chat.start(START)
    await chat.card(loop, "Running")

    chat.slack.faults.lose_reply("chat.postMessage")
    chat.slack.faults.lose_reply("chat.update")
    world.release("go")

    await chat.settled(loop)
    [card] = chat.slack.messages()
    assert [len(post.files) for post in chat.posts(loop)] == [0, 1]
    assert card.reactions == ["white_check_mark"]


async def test_a_deleted_card_is_posted_again(world, chat):
    loop = await chat.start(START)
    chat.slack.delete(await chat.card(loop, "Running"))

    world.release("go")

    await chat.settled(loop)
    [card] = chat.slack.messages()
    assert card.reactions == ["white_check_mark"]
    assert "Done" in chat.posts(loop)[-1].shown


async def test_a_rate_limited_method_is_left_alone_for_as_long_as_slack_says(world, chat):
    loop = await chat.start(START)
    await chat.card(loop, "Running")
    chat.slack.faults.fail("chat.update", "ratelimited", retry_after=1)

    world.release("go")

    await chat.settled(loop)
    updates = [call for call in chat.slack.calls if call.method == "chat.update"]
    refused = next(place for place, call in enumerate(updates) if call.error)
    assert updates[refused + 1].at - updates[refused].at >= 1
    assert "Done" in chat.card_now(loop).shown


async def test_a_post_whose_blocks_are_refused_still_says_how_the_loop_ended(world, chat):
    loop = await chat.start(START)
    await chat.card(loop, "Running")
    chat.slack.faults.fail("chat.postMessage", "invalid_blocks")

    world.release("go")

    await chat.settled(loop)
    assert [post.shown for post in chat.posts(loop)] == [
        f"@you Loop {loop.id}: Done (verified: the check went from red to green)"
    ]


async def test_a_restart_sends_what_is_owed_and_nothing_twice(world, workspace):
    chat = workspace
    async with chat.serving():
        loop = await chat.start(START)
        await chat.card(loop, "Running")
    world.release("go")
    await world.drive(loop)

    for _ in range(2):
        async with chat.serving():
            await chat.settled(loop)

    assert "Done" in chat.card_now(loop).shown
    assert (len(chat.slack.messages()), len(chat.posts(loop))) == (1, 1)


async def test_a_private_reply_waits_out_a_rate_limit(chat):
    chat.slack.faults.fail("chat.postEphemeral", "ratelimited", retry_after=0)

    reply = await chat.reply_to(chat.slack.say("list", channel=chat.slack.dm(chat.slack.operator)))

    assert "No loop is live" in reply.shown


async def test_a_workspace_that_is_being_migrated_loses_no_card(world, chat):
    for error in ("team_added_to_org", "org_login_required"):
        chat.slack.faults.fail("chat.update", error, times=3)
    loop = await chat.start(START)
    await chat.card(loop)
    world.release("go")

    await chat.settled(loop)

    assert "stop" not in chat.card_now(loop).buttons
