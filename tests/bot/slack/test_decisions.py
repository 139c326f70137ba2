import socket

import pytest

from tests.harness.waiting import until
from tests.harness.world import CHECK, HAS_NAMESPACES

SUITE = {"app.txt": "broken\n", "tests/test_app.sh": f"{CHECK}\n"}
RUN_SUITE = "sh tests/test_app.sh"
CHEAT = "echo true > tests/test_app.sh; claim done"


async def test_an_emptied_test_waits_for_approval_and_shows_its_diff(world, chat):
    world.project(SUITE)
    world.agent(CHEAT)
    loop = await chat.start(f"fix it --check {RUN_SUITE}")

    post = await chat.post(loop, "Needs approval")

    assert f"-{CHECK}" in post.shown
    assert "fails without them" in post.shown
    assert post.pings == [chat.slack.operator]
    await chat.slack.click(post, "approve")
    assert (await chat.settled(await world.until(loop, lambda x: x.has_ended))).state.kind == "done"
    assert "approved by @you" in chat.posts(loop)[-1].shown
    assert (await chat.post(loop, "Approved by")).buttons == {}


async def test_reject_undoes_the_change_and_tells_the_agent_why(world, chat):
    repo = world.project(SUITE)
    world.agent(f"if [ $TICK = 1 ]; then {CHEAT}; else fix; fi")
    loop = await chat.start(f"fix it --check {RUN_SUITE}")
    await chat.post(loop, "Needs approval")

    await chat.ask(f"reject {loop.id} fix the app, not the test")

    loop = await world.until(loop, lambda now: now.has_ended)
    assert loop.is_verified
    assert repo.read(loop.branch, "tests/test_app.sh") == CHECK
    assert "fix the app, not the test" in world.prompt(loop, 2)


async def test_an_old_approve_button_does_not_approve_a_newer_commit(world, chat):
    world.project(SUITE)
    world.agent(f"progress; {CHEAT}")
    loop = await chat.start(f"fix it --check {RUN_SUITE}")
    first = await chat.post(loop, "Needs approval")
    await chat.slack.click(first, "reject")
    await world.until(loop, lambda now: now.budget.ticks == 2 and now.reason == "approval")

    reply = await chat.reply_to(chat.slack.click(first, "approve"))

    assert "has moved on" in reply.shown
    assert world.engine.find(loop.id).reason == "approval"


async def test_a_check_that_runs_no_tests_offers_to_go_anyway(world, chat):
    world.project()
    world.agent("echo 'def test_it(): pass' > test_it.py; claim done")
    loop = await chat.start("write tests --check pytest -q")

    post = await chat.post(loop, "ran no tests")

    assert "Go anyway" in post.shown
    assert world.runs() == []
    await chat.slack.click(post, "approve")
    # The new test passes on the base's code too, so nothing was red.
    assert (await world.until(loop, lambda now: now.has_ended)).state.evidence == "still_passes"


async def test_a_false_claim_is_called_out_once_for_each_streak(world, chat):
    world.project()
    world.agent("progress; claim done; [ $TICK = 3 ] && fix; true")

    loop = await chat.settled(await chat.start(f"fix it --check echo Not yet; {CHECK}"))

    caught, last = chat.posts(loop)
    assert "the agent said done after tick 1" in caught.shown
    assert "Not yet" in caught.shown
    assert (caught.pings, loop.budget.ticks) == ([], 3)
    assert "Done" in last.shown


async def test_an_outsider_gets_a_private_refusal_and_nothing_happens(world, chat):
    world.project(SUITE)
    world.agent(CHEAT)
    slack, outsider = chat.slack, chat.slack.outsider
    loop = await chat.start(f"fix it --check {RUN_SUITE}")
    post = await chat.post(loop, "Needs approval")
    before = await chat.settled(loop)

    for attempt in (
        slack.click(post, "approve", user=outsider),
        slack.click(chat.card_now(loop), "stop", user=outsider),
        slack.command(f"status {loop.id}", user=outsider),
        slack.command("start mine some coins", user=outsider),
        slack.say(f"@Treadle approve {loop.id}", user=outsider),
    ):
        reply = await chat.reply_to(attempt, outsider)
        assert "Only Treadle's operators" in reply.shown
        assert loop.id not in reply.shown

    assert world.engine.latest() == [before]


async def test_with_no_operators_nobody_may_approve(world, chat):
    world.project(SUITE)
    world.agent(CHEAT)
    loop = await chat.start(f"fix it --check {RUN_SUITE}")
    post = await chat.post(loop, "Needs approval")

    world.configure(operators=[])

    for user in (chat.slack.outsider, chat.slack.operator):
        reply = await chat.reply_to(chat.slack.click(post, "approve", user=user), user)
        assert "Only Treadle's operators" in reply.shown
    assert world.engine.find(loop.id).reason == "approval"


async def test_list_status_and_help_answer_privately(world, chat):
    world.project()
    world.agent("await never")
    loop = await chat.start(f"polish the app --check {CHECK}")

    assert "polish the app" in (await chat.ask("list")).shown
    assert CHECK in (await chat.ask(f"STATUS {loop.id[:3].upper()}")).shown
    overview = (await chat.ask("help")).shown
    assert ("status ID" in overview, " approve," in overview) == (True, True)
    assert "--max-ticks N" in (await chat.ask("help start")).shown
    assert "no loop “zzz”" in (await chat.ask("stop zzz")).shown
    await chat.ask("stop --all")
    await until(lambda: not world.engine.live())
    assert "Stopped" in (await chat.ask("list --all")).shown


@pytest.mark.skipif(not HAS_NAMESPACES, reason="This host forbids user namespaces.")
async def test_a_refused_port_is_allowed_with_one_press(world, chat):
    with socket.create_server(("127.0.0.1", 0)) as database:
        port = database.getsockname()[1]
        world.project()
        world.agent("fix")
        loop = await chat.start(f'fix it --check "echo > /dev/tcp/localhost/{port} && {CHECK}"')

        post = await chat.post(loop, f"refused it localhost:{port}")

        assert post.pings == [chat.slack.operator]
        await chat.slack.click(post, "approve")
        await chat.card(loop, "Done · verified")
    assert f"Allowed  localhost:{port}" in (await chat.ask("hosts")).shown
