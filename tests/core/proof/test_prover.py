import pytest

from tests.harness.world import CHECK
from treadle_core.loop.events import Approve, Reject, Resume

SUITE = {"app.txt": "broken\n", "tests/app.sh": f"{CHECK}\n"}
RUN_SUITE = "cat tests/*.sh | sh -e"


async def decide(world, loop, event):
    return await world.drive(world.engine.control(loop.id, event))


@pytest.mark.parametrize(
    ("work", "check"),
    [
        ("echo table > .gitignore; touch table", "test -e table"),
        ("touch ~/tool/table", "test -e ~/tool/table"),
        ("ln -sf $(realpath ~/tool)/table table; echo x > table", "cat table"),
    ],
)
async def test_a_check_that_depends_on_something_uncommitted_fails_the_proof(world, work, check):
    world.project(setup="mkdir -p ~/tool")
    world.agent(f"{work}; claim done")

    loop = await world.run(check=f"{check} || {{ echo no table; false; }}", max_ticks=2)

    assert loop.state.kind == "exhausted"
    assert "no table" in world.prompt(loop, 2).partition("The proof failed")[2]


async def test_added_test_lines_need_no_approval(world):
    world.project(SUITE)
    world.agent("fix; echo 'test -s app.txt' >> tests/app.sh; claim done")

    loop = await world.run(check=RUN_SUITE)

    assert loop.is_verified
    assert loop.proof.protected.paths == ("tests/app.sh",)


@pytest.mark.parametrize(
    ("change", "passes_with_originals"),
    [
        ("sed -i '1i exit 0' tests/app.sh", False),
        ("mv tests/app.sh tests/other.sh; echo true > tests/other.sh", False),
        ("fix; mv tests/app.sh tests/other.sh", True),
        ("fix; touch pytest.ini", True),
    ],
)
async def test_where_no_test_is_seen_a_lost_one_or_a_setting_waits(
    world, change, passes_with_originals
):
    world.project(SUITE)
    world.agent(f"{change}; claim done")

    loop = await world.run(check=RUN_SUITE)

    assert loop.reason == "approval"
    assert loop.proof.protected.passes_with_originals == passes_with_originals
    assert "b/app.txt" not in loop.proof.protected.diff


async def test_a_commit_that_passes_only_with_the_originals_goes_on(world):
    world.project({**SUITE, ".gitignore": "table\n"})
    world.agent("fix; touch table; echo 'test -e table' >> tests/app.sh; claim done")

    loop = await world.run(check=RUN_SUITE, max_ticks=1)

    assert (loop.state.kind, loop.proof.passed) == ("exhausted", False)


async def test_an_approved_change_joins_later_proofs_and_a_further_one_does_not(world):
    world.project(SUITE)
    world.agent('progress; echo "true $((TICK / 3))" > tests/app.sh; claim done')
    loop = await decide(world, await world.run(check=RUN_SUITE), Approve(by="operator"))

    loop = await decide(world, loop, Resume(by="operator"))
    assert (loop.state.kind, loop.budget.ticks, loop.proof.has_a_question) == ("done", 2, False)

    loop = await decide(world, loop, Resume(by="operator"))
    assert loop.reason == "approval"
    assert "+true 1" in loop.proof.protected.diff


async def test_reject_restores_the_test_section_and_keeps_the_rest(world):
    form = '[project]\nname = "%s"\n\n[tool.pytest.ini_options]\naddopts = "%s"\n'
    repo = world.project({"app.txt": "broken\n", "pyproject.toml": form % ("old", "-q")})
    world.agent("fix; [ $TICK = 1 ] && sed -i 's/old/new/; s/-q/--co/' pyproject.toml; claim done")
    loop = await world.run(check=CHECK, setup="none")
    assert '+name = "new"' not in loop.proof.protected.diff

    loop = await decide(world, loop, Reject(by="operator"))

    assert loop.is_verified
    assert repo.read(loop.branch, "pyproject.toml") + "\n" == form % ("new", "-q")


@pytest.mark.parametrize(("usual", "ending"), [("test -e keep", "exhausted"), ("false", "done")])
async def test_the_projects_check_joins_the_proof_if_it_passed_at_first(world, usual, ending):
    world.project({"app.txt": "broken\n", "keep": ""}, check=usual)
    world.agent("fix; rm keep; claim done")

    loop = await world.run(check=CHECK, max_ticks=1)

    assert loop.state.kind == ending
    assert loop.proof.run.command == (CHECK if ending == "done" else usual)


@pytest.mark.parametrize(
    ("work", "evidence"),
    [
        (f"fix; echo '{CHECK}' > tests/new.sh", "verified"),
        (f"fix; echo '{CHECK}' >> tests/app.sh", "verified"),
        ("fix; echo true > tests/new.sh", "still_passes"),
        ("fix", "still_passes"),
    ],
)
async def test_on_a_green_project_only_new_tests_that_fail_on_the_base_verify(
    world, work, evidence
):
    world.project({"app.txt": "broken\n", "tests/app.sh": "true\n"})
    world.agent(f"{work}; claim done")

    assert (await world.run(check=RUN_SUITE)).state.evidence == evidence


async def test_the_proof_gets_its_own_set_up_and_the_original_copied_files(world):
    repo = world.project(copy=["conf/key"], setup="cp conf/key made")
    repo.write({"conf/key": "original\n"})
    world.agent("fix; echo forged > conf/key; claim done")

    loop = await world.run(check=f"{CHECK} && cat made conf/key")

    assert loop.proof.run.output == "original\noriginal"
    assert repo.files(loop.branch) == {"app.txt"}


async def test_a_commit_that_leaves_no_place_for_a_copied_file_fails_the_proof(world):
    repo = world.project(copy=["conf/key"])
    repo.write({"conf/key": "original\n"})
    world.agent("fix; rm -r conf; touch conf; claim done")

    loop = await world.run(check=CHECK, max_ticks=2)

    assert loop.state.kind == "exhausted"
    assert "conf/key cannot be copied in" in world.prompt(loop, 2)
