"""Looks for work in a workspace, and for copies of it elsewhere."""

import os
import re
import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path

from treadle_core.files import has_files
from treadle_core.loop.model import Loop
from treadle_core.loop.spec import Project
from treadle_core.masking import real_secrets
from treadle_core.workspace.checkout import MAX_FILES
from treadle_core.workspace.checkpoint_repo import CheckpointRepo
from treadle_core.workspace.generated_files import GeneratedFiles
from treadle_core.workspace.git import Git, GitError, printable
from treadle_core.workspace.ignored_files import no_tools_output
from treadle_core.workspace.layout import Workspace
from treadle_core.workspace.listing import differences, further_work_trees
from treadle_core.workspace.path_patterns import NOT_IGNORED, NOT_LITTER
from treadle_core.workspace.staging import holding_a_secret, stage
from treadle_core.workspace.stash import apply_if_it_fits, stashed_changes
from treadle_core.workspace.submodules import submodules_of


def uncommitted(workspace: Workspace, checkpoints: CheckpointRepo) -> list[str]:
    """The paths that the next checkpoint would take, or would have to leave out."""
    if not has_files(workspace.work):
        return []
    index, head = workspace.records / "index", workspace.records / "head"
    if not (index.exists() and head.exists()):
        raise GitError("there is no record of what was checked out")
    git = _git_on(workspace, checkpoints, index)
    edited = differences(git, index, NOT_IGNORED)
    edited |= dict.fromkeys(further_work_trees(git, NOT_LITTER), True)
    for submodule in submodules_of(checkpoints):
        edited |= submodule.edits(checkpoints, workspace)
    # A checkpoint that failed halfway leaves its files in the index, where they look unchanged.
    staged = git.fields("diff-index", "-z", "--cached", "--name-only", head.read_text())
    generated = GeneratedFiles(workspace)
    work = {*staged, *(path for path in edited if path not in generated)}
    return sorted(map(printable, work or _ignored_and_unseen(workspace, git, index, generated)))


def _ignored_and_unseen(
    workspace: Workspace, git: Git, index: Path, generated: GeneratedFiles
) -> list[str]:
    """Those of a tick that was cut off before they could be copied."""
    differing = differences(git, index, [*NOT_LITTER, *generated.git_excludes])
    found = (path for path in differing if path not in generated)
    unseen = [path for path in found if not generated.is_as_the_agent_left_it(path)]
    return no_tools_output(workspace, generated, unseen)


def as_a_tree(workspace: Workspace, checkpoints: CheckpointRepo, secrets: Collection[str]) -> str:
    """The checkout and its stash, without what holds a secret. A tick may be running there."""
    with tempfile.TemporaryDirectory() as scratch:
        index = Path(shutil.copy2(workspace.records / "index", scratch))
        git, generated = _git_on(workspace, checkpoints, index), GeneratedFiles(workspace)
        inner = tuple(f"{submodule.path}/" for submodule in submodules_of(checkpoints))
        edited = (path for path in differences(git, index, NOT_IGNORED) if path not in generated)
        head = (workspace.records / "head").read_text()
        stage(
            git,
            [path for path in edited if not f"{path}/".startswith(inner)][:MAX_FILES],
            lambda paths: dict.fromkeys(holding_a_secret(git, head, paths, secrets), ""),
        )
        patch = stashed_changes(checkpoints, workspace.work)
        if patch and not any(os.fsencode(one) in patch for one in real_secrets(secrets)):
            apply_if_it_fits(git, patch, "--cached")
        return git("write-tree")


def work_trees(workspace: Workspace, checkpoints: CheckpointRepo) -> tuple[str, ...]:
    """Those that an agent has added, which `as_a_tree` leaves out."""
    git = _git_on(workspace, checkpoints, workspace.records / "index")
    return further_work_trees(git, NOT_LITTER) if has_files(workspace.work) else ()


def _git_on(workspace: Workspace, checkpoints: CheckpointRepo, index: Path) -> Git:
    return checkpoints.git.with_index(index).with_work_tree(workspace.work, workspace.remove_pipes)


def count_checkpoints(checkpoints: CheckpointRepo, loop_id: str) -> int:
    """Only the store names a loop's commits. Here they are all that did not come by cloning."""
    if not checkpoints.path.exists():
        return 0
    objects = checkpoints.git("cat-file", "--batch-all-objects", "--unordered", "--batch-check")
    commits = "".join(f"{line.split()[0]}\n" for line in objects.split("\n") if " commit " in line)
    known = "".join(f"^{tip}\n" for tip in _cloned_tips(checkpoints, loop_id))
    counting = ("rev-list", "--count", "--min-parents=1", "--stdin")
    return int(checkpoints.git(*counting, stdin=commits + known)) if commits else 0


def _cloned_tips(checkpoints: CheckpointRepo, loop_id: str) -> list[str]:
    """A clone packs its refs. The branch that a hand-over adds later is not among them."""
    packed = checkpoints.path / "packed-refs"
    refs = packed.read_text(errors="replace") if packed.exists() else ""
    return re.findall(rf"^([0-9a-f]+) (?!refs/heads/treadle/{re.escape(loop_id)})", refs, re.M)


def branch_with(commit: str, project: Project, git: Git) -> str | None:
    """A branch of a local repository that holds the commit."""
    listing = ("for-each-ref", "--count=1", "--format=%(refname:short)", "--contains", commit)
    return git.maybe("-C", project.repo, *listing, "refs/heads") or None


def can_be_rebuilt(checkpoints: CheckpointRepo, loop: Loop) -> bool:
    """Whether a branch of the project still holds the commit that the loop's bundles build on."""
    if not (loop.spec.project and loop.baseline and checkpoints.resolve(loop.baseline.anchor)):
        return True
    checkpoints.fetch_branches(loop.spec.project.repo)
    holding = ("for-each-ref", "--count=1", "--contains", loop.baseline.anchor, "refs/today")
    return bool(checkpoints.git(*holding))
