"""Shipping late, as a draft, and onto a person's branch."""

import shlex

import pytest

from tests.harness.github import NAME
from tests.harness.github.scene import as_an_app
from tests.harness.waiting import until
from tests.harness.world import CHECK, proposing, ticks
from treadle_core.errors import Refused
from treadle_core.features.plan.state import Step
from treadle_core.features.shipping.state import ShippingState


def subjects(github, branch):
    return github.git("log", "--reverse", "--format=%s", f"main..{branch}").splitlines()


async def test_a_finished_loop_is_shipped_by_its_button_after_a_review(world, github, chat):
    loop = await chat.start("fix the app")
    post = await chat.post(loop, "Done")
    assert (github.pulls, world.briefs("reviewer")) == ([], [])

    await chat.slack.click(post, "ship")

    await chat.post(loop, "Shipped")
    assert (len(github.pulls), len(world.briefs("reviewer")), len(world.runs())) == (1, 1, 1)


async def test_a_draft_fills_in_the_template_and_its_status_repeats_the_proof(world, github):
    template = "<!-- Be brief -->\r\n## What\r\n\r\n## Checklist\r\n- [ ] Docs\r\n"
    github.clone.commit({".github/PULL_REQUEST_TEMPLATE.md": template})
    github.clone.git("push", github.bare, "main")
    world.agent("fix; title 'fix: mend it'; claim done")
    loop = await world.run()

    await world.cli("ship", loop.id, "--draft")
    await world.drive(loop)

    [pull], [status] = github.pulls, github.statuses
    assert (pull.draft, pull.title) == (True, "fix: mend it")
    assert pull.body.index("## What") < pull.body.index("## Proof") < pull.body.index("- [ ] Docs")
    assert (status["sha"], status["state"]) == (github.head(pull), "success")
    _, *command = shlex.split(status["description"].removeprefix("Verified. To repeat: "))
    assert (await world.json(*command, cwd=github.clone.path))["verified"]
    assert (await world.json("status", loop.id))["proof"]["verified"]
    assert f"/pull/{pull.number}" in (await world.cli("ship", loop.id)).stderr


async def test_an_unproved_loop_is_not_shipped(world, github):
    world.agent("progress")
    loop = await world.run(max_ticks=1)

    assert "has not passed its proof" in (await world.cli("ship", loop.id)).stderr


async def test_ship_does_not_leave_out_a_persons_own_commits_unasked(world, github):
    loop = await world.run()
    github.clone.git("switch", loop.branch)
    github.clone.commit({"mine.txt": "mine\n"})

    assert "would be left out" in (await world.cli("ship", loop.id)).stderr


async def test_a_private_repository_is_cloned_with_treadles_own_login(world, github):
    as_an_app(world, github)
    github.is_private = True
    world.configure(projects={"far": {"repo": f"{github.url}/{NAME}.git", "check": CHECK}})

    assert (await world.run(project="far")).is_verified


async def test_a_secret_that_the_agent_takes_out_again_never_leaves(world, github):
    secret = "AKIA" + "Q7ZP3XW9LM2KD8RT"
    world.agent(ticks(f"echo {secret} > key.txt", "rm key.txt; fix; claim done"))

    loop = await world.run(ship=True)

    assert loop.reason == "pull_request"
    assert secret not in github.git("log", "-p", "--all")


@pytest.mark.parametrize("onto", ["feature", "#1", f"https://github.example/{NAME}/pull/1/files"])
async def test_onto_adds_to_a_persons_branch_and_takes_in_what_arrives(world, github, onto):
    pull = github.open_pull("feature", {"theirs.txt": "one\n"})
    github.check(github.head(pull), "failure", log="the total is off\n")
    world.agent("signal working; await go; fix; title 'fix: mend it'; claim done")
    loop = world.start(onto=onto, ship=True)

    async with world.driving():
        await world.signalled("working")
        theirs = github.push("feature", {"theirs.txt": "two\n"})
        world.release("go")
        loop = await world.at_rest(loop)

    assert (loop.reason, github.pulls, pull.body) == ("pull_request", [pull], "")
    assert github.git("log", "-1", "--format=%P %s", "feature") == f"{theirs} fix: mend it"
    assert (loop.checkpoint.first_paths, loop.proof.commit) == (("app.txt",), github.tip("feature"))
    assert "the total is off" in world.prompt(loop, 1)
    assert "## Proof" in pull.said["comments"][0]["body"]


async def test_each_step_keeps_its_commit_when_a_persons_commits_are_taken_in(world, github):
    github.open_pull("feature", {"theirs.txt": "one\n"})
    world.agent(ticks("touch a", "signal working; await go; fix; touch b; title 'feat: b'"))
    steps = [Step(title=f"Make {name}", check=f"test -f {name}") for name in "ab"]
    loop = world.start(onto="feature", ship=True, steps=steps)

    async with world.driving():
        await world.signalled("working")
        theirs = github.push("feature", {"theirs.txt": "two\n"})
        world.release("go")
        await world.at_rest(loop)

    history = github.git("log", "--format=%s", "--name-only", f"{theirs}..feature")
    assert history.split() == ["feat:", "b", "app.txt", "b", "Make", "a", "a"]


