"""What CI, reviewers, branch rules and tokens do to a pull request, and what is said of it."""

import asyncio
import random
from itertools import pairwise

import pytest

from tests.core.features.shipping.test_following import polls, shipped_again
from tests.harness.github import TOKEN
from tests.harness.github.scene import as_an_app
from tests.harness.waiting import until
from tests.harness.world import ticks
from treadle_core.errors import Refused
from treadle_core.features.shipping.state import ShippingState
from treadle_core.forges.github.merging import Merging
from treadle_core.loop.events import Pause, Stop

pytestmark = pytest.mark.slow

FINE_GRAINED = dict.fromkeys(
    ["contents", "pull_requests", "issues", "statuses", "actions"], "write"
)


@pytest.mark.parametrize("scopes", [{}, {TOKEN: FINE_GRAINED}], ids=["classic", "fine-grained"])
async def test_failed_ci_runs_again_once_before_the_agent_does(world, github, scopes):
    github.scopes = scopes
    loop = await world.run(ship=True)
    run = github.workflow(loop.commit, "failure", log="by chance\n")

    async with world.driving():
        await until(lambda: run["run_attempt"] == 2)
        await polls(github)
        assert len(world.runs()) == 1
        github.workflow(loop.commit, "failure", log="for real\n")
        loop = await shipped_again(world, loop)

    assert "for real" in world.prompt(loop, 2)
    assert github.count("POST", "/rerun-failed-jobs") == 1


async def test_a_workflow_with_no_check_run_is_not_green(world, github):
    world.configure(projects={"shop": {"auto_merge": True}})
    loop = await world.run(ship=True)
    github.check(loop.commit, "success", name="lint")
    github.workflow(loop.commit, None, has_a_job=False)

    async with world.driving():
        await polls(github, 4)
        github.workflow(loop.commit, "startup_failure", has_a_job=False)
        loop = await shipped_again(world, loop)

    assert "CI failed: CI" in world.prompt(loop, 2)
    assert not github.pulls[0].merged


async def test_red_ci_and_no_change_need_a_person_until_ci_turns_green(world, github):
    world.agent(ticks("fix; claim done", "note Summary 'The runner is down.'; claim done"))
    loop = await world.run(ship=True)
    github.check(loop.commit, "failure")

    async with world.driving():
        assert (await world.until(loop, lambda now: now.needs_a_person)).reason == "ci"
        shown = (await world.cli("status", loop.id)).stdout
        github.check(loop.commit, "success")
        await world.until(loop, lambda now: now.reason == "pull_request")

    assert "CI is red, and the agent changed nothing" in shown
    assert "The runner is down." in shown


async def test_a_comment_that_leads_to_no_change_is_told_why(world, github):
    world.configure(projects={"shop": {"follow_comments": True}})
    why = 'note Replies "- $(grep -o "line:[0-9]*" $TRACES/prompt-*-2): it is public, @all"'
    world.agent(ticks("fix; claim done", f"{why}; claim done"))
    loop = await world.run(ship=True)
    [pull] = github.pulls
    asked = github.say(pull, "writer", "rename this", "lines", path="app.txt", line=1)

    async with world.driving():
        assert (await world.until(loop, lambda now: now.needs_a_person)).reason == "ci"
        await world.cli("approve", loop.id)
        await polls(github)

    _, reply = pull.said["lines"]
    assert reply["in_reply_to_id"] == asked["id"]
    assert reply["body"].endswith(
        "Nothing was changed. The agent says:\n\nit is public, @\u200ball"
    )
    assert (world.engine.find(loop.id).reason, len(world.runs())) == ("pull_request", 2)


async def test_a_stopped_loop_learns_that_its_pull_request_was_merged(world, github):
    loop = await world.run(ship=True)
    await world.cli("stop", loop.id)
    github.merge(github.pulls[0])

    async with world.driving():
        await world.until(loop, lambda now: now.is_verified)

    assert "Merged · verified" in (await world.cli("status", loop.id)).stdout


async def test_a_linear_history_is_merged_by_a_squash(world, github):
    github.require("required_linear_history")
    world.configure(projects={"shop": {"auto_merge": True}})
    loop = await world.run(ship=True)
    github.check(loop.commit, "success")

    async with world.driving():
        await world.until(loop, lambda now: now.is_verified)

    assert (github.count("PUT", "/merge"), github.git("rev-list", "--merges", "main")) == (1, "")


async def ready_for_the_queue(world, github):
    github.require("merge_queue")
    world.configure(projects={"shop": {"auto_merge": True}})
    loop = await world.run(ship=True)
    github.check(loop.commit, "success")
    return loop


async def test_a_pull_request_that_the_queue_drops_needs_a_person(world, github):
    loop = await ready_for_the_queue(world, github)

    async with world.driving():
        await world.until(loop, lambda now: now[ShippingState].pull_request.is_queued)
        github.pulls[0].is_queued = False
        loop = await world.until(loop, lambda now: now.needs_a_person)

    assert "taken out of the merge queue" in loop.state.reason.detail


@pytest.mark.parametrize("is_watched", [True, False])
@pytest.mark.parametrize("verb", ["stop", "pause"])
async def test_a_loop_that_is_held_back_leaves_the_merge_queue(world, github, verb, is_watched):
    loop = await ready_for_the_queue(world, github)

    async with world.driving():
        await world.until(loop, lambda now: now[ShippingState].pull_request.is_queued)
        if is_watched:
            world.engine.control(loop.id, {"stop": Stop, "pause": Pause}[verb](by="me"))
            await world.until(loop, lambda now: not now[ShippingState].pull_request.is_queued)
    if not is_watched:
        await world.cli(verb, loop.id)

    assert (github.pulls[0].is_queued, github.pulls[0].state) == (False, "open")


