import hmac
import json
import socket

import aiohttp
import pytest

from tests.harness.github import ACCOUNT, NAME, TOKEN
from tests.harness.waiting import until
from tests.harness.world import CHECK
from treadle_bot.cli.webhook import WEBHOOK_PATH, taking_webhooks
from treadle_core.features.shipping import pr_poller
from treadle_core.features.shipping.state import ShippingState, shipped_branch
from treadle_core.forges.github.access import Access
from treadle_core.forges.github.api import Api
from treadle_core.forges.github.ci_checks import MAX_LOG_CHARACTERS, Checks
from treadle_core.forges.github.merging import Merging
from treadle_core.forges.github.models import App, CiRun
from treadle_core.forges.github.pulls import Pulls
from treadle_core.forges.markdown import marked
from treadle_core.forges.model import ForgeRejected

pytestmark = pytest.mark.slow


async def polls(github, number=3, of="/pulls/1"):
    """Wait until so many more polls have begun."""
    before = github.count("GET", of)
    await until(lambda: github.count("GET", of) >= before + number)


async def shipped_again(world, loop):
    return await world.until(
        loop, lambda now: now.is_at_rest and now.checkpoint.commit != loop.checkpoint.commit
    )


async def test_failed_ci_wakes_the_loop_with_the_end_of_its_log(world, github):
    loop = await world.run(ship=True)
    commit, github.page_size = loop[ShippingState].shipment.commit, 2
    for name in ("lint", "types"):
        github.check(commit, "success", name=name)
    noise = "2026-01-01T00:00:00.0000000Z \x1b[32mfine\x1b[0m\n"
    log = noise * 20_000 + f"used {TOKEN}\n##[error]total is off\n" + "cleaning up\n" * 1_000
    github.check(commit, "failure", log=log)
    github.check(commit, "timed_out", name="expired")
    github.status(commit, "error", "no such host")

    async with world.driving():
        loop = await shipped_again(world, loop)
        await polls(github)

    prompt = world.prompt(loop, 2)
    for text in (
        "fine\nused [secret]\n##[error]total is off",
        "Summary of expired",
        "no such host",
        f"{github.url}/{NAME}/runs/{github.check_runs[2]['id']}\n",
    ):
        assert text in prompt
    assert len(prompt) < len(world.prompt(loop, 1)) + 2 * MAX_LOG_CHARACTERS
    assert len(world.runs()) == 2
    assert loop[ShippingState].shipment.commit in github.pulls[0].body
    assert github.count("GET", "/pulls/1", 304)


async def test_only_writers_are_heard_and_only_where_the_project_opts_in(world, github):
    loop = await world.run(ship=True)
    [pull], github.page_size = github.pulls, 2
    github.permissions["helper[bot]"] = "write"
    for login in ("outsider", "reader", "helper[bot]"):
        github.say(pull, login, "unwanted")
    github.say(pull, ACCOUNT, marked("note", "unwanted"))
    github.say(pull, ACCOUNT, "from the token's owner")
    github.say(pull, "writer", "unwanted", "reviews", state="APPROVED")
    github.say(pull, "writer", "add a changelog")
    github.say(pull, "writer", "rename this", "lines", path="app.txt", line=1)
    github.say(pull, "writer", "split it up", "reviews", state="CHANGES_REQUESTED")

    async with world.driving():
        await polls(github)
        assert world.engine.find(loop.id)[ShippingState].feedback_heard == ()
        world.configure(projects={"shop": {"follow_comments": True}})
        loop = await shipped_again(world, loop)
        await polls(github)

    prompt = world.prompt(loop, 2)
    assert all(text in prompt for text in ("a changelog", "app.txt:1", "split it", "'s owner"))
    assert "unwanted" not in prompt
    assert len(world.runs()) == 2


async def test_a_conflict_is_merged_in_and_resolved_by_the_agent(world, github):
    world.agent('cp app.txt "$TRACES/seen"; fix; claim done')
    loop = await world.run(ship=True)
    newer = github.push("main", {"app.txt": "rewritten\n", "other.txt": "theirs\n"})

    async with world.driving():
        loop = await shipped_again(world, loop)

    assert loop.reason == "pull_request", loop.state
    assert "<<<<<<<" in (world.traces / "seen").read_text()
    assert (loop.baseline.start.commit, loop.checkpoint.stat.files) == (newer, 1)
    assert github.merged_tree(github.pulls[0])
    assert len(world.briefs("reviewer")) == 2


