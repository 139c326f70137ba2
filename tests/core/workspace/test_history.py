"""The commits that a loop hands over in place of its ticks."""

import pytest

from tests.harness.downloads import run
from tests.harness.github.scene import signing_with_ssh
from tests.harness.programs import need
from tests.harness.repo import GIT_ENV
from tests.harness.world import CHECK, ticks
from treadle_core.features.plan.state import Step
from treadle_core.workspace.commit_message import message_of

WHY = "The app said it was broken. " * 8
FINISH = f"fix; title 'fix: mend the app'; note Summary '{WHY}'; claim done"


def subjects(repo, loop):
    return repo.git("log", "--reverse", "--format=%s", f"main..{loop.branch}").splitlines()


async def test_ticks_become_one_commit_which_is_the_proved_one(world):
    repo = world.project()
    world.agent(ticks("progress", "progress", FINISH))

    loop = await world.run(check=CHECK)

    assert subjects(repo, loop) == ["fix: mend the app"]
    assert repo.git("rev-parse", loop.branch) == loop.proof.commit
    body, trailer = repo.git("log", "-1", "--format=%b", loop.branch).split("\n\n")
    assert (body.split(), trailer) == (WHY.split(), f"Treadle-Loop: {loop.id}")
    assert max(map(len, body.splitlines())) <= 72
    assert repo.git("log", "-1", "--format=%s", "main") in world.prompt(loop, 1)


async def test_ticks_can_still_be_gone_back_to_and_the_branch_keeps_one_commit(world):
    repo = world.project()
    world.agent(ticks("progress", f"progress; {FINISH}", FINISH))
    loop = await world.run(check=CHECK)

    await world.cli("rewind", loop.id, "1")
    await world.drive(loop)
    assert (repo.read(loop.branch, "work.txt"), subjects(repo, loop)) == ("tick 1", ["fix the app"])
    await world.cli("resume", loop.id)

    assert (await world.drive(loop)).is_verified
    assert subjects(repo, loop) == ["fix: mend the app"]


async def test_a_commit_that_a_person_has_taken_is_only_added_to(world):
    repo = world.project()
    world.agent(ticks(FINISH, "progress; title 'feat: note it'; claim done"))
    loop = await world.run(check=CHECK)
    repo.git("update-ref", "refs/remotes/origin/mine", loop.branch)

    await world.cli("resume", loop.id)
    await world.drive(loop)

    assert subjects(repo, loop) == ["fix: mend the app", "feat: note it"]


async def test_each_step_of_a_plan_has_a_commit(world):
    repo = world.project()
    steps = [Step(title=f"Make {name}", check=f"test -f {name}") for name in "abc"]
    world.agent(
        ticks("touch a; title 'feat: a'", "progress", "touch b", "touch c; title 'feat: c'")
    )

    loop = await world.run(steps=steps)

    assert subjects(repo, loop) == ["feat: a", "Make b", "feat: c"]
    assert repo.files(f"{loop.branch}~2") == {"a", "app.txt"}


async def test_the_author_in_a_terminal_is_who_git_says(world):
    repo = world.project(sign_off=True)
    repo.git("config", "user.name", "A Developer")
    repo.git("config", "user.email", "dev@example.com")
    world.agent(FINISH)

    branch = (await world.json("run", "fix it", "--check", CHECK, cwd=repo.path))["branch"]

    assert repo.git("log", "-1", "--format=%an|%ae|%cn|%(trailers:key=Signed-off-by)", branch) == (
        "A Developer|dev@example.com|Treadle|Signed-off-by: A Developer <dev@example.com>"
    )


async def test_the_author_in_slack_is_who_the_configuration_says(world, chat):
    repo = world.project()
    world.configure(users={chat.slack.operator: {"name": "An Operator", "email": "op@example.com"}})
    world.agent(FINISH)

    loop = await chat.settled(await chat.start(f'fix it --check "{CHECK}"'))

    assert (
        repo.git("log", "-1", "--format=%an <%ae>", loop.branch) == "An Operator <op@example.com>"
    )


async def test_a_commit_is_signed_with_a_key_that_the_agent_cannot_read(world):
    repo, trusting = world.project(read=[str(world.root)]), signing_with_ssh(world)
    world.agent(f"cat {world.root}/signing-key > seen.txt; {FINISH}")

    loop = await world.run(check=CHECK)

    repo.git(*trusting, "verify-commit", loop.branch)
    assert repo.read(loop.branch, "seen.txt") == ""


@pytest.mark.slow
async def test_an_openpgp_key_signs_too(world, tmp_path_factory):
    repo, keys = world.project(), tmp_path_factory.mktemp("g")
    env = GIT_ENV | {"GNUPGHOME": str(keys)}
    generate = ("--batch", "--passphrase", "", "--quick-gen-key", "bot@example.com", "ed25519")
    run(need("gpg"), *generate, env=env)
    world.env["GNUPGHOME"] = str(keys)
    world.configure(commits={"signing_key": "bot@example.com"})
    world.agent(FINISH)
    try:
        loop = await world.run(check=CHECK)
        shown = run("git", "log", "-1", "--format=%G?", loop.branch, cwd=repo.path, env=env)
    finally:
        run("gpgconf", "--kill", "gpg-agent", env=env)

    assert shown == "G\n"


async def test_a_key_that_cannot_sign_is_found_before_any_tick(world):
    world.project()
    world.configure(commits={"signing_key": "/no/such/key"})
    world.agent(FINISH)

    loop = await world.run(check=CHECK)

    assert "commits.signing_key" in loop.state.detail
    assert world.runs() == []


@pytest.mark.slow
async def test_commitlint_accepts_the_branch(world, tmp_path):
    packages = ("@commitlint/cli@19.8.1", "@commitlint/config-conventional@19.8.1")
    run(need("npm"), "install", "--prefix", tmp_path, "--ignore-scripts", "--no-audit", *packages)
    (rules := tmp_path / "rules.json").write_text(
        '{"extends": ["@commitlint/config-conventional"]}'
    )
    repo = world.project(sign_off=True)
    world.agent(ticks("progress", FINISH))
    loop = await world.run(check=CHECK)
    lint = (tmp_path / "node_modules/.bin/commitlint", "--config", rules, "--strict", "--verbose")

    said = run(*lint, "--from", "main", "--to", loop.branch, cwd=repo.path)

    assert "fix: mend the app" in said
    assert "found 0 problems, 0 warnings" in said


@pytest.mark.parametrize(
    "words", ["Fixes #12", "[skip ci]", "Signed-off-by: A <a@example.com>", "skip-checks: true"]
)
def test_an_agents_words_cannot_act_through_a_message(words):
    message = message_of("Subject", f"Why.\n\n{words}", {})

    assert words not in message
    assert words in message.replace("\u200b", "")


async def test_a_metric_loops_commit_tells_of_what_was_kept(world):
    repo = world.project({"n": "100\n"})
    world.agent(ticks("echo 50 > n; title 'Halve n'", "echo 90 > n; title 'Try 90'"))

    loop = await world.run(metric="cat n", minimize=True, max_ticks=2)

    assert subjects(repo, loop) == ["Halve n"]
    assert "went from 100 to 50" in repo.git("log", "-1", "--format=%b", loop.branch)
