import os
import re
import select
import socket

import pytest

from tests.harness.github import NAME, TOKEN
from tests.harness.programs import need
from tests.harness.waiting import until
from treadle_core.features.review.state import ReviewState
from treadle_core.features.shipping.pr_description import MAX_BODY_CHARACTERS, body_of
from treadle_core.features.shipping.state import ShippingState, shipped_branch
from treadle_core.forges.github.access import Access
from treadle_core.forges.github.api import Api
from treadle_core.forges.github.pulls import Pulls
from treadle_core.loop.events import Approve, Resume, Say, Stop
from treadle_core.masking import Masker

SECRET = "ghp_" + "a" * 36


async def after(world, loop, event):
    world.engine.control(loop.id, event)
    return await world.drive(loop)


async def test_the_pull_request_holds_the_evidence_and_nothing_live(world, github):
    world.configure(projects={"shop": {"hidden_check": "echo held-out"}})
    (world.root / "user/.gitconfig").write_text("[credential]\nhelper = store\n")
    world.agent(
        """
        env > "$TRACES/env"; fix; claim done; report '{"cost_usd": 0.25}'
        sed -i 's/^#* Progress/&\\nMended it. Closes #7 @writer [Skip CI]/' "$TREADLE_STATE_FILE"
        """
    )

    loop = await world.run("fixes acme/shop#3 for @reader, &#64;reader and GH-4", ship=True)

    [pull] = github.pulls
    assert loop.reason == "pull_request"
    assert github.tip(f"treadle/{loop.id}") == loop.checkpoint.commit
    for fact in (
        "Mended it",
        "1 file changed",
        "red to green",
        "hidden check passed",
        "accept",
        "$0.25",
    ):
        assert fact in pull.body
    assert not re.search(r"@\w|#\d|GH-\d|held-out|\[Skip", pull.title + pull.body)
    files = [path for path in world.root.rglob("*") if path.is_file()]
    assert not [path for path in files if TOKEN.encode() in path.read_bytes()]
    huge = loop.but(spec=loop.spec.but(goal=f"{SECRET} " + "<@\n" * 50_000))
    body = body_of(Masker().model(huge), earlier=f"Above\n{pull.body}\nBelow")
    assert len(body) <= MAX_BODY_CHARACTERS
    assert SECRET not in body
    assert (body[:5], body[-5:], body.count("## Goal")) == ("Above", "Below", 1)


async def test_lost_replies_and_outages_never_make_a_second_pull_request(world, github):
    loop = world.start(ship=True)
    github.fail("POST", "/pulls", 502)
    loop = await world.drive(loop)
    assert (loop.reason, github.pulls) == ("remote", [])

    github.use_up_the_rate_limit(3600)
    loop = await after(world, loop, Resume(by="operator"))
    assert loop.wakes_at.timestamp() >= github.limited_until

    github.limited_until = 0
    github.fail("POST", "/pulls")
    loop = await after(world, loop, Resume(by="operator"))
    assert (loop.reason, len(github.pulls)) == ("pull_request", 1)

    async with Api(Access.find(world.engine.settings.strict()), NAME, {}) as api:
        again = await Pulls(api, shipped_branch(loop.having(ShippingState()))).open("Again", "")
    assert (again.number, github.count("POST", "/pulls", 422)) == (1, 1)


async def test_a_pull_request_closed_meanwhile_is_not_opened_again(world, github):
    loop = await world.run(ship=True)
    world.engine.control(loop.id, Say(by="operator", text="one more thing"))
    github.close(github.pulls[0])

    ended = await world.drive(loop)

    assert (ended.state.kind, len(github.pulls)) == ("stopped", 1)
    assert github.tip(f"treadle/{loop.id}") == loop.checkpoint.commit != ended.checkpoint.commit


async def test_a_persons_commits_are_kept_and_merged_in_on_approval(world, github):
    loop = await world.run(ship=True)
    branch = f"treadle/{loop.id}"
    theirs = github.push(branch, {"theirs.txt": "by hand\n"})

    loop = await after(world, loop, Say(by="operator", text="one more thing"))
    assert loop.state.reason.has_foreign_commits
    assert github.tip(branch) == theirs

    loop = await after(world, loop, Approve(by="operator"))
    assert github.tip(branch) == loop[ReviewState].last_round.commit
    assert github.git("show", f"{branch}:theirs.txt") == "by hand"
    assert "tick 2" in github.git("show", f"{branch}:work.txt")