async def test_a_loop_with_nothing_left_ends_when_ci_fails(world, github):
    loop = await world.run(ship=True, max_ticks=1)
    github.check(loop[ShippingState].shipment.commit, "failure")

    async with world.driving():
        loop = await world.until(loop, lambda now: now.has_ended)

    assert loop.state.kind == "exhausted"


async def test_one_failing_pull_request_does_not_hide_that_another_was_closed(world, github):
    first, second = await world.run(ship=True), await world.run(ship=True)
    github.fail("GET", "/pulls/1", 500, times=float("inf"))
    github.close(github.pulls[1])

    async with world.driving():
        second = await world.until(second, lambda now: now.has_ended)

    assert (second.state.kind, second[ShippingState].shipment.pull_request.state) == (
        "stopped",
        "closed",
    )
    assert not world.engine.find(first.id).has_ended


@pytest.mark.parametrize("ending", ["merge", "close"])
async def test_no_further_tick_starts_once_the_pull_request_has_ended(world, github, ending):
    loop = await world.run(ship=True)
    world.agent("signal working; await go; progress")

    async with world.driving():
        await world.cli("say", loop.id, "Add one more thing.")
        await world.signalled("working")
        getattr(github, ending)(github.pulls[0])
        await world.until(loop, lambda now: now[ShippingState].ended_meanwhile)
        world.release("go")
        loop = await world.until(loop, lambda now: now.has_ended)

    shown = (await world.cli("status", loop.id)).stdout
    assert (loop.state.kind, loop.budget.ticks) == ("stopped", 2)
    assert (f"is {ending}d" in shown, "has not proved" in shown) == (True, False)


async def test_a_pull_request_that_cannot_be_followed_is_reported(world, github, monkeypatch):
    monkeypatch.setattr(pr_poller, "FAILURES_BEFORE_TELLING", 2)
    loop = await world.run(ship=True)
    github.fail("GET", "/pulls/1", 401, times=float("inf"))

    async with world.driving():
        loop = await world.until(loop, lambda now: now.needs_a_person)

    assert "can no longer follow" in loop.state.reason.detail


async def test_a_loop_stopped_while_following_resumes_without_a_tick(world, github):
    loop = await world.run(ship=True)

    for verb in ("stop", "resume"):
        await world.cli(verb, loop.id)

    resumed = await world.drive(loop)
    assert (resumed.reason, resumed.budget.ticks) == ("pull_request", loop.budget.ticks)


async def test_polling_rests_until_the_rate_limit_is_lifted(world, github):
    loop = await world.run(ship=True)
    github.merge(github.pulls[0])
    github.use_up_the_rate_limit(2)

    async with world.driving():
        loop = await world.until(loop, lambda now: now.has_ended)

    assert loop.is_verified
    assert github.count("GET", "", 403) <= 1


async def test_auto_merge_waits_for_the_checks_the_writers_and_the_halt(world, github):
    world.configure(projects={"shop": {"auto_merge": True}})
    loop = await world.run(ship=True)
    [pull], commit = github.pulls, loop[ShippingState].shipment.commit

    async def still_open():
        await polls(github)
        assert github.count("PUT", "/merge") == 0

    async with world.driving():
        await still_open()
        github.check(commit, None, name="slow")
        github.check(commit, "success")
        await still_open()
        github.say(pull, "writer", "", "reviews", state="CHANGES_REQUESTED")
        github.check(commit, "success", name="slow")
        await still_open()
        world.engine.halt()
        github.say(pull, "writer", "", "reviews", state="APPROVED")
        await still_open()
        github.fail("PUT", "/merge")
        world.engine.unhalt()
        loop = await world.until(loop, lambda now: now.has_ended)

    assert loop.is_verified
    assert (pull.merged, pull.last_head) == (True, commit)


@pytest.mark.parametrize(
    ("earlier", "has_passed"),
    [
        ({"conclusion": "cancelled"}, True),
        ({"conclusion": "cancelled", "name": "lint"}, False),
        ({"conclusion": "cancelled", "app": App(slug="another")}, False),
        ({"conclusion": "failure"}, False),
        ({"conclusion": None}, False),
    ],
)
def test_only_a_cancelled_run_gives_way_to_its_replacement(earlier, has_passed):
    passed = CiRun(id=2, name="tests", conclusion="success", app=App(slug="github-actions"))

    checks = Checks([passed.model_copy(update={"id": 1, **earlier}), passed], [])

    assert (checks.result == "passed") == has_passed