@pytest.mark.parametrize("why", ["a review", "the configuration"])
async def test_a_pull_request_that_is_no_longer_due_leaves_the_merge_queue(world, github, why):
    loop = await ready_for_the_queue(world, github)

    async with world.driving():
        await world.until(loop, lambda now: now[ShippingState].pull_request.is_queued)
        if why == "a review":
            github.say(github.pulls[0], "writer", "No.", "reviews", state="CHANGES_REQUESTED")
        else:
            world.configure(projects={"shop": {"auto_merge": False}})
        await world.until(loop, lambda now: not now[ShippingState].has_asked_the_queue)
        await polls(github)

    assert not github.pulls[0].is_queued


@pytest.mark.parametrize("is_stopped", [False, True])
async def test_a_push_that_was_merged_before_it_was_recorded_counts(world, github, is_stopped):
    loop = await world.run(ship=True)
    github.fail("PATCH", "/pulls/1", 422, times=99)

    async with world.driving():
        await world.cli("say", loop.id, "Add one more thing.")
        loop = await shipped_again(world, loop)
        if is_stopped:
            await world.cli("stop", loop.id)
        github.merge(github.pulls[0])
        loop = await world.until(loop, lambda now: now[ShippingState].is_merged and now.has_ended)

    assert (loop[ShippingState].shipment.commit, loop.is_verified) == (loop.commit, True)


@pytest.mark.parametrize(("auto_merge", "who"), [(True, "by Treadle"), (False, "by a person")])
async def test_the_card_says_who_will_merge(world, github, auto_merge, who):
    world.configure(projects={"shop": {"auto_merge": auto_merge}})
    loop = await world.run(ship=True)

    async with world.driving():
        await polls(github)

    assert f"merge, {who}" in (await world.cli("status", loop.id)).stdout


async def test_a_push_is_told_even_if_its_pull_request_cannot_be_opened(world, github):
    github.fail("POST", "/pulls", 502, times=99)
    loop = await world.run(ship=True)
    waiting = (await world.cli("status", loop.id)).stdout

    stopped = await world.json("stop", loop.id)

    assert stopped["shipped_commit"] == github.git("rev-parse", f"treadle/{loop.id}")
    for shown in (waiting, (await world.cli("status", loop.id)).stdout):
        assert f"{loop.commit[:10]} is on treadle/{loop.id}" in shown


async def test_a_loop_that_is_steered_leaves_the_merge_queue_while_it_works(world, github):
    loop = await ready_for_the_queue(world, github)
    world.agent("sleep 600")

    async with world.driving():
        await world.until(loop, lambda now: now[ShippingState].pull_request.is_queued)
        await world.cli("say", loop.id, "Wait, rename it first.")
        loop = await world.until(loop, lambda now: not now[ShippingState].has_asked_the_queue)
        await world.cli("stop", loop.id)

    assert (github.pulls[0].is_queued, loop.is_at_rest) == (False, False)


async def test_a_place_in_the_queue_that_was_never_recorded_is_given_up(world, github, monkeypatch):
    loop, join = await ready_for_the_queue(world, github), Merging.join_the_queue

    async def join_and_hang(merging):
        await join(merging)
        await asyncio.Event().wait()

    monkeypatch.setattr(Merging, "join_the_queue", join_and_hang)
    async with world.driving():
        await until(lambda: github.pulls[0].is_queued)
    await world.cli("stop", loop.id)

    assert not github.pulls[0].is_queued


async def test_with_no_server_a_merge_is_noticed_before_a_resume(world, github):
    loop = await world.run(ship=True)
    await world.cli("stop", loop.id)
    github.merge(github.pulls[0])

    assert "is merged" in (await world.cli("resume", loop.id)).stderr


def test_required_signatures_are_found_before_any_spend(world, github):
    github.require("required_signatures")

    with pytest.raises(Refused, match="only signed commits"):
        world.start(ship=True)


async def test_an_apps_token_is_renewed(world, github):
    as_an_app(world, github)
    loop = await world.run(ship=True)
    github.expiries = dict.fromkeys(github.expiries, 0)
    github.merge(github.pulls[0])

    async with world.driving():
        assert (await world.until(loop, lambda now: now.has_ended)).is_verified

    assert github.pulls[0].author == "acme-treadle[bot]"


@pytest.mark.parametrize("seed", range(4))
async def test_no_push_is_forced_and_each_has_passed_its_gates(world, github, seed):
    chance, accepted = random.Random(seed), 'git rev-parse HEAD >> "$TRACES/accepted"; accept'
    world.agent("fix; progress; claim done", reviewer=accepted)
    loop = await world.run(ship=True)
    branch, theirs = f"treadle/{loop.id}", set()

    async with world.driving():
        for turn in range(4):
            what = chance.choice(["base", "branch", "rewind", "nothing"])
            if what == "base":
                github.push("main", {f"base-{turn}.txt": "theirs\n"})
            elif what == "branch":
                theirs.add(github.push(branch, {f"branch-{turn}.txt": "theirs\n"}))
            elif what == "rewind":
                await world.cli("rewind", loop.id, str(loop.budget.ticks - 1))
                await world.at_rest(loop)
            await world.cli("say", loop.id, "go on")
            while (loop := await world.at_rest(loop)).reason != "pull_request":
                await world.cli("approve" if loop.needs_a_decision else "resume", loop.id)

    tips = github.tips_ever(branch)
    assert len(tips) >= 5
    assert not any(github.git("rev-list", f"{new}..{old}") for old, new in pairwise(tips))
    assert {*tips} - theirs <= {*(world.traces / "accepted").read_text().split()}
