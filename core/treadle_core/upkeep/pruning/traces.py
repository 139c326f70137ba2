"""Looks for work in a workspace, and for copies of it elsewhere."""

import re

from treadle_core.files import has_files
from treadle_core.loop.model import Loop
from treadle_core.loop.spec import Project
from treadle_core.workspace.git import Git, GitError, printable
from treadle_core.workspace.listing import differences
from treadle_core.workspace.paths import NOT_IGNORED
from treadle_core.workspace.places import Workspace
from treadle_core.workspace.residue import Residue
from treadle_core.workspace.submodules import submodules_of
from treadle_core.workspace.vault import Vault


def uncommitted(workspace: Workspace, vault: Vault) -> list[str]:
    """The paths that the next checkpoint would take, or would have to leave out."""
    if not has_files(workspace.work):
        return []
    index, head = workspace.records / "index", workspace.records / "head"
    if not (index.exists() and head.exists()):
        raise GitError("there is no record of what was checked out")
    git = vault.git.with_index(index).with_work_tree(workspace.work, workspace.remove_pipes)
    edited = differences(git, index, NOT_IGNORED)
    for submodule in submodules_of(vault):
        edited |= submodule.edits(vault, workspace)
    # A checkpoint that failed halfway leaves its files in the index, where they look unchanged.
    staged = git.fields("diff-index", "-z", "--cached", "--name-only", head.read_text())
    residue = Residue(workspace)
    work = {*staged, *(path for path in edited if path not in residue)}
    return sorted(map(printable, work))


def count_checkpoints(vault: Vault, loop_id: str) -> int:
    """Only the store names a loop's commits. Here they are all that did not come by cloning."""
    if not vault.path.exists():
        return 0
    objects = vault.git("cat-file", "--batch-all-objects", "--unordered", "--batch-check")
    commits = "".join(f"{line.split()[0]}\n" for line in objects.split("\n") if " commit " in line)
    known = "".join(f"^{tip}\n" for tip in _cloned_tips(vault, loop_id))
    counting = ("rev-list", "--count", "--min-parents=1", "--stdin")
    return int(vault.git(*counting, stdin=commits + known)) if commits else 0


def _cloned_tips(vault: Vault, loop_id: str) -> list[str]:
    """A clone packs its refs. The branch that a hand-over adds later is not among them."""
    packed = vault.path / "packed-refs"
    refs = packed.read_text(errors="replace") if packed.exists() else ""
    return re.findall(rf"^([0-9a-f]+) (?!refs/heads/treadle/{re.escape(loop_id)})", refs, re.M)


def branch_with(commit: str, project: Project, git: Git) -> str | None:
    """A branch of a local repository that holds the commit."""
    listing = ("for-each-ref", "--count=1", "--format=%(refname:short)", "--contains", commit)
    return git.maybe("-C", project.repo, *listing, "refs/heads") or None


def can_be_rebuilt(vault: Vault, loop: Loop) -> bool:
    """Whether a branch of the project still holds the commit that the loop's bundles build on."""
    if not (loop.spec.project and loop.baseline and vault.resolve(loop.baseline.anchor)):
        return True
    vault.fetch_branches(loop.spec.project.repo)
    holding = ("for-each-ref", "--count=1", "--contains", loop.baseline.anchor, "refs/today")
    return bool(vault.git(*holding))
