"""From a command in Slack to a merged pull request."""

import pytest

from tests.harness.github import shipping_to_github
from tests.harness.github.scene import as_an_app, signing_with_ssh
from tests.harness.waiting import until
from tests.harness.world import CHECK, proposing
from treadle_core.features.review.state import ReviewState
from treadle_core.features.shipping.state import ShippingState

# Each run says that it has begun, and waits for the test to let it go on.
WORKER = """
signal tick-$TICK; await go-tick-$TICK
fix; progress; claim done; report '{"cost_usd": 0.25}'
"""
REVIEWER = """
signal review-$RUN; await go-review-$RUN
if [ $RUN = 1 ]; then object revise "say why it is fixed"; else accept; fi
"""


@pytest.fixture
def github(world):
    world.agent(WORKER, reviewer=REVIEWER)
    with shipping_to_github(world) as hub:
        world.configure(projects={"shop": {"follow_comments": True}})
        yield hub


async def play(world, chat, github, between_steps):
    async def step(name):
        await world.signalled(name)
        await between_steps(lambda: world.release(f"go-{name}"))

    async def shipped_after(tick):
        await step(f"tick-{tick}")
        await step(f"review-{tick}")
        return await world.until(loop, lambda now: now.reason == "pull_request")

    loop = await chat.start("fix the app --ship")
    await step("tick-1")
    await step("review-1")
    await chat.post(loop, "say why it is fixed")
    assert github.pulls == []

    first = (await shipped_after(2))[ShippingState].shipment.commit
    [pull] = github.pulls
    await between_steps(lambda: github.check(first, "failure", log="the total is off\n"))
    await shipped_after(3)
    await between_steps(lambda: github.say(pull, "writer", "add a changelog"))
    last = (await shipped_after(4))[ShippingState].shipment.commit
    await between_steps(lambda: github.merge(pull))

    await chat.post(loop, "is merged")
    await chat.card(loop, "Merged")
    loop = await chat.settled(loop)
    assert loop.is_verified
    assert (len(github.pulls), pull.last_head, loop[ReviewState].last_round.commit) == (
        1,
        last,
        last,
    )
    assert github.git("show", "main:work.txt").splitlines() == [f"tick {n}" for n in (1, 2, 3, 4)]
    assert (len(world.runs()), len(world.briefs("reviewer")), loop.cost) == (4, 4, 1)
    for tick, news in enumerate(("say why it is fixed", "the total is off", "add a changelog"), 2):
        assert news in world.prompt(loop, tick)
    posts = [post.shown for post in chat.posts(loop)]
    for news in ("Sent back by review", "CI failed: tests", "writer commented", "is merged"):
        assert sum(news in post for post in posts) == 1


async def test_a_change_is_revised_shipped_mended_and_merged(world, github, chat):
    async def go_on(act):
        act()

    await play(world, chat, github, go_on)


async def test_it_is_the_same_with_a_kill_between_every_two_steps(world, workspace, github):
    server = await workspace.spawn_server()

    async def kill_meanwhile(act):
        nonlocal server
        assert server.poll() is None, "The server died by itself."
        server.kill()
        server.wait()
        act()
        server = await workspace.spawn_server()

    await play(world, workspace, github, kill_meanwhile)


async def test_a_sentence_becomes_a_merge_under_strict_rules(
    world, workspace, github, specification
):
    as_an_app(world, github)
    trusting = signing_with_ssh(world)
    github.require(
        "required_status_checks", "required_linear_history", "required_signatures", "merge_queue"
    )
    world.configure(projects={"shop": {"auto_merge": True, "sign_off": True}})
    world.agent(
        'fix; progress; title "fix: part $TICK"; note Summary "Did part $TICK."; claim done',
        assistant=proposing(("Fix the app", CHECK), goal="Mend the app"),
    )
    chat, server = workspace, await workspace.spawn_server()

    async def pushed_after(commit):
        def is_new(now):
            return now.reason == "pull_request" and now.commit != commit

        return (await world.until(loop, is_new)).commit

    await chat.slack.say("@Treadle fix the app")
    [loop] = await until(world.engine.live)
    await chat.slack.click(await chat.post(loop, "Here is a plan"), "approve")
    await chat.slack.click(await chat.post(loop, "Done · verified"), "ship")
    first = await pushed_after(None)
    [pull] = github.pulls

    run = github.workflow(first, "failure", log="the total is off\n")
    await until(lambda: run["run_attempt"] == 2)
    github.workflow(first, "failure", log="the total is off\n")
    second = await pushed_after(first)

    server.kill()
    server.wait()
    github.say(pull, "writer", "add a changelog", "lines", path="app.txt", line=1)
    await workspace.spawn_server()
    third = await pushed_after(second)

    github.push("main", {"other.txt": "theirs\n"})
    github.workflow(third, "success")
    fourth = await pushed_after(third)

    flaky = github.workflow(fourth, "failure")
    await until(lambda: flaky["run_attempt"] == 2)
    github.workflow(fourth, "success")
    await chat.card(loop, "in the merge queue")
    github.git(*trusting, "verify-commit", first, second, third, fourth)
    github.merge(pull, "squash")
    await chat.post(loop, "Merged")

    assert (await chat.settled(loop)).is_verified
    assert (len(world.runs()), github.tips_ever(pull.branch)) == (3, [first, second, third, fourth])
    assert f"Pushed {third}. The agent says:\n\nDid part 3." in pull.said["lines"][1]["body"]
    posts = [post.shown for post in chat.posts(loop)]
    for news, times in {"Shipped ·": 1, "Fix pushed": 2, "Brought up to date": 1}.items():
        assert sum(news in post for post in posts) == times
    assert not any("is open" in post for post in posts)
    made_up = ("GET", "/user", None, 200, {"nick": "x"})
    assert specification.problems(github.exchanges) == []
    assert specification.problems([made_up])
    assert specification.problems([("POST", "/api/graphql", {"query": "{ nick }"}, 200, {})])
