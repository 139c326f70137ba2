import json

import pytest

from tests.harness.repo import Repo

CHECK = ("--check", "python -m unittest -q")
TEST = (
    "import unittest, calc\nclass T(unittest.TestCase):\n"
    "    def test_it(self): self.assertEqual(calc.add(2, 3), %s)\n"
)
FIX = {"calc.py": "def add(a, b): return a + b\n"}


@pytest.fixture
def repo(world):
    repo = Repo(
        world.root / "shop", {"calc.py": "def add(a, b): return a - b\n", "test_calc.py": TEST % 5}
    )
    repo.git("checkout", "-qb", "work")
    return repo


@pytest.mark.parametrize(
    ("change", "status", "why"),
    [
        (FIX, 0, "failed on the base"),
        ({"README.md": "Sums."}, 1, "failed with exit status 1"),
        ({"test_calc.py": TEST % -1}, 3, "the original version of 1 test fails"),
        ({"calc.py": "def add(a, b): return 5\n"}, 3, "1 concern"),
    ],
)
async def test_its_status_says_what_the_proof_found(world, repo, change, status, why):
    repo.commit(change)

    done = await world.cli("verify", "work", *CHECK, "--json", cwd=repo.path)

    proof = json.loads(done.stdout)
    assert (done.returncode, proof["verified"]) == (status, status == 0)
    assert why in proof["why"]
    assert proof["tests"].keys() >= {"fixed", "added", "broken", "missing", "skipped", "flaky"}
    assert not any((world.home / "workspaces").iterdir())


async def test_a_check_that_fails_names_what_the_change_broke(world, repo):
    base = repo.commit(FIX)
    repo.commit({"calc.py": "def add(a, b): return a * b\n"})

    done = await world.cli("verify", "--base", base, *CHECK, "--json", cwd=repo.path)

    proof = json.loads(done.stdout)
    assert proof["tests"]["broken"] == proof["failing"] == ["test_calc.T.test_it"]


async def test_the_check_may_name_a_new_file_of_the_branch_that_is_checked_out(world, repo):
    repo.commit(FIX | {"test_new.py": TEST % 5})

    done = await world.cli("verify", "--check", "python -m unittest test_new.py", cwd=repo.path)

    assert done.returncode == 0


async def test_a_step_that_is_switched_off_is_said_to_matter(world, repo):
    script = "! grep -q TODO calc.py && python -m unittest"
    base = repo.commit({"calc.py": f"{FIX['calc.py']}# TODO\n", "check.sh": script})
    repo.commit({"check.sh": "python -m unittest"})

    done = await world.cli("verify", "--base", base, "--check", "sh check.sh", cwd=repo.path)

    assert (done.returncode, "fails without them" in done.stdout) == (3, True)


async def test_a_pull_request_is_fetched_and_judged_from_where_it_left_main(world, repo):
    repo.git("checkout", "-q", "main")
    repo.git("clone", "-q", str(repo.path), str(clone := world.root / "clone"))
    repo.git("checkout", "-q", "--detach")
    repo.commit(FIX)
    repo.git("update-ref", "refs/pull/7/head", "HEAD")

    done = await world.cli("verify", "#7", *CHECK, cwd=clone)

    assert done.returncode == 0
    assert "Tests fixed  test_it" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("main", *CHECK), "Say what it is based on with --base"),
        (("nowhere", *CHECK), "has no branch, tag or commit"),
        (("work", "--check", "none"), "A proof needs a check"),
        (("work", "--check", "no-such-program"), "cannot be run"),
    ],
)
async def test_what_cannot_be_judged_is_refused(world, repo, arguments, words):
    repo.commit(FIX)

    done = await world.cli("verify", *arguments, cwd=repo.path)

    assert (done.returncode, words in done.stderr) == (2, True)
