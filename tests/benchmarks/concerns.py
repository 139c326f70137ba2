"""Counts the real commits that raise a concern: `python -m tests.benchmarks.concerns REPO ...`.

It takes each repository's last commits that change source and are no merges. Nothing is run: the
finders get each commit and its parent, with the check that Treadle would suggest there. It also
counts the commits that change settings, for which a person is always asked.
"""

import argparse
import os
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import treadle_core.features  # noqa: F401 - they complete Spec
from treadle_core.loop.spec import Spec
from treadle_core.proof.concerns import Circumstances, find_concerns
from treadle_core.proof.concerns.silenced_checkers import checkers_in
from treadle_core.proof.protected_paths import Protection
from treadle_core.proof.syntax import language_of
from treadle_core.setups.files import ProjectFiles
from treadle_core.setups.plan import suggest_check
from treadle_core.workspace.checkpoint_repo import CheckpointRepo
from treadle_core.workspace.git import Git, GitError
from treadle_core.workspace.path_patterns import TESTS


def commits_of(repo, scratch, was_red):
    """Each with its concerns, and whether it changes settings."""
    git = Git({"PATH": os.environ["PATH"]})
    git("clone", "--quiet", "--bare", "--shared", repo, scratch)
    checkpoints = CheckpointRepo(scratch, git)
    check = suggest_check(ProjectFiles(repo, repo))
    scripts = ProjectFiles(repo, repo).json("package.json").get("scripts", {})
    words = ProjectFiles(repo, repo, (check or "", scripts.get("test", ""))).words
    for line in checkpoints.git("rev-list", "--no-merges", "--parents", "HEAD").splitlines()[:-1]:
        commit, base = line.split()
        try:
            paths = [change.path for change in checkpoints.changes(base, commit)]
            if any(language_of(path) and not TESTS.match_file(path) for path in paths):
                change = Protection(checkpoints, Spec(goal="", check=check), base).sort(commit)
                known = Circumstances(checkers_in(words), was_red=was_red)
                found = find_concerns(checkpoints, (base, commit), change, known)
                yield commit, found, bool(change.settings)
        except GitError:
            # A copy of a repository may lack large files.
            continue


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repos", nargs="+", type=lambda path: Path(path).resolve())
    parser.add_argument("--commits", type=int, default=40, metavar="N")
    parser.add_argument("--red", action="store_true", help="as if each base had failed its check")
    options, rows = parser.parse_args(), []
    for repo in options.repos:
        with TemporaryDirectory() as scratch:
            rows += (
                own := [*islice(commits_of(repo, Path(scratch), options.red), options.commits)]
            )
        for commit, concerns, _ in own:
            for concern in concerns[:2]:
                print(f"{repo.name} {commit[:8]} {concern}", flush=True)
    raising, asking = (sum(bool(row[n]) for row in rows) for n in (1, 2))
    print(f"Of {len(rows)} commits, {raising} raise a concern, and {asking} change settings.")


if __name__ == "__main__":
    main()
