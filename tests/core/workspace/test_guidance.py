import os

import pytest

from tests.harness.repo import Repo
from treadle_core.workspace.checkpoint_repo import CheckpointRepo
from treadle_core.workspace.git import Git
from treadle_core.workspace.guidance import guidance_of


@pytest.mark.parametrize(
    ("paths", "about"),
    [
        ('["svc/cart/lib/*.py"]', "lib/*.py"),
        ('["svc/*/lib/**"]', "lib/**"),
        ('["svc/**/*.py"]', "**/*.py"),
        ('["lib/**/*.py"]', "../../lib/**/*.py"),
        ("**/*.py", "**/*.py"),
        ("*.py", "*.py"),
    ],
)
def test_the_paths_of_a_rule_above_the_workdir_are_seen_from_there(tmp_path, paths, about):
    repo = Repo(tmp_path / "repo", {".claude/rules/a.md": f"---\npaths: {paths}\n---\nBe brief."})
    checkpoints = CheckpointRepo(repo.path / ".git", Git({"PATH": os.environ["PATH"]}))

    [rule] = guidance_of(checkpoints, "HEAD", "svc/cart", tmp_path / "kept").instructions

    assert (rule.text, rule.about) == ("Be brief.", (about,))