async def test_auto_merge_leaves_a_branch_that_has_moved(world, github):
    world.configure(projects={"shop": {"auto_merge": True}})
    loop = await world.run(ship=True)
    theirs = github.push(f"treadle/{loop.id}", {"theirs.txt": "by hand\n"})
    for commit in (loop[ShippingState].shipment.commit, theirs):
        github.check(commit, "success")

    async with world.driving():
        await polls(github, 4)

    assert github.count("PUT", "/merge") == 0
    async with Api(Access.find(world.engine.settings.strict()), NAME, {}) as api:
        pulls = Pulls(api, shipped_branch(loop))
        pull = await pulls.find()
        head = pull.head.model_copy(update={"sha": loop.commit})
        as_shipped = pull.model_copy(update={"head": head})
        with pytest.raises(ForgeRejected, match="409"):
            await Merging(pulls, as_shipped).directly(["merge"])


async def test_only_a_signed_webhook_prompts_a_poll(world, github):
    world.env["GITHUB_WEBHOOK_SECRET"] = "dummy-webhook-secret"
    world.configure(github={"poll_interval": "1h"})
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    body = json.dumps({"repository": {"full_name": NAME}}).encode()

    async def deliver(secret):
        signature = {
            "X-Hub-Signature-256": f"sha256={hmac.new(secret, body, 'sha256').hexdigest()}"
        }
        url = f"http://127.0.0.1:{port}{WEBHOOK_PATH}"
        async with aiohttp.request(
            "POST", url, data=body, headers=(secret and signature) or {}
        ) as reply:
            return reply.status

    async with taking_webhooks(world.engine, "127.0.0.1", port), world.driving():
        loop = world.start(ship=True)
        await until(lambda: github.count("GET", "/status"))
        github.merge(github.pulls[0])
        assert [await deliver(b""), await deliver(b"another")] == [401, 401]
        assert world.engine.find(loop.id).reason == "pull_request"

        assert await deliver(b"dummy-webhook-secret") == 202
        assert (await world.until(loop, lambda now: now.has_ended)).is_verified


async def test_feedback_stays_until_the_agent_is_done_with_it_and_reviewers_see_it(world, github):
    world.agent("fix; progress; [ $TICK = 2 ] || claim done")
    loop = await world.run(ship=True, check=CHECK)
    github.status(loop[ShippingState].shipment.commit, "error", "two things are wrong")

    async with world.driving():
        loop = await shipped_again(world, loop)

    assert (loop.budget.ticks, loop[ShippingState].feedback) == (3, ())
    assert "two things are wrong" in world.prompt(loop, 3)
    assert "two things are wrong" in world.briefs("reviewer")[-1]


async def test_a_fix_that_comes_after_the_merge_is_reported_as_not_pushed(world, github):
    world.agent("fix; progress; [ $TICK = 1 ] || { signal fixing; await go; }; claim done")
    loop = await world.run(ship=True)
    first = loop[ShippingState].shipment.commit
    github.status(first, "error", "no such host")
    async with world.driving():
        await world.signalled("fixing")
    github.merge(github.pulls[0])
    world.release("go")

    await world.drive(loop)

    assert "were not pushed" in (await world.cli("status", loop.id)).stdout
    assert (await world.json("status", loop.id))["shipped_commit"] == first
    assert "Nothing pushed" in (await world.cli("log", loop.id)).stdout
    for command in (["resume", loop.id], ["rewind", loop.id, "1"]):
        assert "is merged" in (await world.cli(*command)).stderr


async def test_an_outage_does_not_end_the_following(world, github, monkeypatch):
    monkeypatch.setattr(pr_poller, "FAILURES_BEFORE_TELLING", 1)
    loop = await world.run(ship=True)
    github.fail("GET", "/pulls/1", 503, times=3)
    github.close(github.pulls[0])

    async with world.driving():
        loop = await world.until(loop, lambda now: now.has_ended or now.needs_a_person)

    assert loop.state.kind == "stopped"
