"""A project's history is stored once, and each loop still sees only what it may."""

import os
import shutil

import pytest

from tests.harness.repo import Repo
from treadle_core.files import disk_usage
from treadle_core.workspace.checkpoint_repo import CheckpointRepo
from treadle_core.workspace.git import Git, remote_access

MB = 1 << 20


class Clones:
    def __init__(self, world):
        self.folder = world.root / "clones"
        self.pools = self.folder / "pools"
        self._git = Git(remote_access(world.env))
        self._made = 0

    def of(self, source, ref="HEAD"):
        self._made += 1
        clone = CheckpointRepo(self.folder / f"{self._made}.git", self._git)
        clone.clone(str(source), ref, self.pools)
        clone.git("fsck", "--connectivity-only", "--no-dangling")
        return clone

    @property
    def megabytes(self):
        return disk_usage(self.folder) / MB


@pytest.fixture
def clones(world):
    return Clones(world)


@pytest.fixture
def repo(world):
    """With 4 MB of history that cannot be compressed."""
    repo = Repo(world.root / "shop", {"app.txt": "one\n"})
    (repo.path / "large").write_bytes(os.urandom(4 * MB))
    repo.git("add", "large")
    repo.git("commit", "-qm", "Add a large file")
    for number in range(22):
        repo.git("commit", "--allow-empty", "-qm", f"Step {number}")
    return repo


def objects_in(clone):
    return clone.git("cat-file", "--batch-all-objects", "--batch-check=%(objectname)").split()


def commit(repo, text, *options):
    repo.write({"app.txt": text})
    repo.git("commit", "-qam", text, *options)
    return repo.git("rev-parse", "HEAD")


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_it_is_stored_once_while_the_base_moves_and_is_amended(repo, clones, scheme):
    clones.of(f"{scheme}{repo.path}")
    commit(repo, "two")
    clones.of(f"{scheme}{repo.path}")
    dropped = repo.git("rev-parse", "HEAD")
    tip = commit(repo, "three", "--amend")
    last = clones.of(f"{scheme}{repo.path}")

    assert 4 < clones.megabytes < 5
    assert last.resolve("refs/base") == tip
    assert dropped not in objects_in(last)


def test_a_base_that_was_never_pushed_stays_with_the_loop_that_asked_for_it(repo, clones):
    repo.git("checkout", "-qb", "private")
    private = commit(repo, "a secret")
    repo.git("checkout", "-q", "main")

    asked, other = clones.of(repo.path, "private"), clones.of(repo.path)

    assert private in objects_in(asked)
    assert private not in objects_in(other)
    assert clones.megabytes < 5


def test_a_loop_outlasts_the_pool_and_its_source(repo, clones):
    clones.of(repo.path)
    clone = clones.of(repo.path)

    shutil.rmtree(clones.pools)
    shutil.rmtree(repo.path)

    clone.git("fsck", "--full")
    assert clone.read("refs/base", "app.txt") == "one\n"


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_another_repository_may_take_the_place_of_the_first(repo, clones, scheme):
    earlier = objects_in(clones.of(f"{scheme}{repo.path}"))
    shutil.rmtree(repo.path)
    Repo(repo.path, {"other.txt": "new"})

    assert {*objects_in(clones.of(f"{scheme}{repo.path}"))}.isdisjoint(earlier)


def test_a_commit_that_the_source_has_collected_is_passed_over(repo, clones):
    clones.of(repo.path)
    tip = commit(repo, "two", "--amend")
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "--quiet", "--prune=now")

    assert clones.of(repo.path).resolve("refs/base") == tip
    assert clones.megabytes < 5


def test_a_tag_that_is_put_on_an_old_commit_is_seen(repo, clones):
    clones.of(repo.path)
    repo.git("tag", "-am", "A release", "v1", "HEAD~2")

    assert clones.of(repo.path).git("describe", "refs/base").startswith("v1-2-")


def test_many_moves_leave_few_packs(repo, clones, monkeypatch):
    monkeypatch.setattr("treadle_core.workspace.pack_pool._MOST_PACKS", 4)
    for number in range(8):
        commit(repo, f"version {number}")
        last = clones.of(repo.path)

    assert len([*last.path.glob("objects/pack/*.pack")]) <= 5
    assert clones.megabytes < 6