async def test_onto_does_not_undo_a_persons_rewrite(world, github):
    github.open_pull("feature", {"theirs.txt": "one\n"})
    world.agent("signal working; await go; fix; claim done")
    loop = world.start(onto="feature", ship=True)

    async with world.driving():
        await world.signalled("working")
        github.git("branch", "-f", "feature", "main")
        world.release("go")
        loop = await world.at_rest(loop)

    assert "has been rewritten" in loop.state.reason.detail
    assert github.tip("feature") == github.tip("main")


async def test_onto_without_ship_pushes_nothing(world, github):
    theirs = github.head(github.open_pull("feature", {"theirs.txt": "one\n"}))

    loop = await world.run(onto="feature")

    assert (loop.is_verified, loop.base, github.tip("feature")) == (True, theirs, theirs)


@pytest.mark.parametrize(
    ("onto", "words"),
    [("main", "never adds to it"), ("#1", "from a fork"), ("#9", "no pull"), ("gone", "lacks")],
)
def test_onto_refuses_what_it_must_not_touch(world, github, onto, words):
    github.open_pull("feature", {"theirs.txt": "one\n"}, repository="outsider/shop")

    with pytest.raises(Refused, match=words):
        world.start(onto=onto, ship=True)


async def test_a_link_in_a_mention_continues_that_pull_request(world, github, chat):
    pull = github.open_pull("feature", {"theirs.txt": "one\n"})
    world.agent("fix; claim done", assistant=proposing(("Fix the app", CHECK), goal="Mend CI"))

    await chat.slack.say(f"@Treadle fix the CI on this <{github.url}/{NAME}/pull/{pull.number}>")
    [loop] = await until(world.engine.live)
    await chat.slack.click(await chat.post(loop, "it adds commits to feature (#1)"), "approve")

    loop = await world.until(loop, lambda now: now.reason == "pull_request")
    assert loop[ShippingState].shipment.commit == github.tip("feature")
    assert subjects(github, "feature")[1:] == ["Mend CI"]


async def test_a_routine_starts_from_the_remotes_base(world, github):
    newer = github.push("main", {"other.txt": "theirs\n"})
    world.routine("nightly", "fix the app", schedule="0 3 * * *")

    async with world.driving():
        await world.cli("routines", "run", "nightly")
        loop = await world.at_rest(world.engine.latest()[0])

    assert (loop.is_verified, loop.base) == (True, newer)


async def test_a_commit_that_a_person_has_dropped_is_not_pushed_again(world, github):
    before = github.head(github.open_pull("feature", {"theirs.txt": "one\n"}))
    loop = await world.run(onto="feature", ship=True)
    github.git("branch", "-f", "feature", before)

    await world.cli("say", loop.id, "go on")

    assert "has been rewritten" in (await world.drive(loop)).state.reason.detail
    assert github.tip("feature") == before


async def test_a_fix_that_meets_a_newer_commit_costs_no_further_tick(world, github):
    github.open_pull("feature", {"theirs.txt": "one\n"})
    loop = await world.run(onto="feature", ship=True)
    github.push("feature", {"theirs.txt": "two\n"})
    github.check(loop.commit, "failure")

    async with world.driving():
        await world.until(loop, lambda now: now[ShippingState].pushed == "fix")

    assert len(world.runs()) == 2


async def test_a_conflict_in_a_binary_file_is_left_to_a_person(world, github):
    world.agent(r"fix; printf 'ours\0' > logo.png; claim done")
    loop = await world.run(ship=True)
    github.push("main", {"logo.png": "theirs\0"})

    async with world.driving():
        loop = await world.until(loop, lambda now: now.needs_a_person)

    assert "logo.png too, which is no text" in loop.state.reason.detail


async def test_the_post_on_a_merge_tells_of_the_change_and_not_of_its_last_fix(world, github, chat):
    world.agent(ticks("fix; title 'Mend it'; claim done", "progress; title 'Lint'; claim done"))
    loop = await chat.start("fix the app --ship")
    await chat.post(loop, "Shipped")
    github.check(github.head(github.pulls[0]), "failure")
    await chat.post(loop, "Fix pushed")

    github.merge(github.pulls[0])

    assert "Mend it" in (await chat.post(loop, "Merged")).shown


async def test_a_commit_that_the_remote_refused_can_get_another_message(world, github):
    (hook := github.bare / "hooks/update").parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\ngit log -1 --format=%s $3 | grep -q SHOP-1\n")
    hook.chmod(0o755)
    world.agent(ticks("fix; title 'Mend it'; claim done", "title 'SHOP-1 Mend it'; claim done"))
    loop = await world.run(ship=True)

    await world.cli("say", loop.id, "name the ticket")
    await world.cli("approve", loop.id)
    await world.drive(loop)

    assert subjects(github, loop.branch) == ["SHOP-1 Mend it"]


async def test_a_change_that_the_base_has_already_is_not_shipped(world, github):
    loop = await world.run()
    github.clone.git("push", github.bare, f"{loop.branch}:main")

    await world.cli("ship", loop.id)

    assert "has this change already" in (await world.drive(loop)).state.reason.detail
