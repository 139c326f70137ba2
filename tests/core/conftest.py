import subprocess

import pytest

from tests.harness.repo import GIT_ENV, Repo
from treadle_core.workspace.checkout import Checkout
from treadle_core.workspace.checkpoint_repo import CheckpointRepo
from treadle_core.workspace.git import Git, remote_access
from treadle_core.workspace.layout import Workspace
from treadle_core.workspace.submodules import fetch_submodules


class Copy:
    """A loop's checkout, with the steps of a tick to be taken by hand."""

    def __init__(self, path, source, ref):
        self.workspace = Workspace(path)
        self.work = self.workspace.work
        self.checkpoints = CheckpointRepo(
            self.workspace.checkpoints, Git(remote_access({"PATH": GIT_ENV["PATH"]}))
        )
        self.base = self.checkpoints.clone(source, ref, path.parent / "pools")
        fetch_submodules(self.checkpoints, self.base, source, path.parent / "pools")
        self.last = self.checkpoints.checkpoint(self.base, self.base)
        self.checkout = Checkout(self.checkpoints, self.workspace)
        self.checkout.create(self.base)

    def shell(self, script):
        self.checkout.lend_git("treadle/test")
        done = subprocess.run(
            ["bash", "-ec", script], cwd=self.work, env=GIT_ENV, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def tick(self, script):
        self.shell(script)
        self.last = self.checkout.save(self.base, self.last, "A tick")
        return self.last

    def check(self, script, *, is_set_up=False):
        self.checkout.note_uncommitted()
        self.shell(script)
        self.checkout.disown_changes(new_files_for_good=is_set_up)

    def set_up(self, script):
        self.check(script, is_set_up=True)

    @property
    def modes(self):
        return {
            path: entry.mode for path, entry in self.checkpoints.entries(self.last.commit).items()
        }

    @property
    def files(self):
        return set(self.modes)

    def read(self, path):
        return self.checkpoints.read(self.last.commit, path)


@pytest.fixture
def copy_of(tmp_path):
    """Takes the files of a new repository, or the address of one."""

    def copy(source, ref="HEAD"):
        if isinstance(source, dict):
            source = Repo(tmp_path / "source", source).path
        return Copy(tmp_path / "loop", str(source), ref)

    return copy