@pytest.mark.parametrize("is_a_secret", [True, False])
async def test_a_secret_stops_the_push_until_it_is_gone_or_vouched_for(world, github, is_a_secret):
    world.agent(f"if [ $TICK = 1 ]; then echo {SECRET} > key; else rm key; fi; fix; claim done")

    loop = await world.run(ship=True)

    assert "key has what looks like a secret" in loop.state.reason.detail
    assert github.tip(f"treadle/{loop.id}") is None

    if is_a_secret:
        world.engine.control(loop.id, Say(by="operator", text="take it out"))
    else:
        github.clone.git("push", str(github.bare), loop.branch)
    assert (await after(world, loop, Approve(by="operator"))).reason == "pull_request"
    assert (SECRET not in github.git("log", "-p", "--all")) == is_a_secret


async def test_the_account_and_the_base_are_checked_again_before_the_push(world, github):
    loop = world.start(ship=True)
    github.logins[TOKEN], account = "writer", github.logins[TOKEN]

    loop = await world.drive(loop)
    assert "acts as writer" in loop.state.reason.detail

    github.logins[TOKEN] = account
    github.clone.git("commit", "--amend", "--message=Rewritten")
    github.clone.git("push", "--force", str(github.bare), "main")
    loop = await after(world, loop, Approve(by="operator"))
    assert "without passing any gate" in loop.state.reason.detail
    assert github.tip(f"treadle/{loop.id}") is None


async def test_a_base_that_the_remote_lacks_is_found_before_any_spend(world, github):
    github.clone.commit({"local.txt": "never pushed\n"})
    github.push("main", {"remote.txt": "never fetched\n"})

    loop = await world.run(ship=True)

    assert "without passing any gate" in loop.state.reason.detail
    assert world.runs() == []


async def test_a_remote_that_is_not_github_gets_the_branch_alone(world, github):
    github.clone.git("remote", "set-url", "origin", os.path.relpath(github.bare, github.clone.path))

    loop = await world.run(ship=True)

    assert loop.is_verified
    assert github.tip(f"treadle/{loop.id}") == loop[ShippingState].shipment.commit
    assert github.requests == []


def use_large_files(world, github):
    world.env["PATH"] += f":{need('git-lfs').removesuffix('/git-lfs')}"
    github.clone.git("remote", "set-url", "origin", github.bare.as_uri())
    github.clone.git("lfs", "install", "--local")
    github.clone.commit({".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "old\n"})
    github.clone.git("push", "origin", "main")


async def test_large_files_go_with_the_push(world, github):
    use_large_files(world, github)
    world.agent("echo new content > new.bin; fix; claim done")

    loop = await world.run(ship=True)

    assert loop.is_verified, loop.state
    stored = [p.read_text() for p in (github.bare / "lfs/objects").rglob("*") if p.is_file()]
    assert sorted(stored) == ["new content\n", "old\n"]


async def test_large_files_come_with_newer_commits(world, github):
    use_large_files(world, github)
    world.agent("await go; fix; claim done")
    loop = world.start(ship=True, check="grep -q fixed app.txt && ! grep -q oid *.bin")
    async with world.driving():
        await until(world.runs)
        github.clone.commit({"theirs.bin": "by hand\n"})
        github.clone.git("push", "origin", f"HEAD:refs/heads/treadle/{loop.id}")
        world.release("go")
        loop = await world.at_rest(loop)

    loop = await after(world, loop, Approve(by="operator"))

    assert (loop.state.kind, loop.checkpoint.stat.files) == ("done", 2)


@pytest.mark.parametrize("silent", ["git", "api"])
async def test_stop_ends_a_job_that_waits_on_a_silent_remote(world, github, silent):
    loop = world.start(ship=True)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        if silent == "git":
            rewrite = f'[url "{url}"]\ninsteadOf = {github.url}\n'
            (world.root / "user/.gitconfig").write_text(rewrite)
        else:
            (world.home / ".env").write_text(f"HTTP_PROXY={url}\n")
        async with world.driving():
            await until(lambda: select.select([listener], [], [], 0)[0])
            world.engine.control(loop.id, Stop(by="operator"))
            loop = await world.at_rest(loop)

    assert loop.state.kind == "stopped"
    assert "interrupted" in [job.finished.outcome.kind for job in world.engine.history(loop)]
