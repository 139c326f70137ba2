"""Puts a loop's work where its operator can pick it up."""

import shutil
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from treadle_core.files import remove
from treadle_core.loop.evidence import Delivery
from treadle_core.loop.model import Loop
from treadle_core.loop.spec import Project
from treadle_core.masking import Masker
from .checkpoint_repo import CheckpointRepo
from .cloning import fetch_missing_files
from .git import FETCH_AND_NO_MORE, GitError, printable
from .layout import Workspace

MAX_LOOSE_FILES = 6
MAX_POSTED_BYTES = 20_000_000
_ASK_REMOTE_FOR_S = 10


def hand_over(
    checkpoints: CheckpointRepo, workspace: Workspace, loop: Loop, mask: Masker
) -> Delivery:
    base, commit, project = loop.base, loop.commit, loop.spec.project
    checkpoints.git("update-ref", f"refs/heads/{loop.branch}", commit)
    delivery = Delivery(commit=commit, form="bundle" if project else "files", branch=loop.branch)
    if project and project.is_local:
        try:
            return _publish_branch(checkpoints, project.repo, loop, commit)
        except GitError as error:
            remark = f"The branch could not be put into {project.repo}: {error}"
            delivery = delivery.but(remark=remark, left_at=_delivered_tip(loop))
    if commit == base:
        return delivery
    kept_by_all = _shared_with_remote(checkpoints, project, base)
    place, files = export(checkpoints, workspace, loop, commit, kept_by_all)
    commits = [commit, *(f"^{known}" for known in kept_by_all)]
    if reason := _why_not_to_post(checkpoints, commits, files, mask):
        remark = " ".join(filter(None, [delivery.remark, f"The result is not posted: {reason}."]))
        return delivery.but(place=place, remark=remark)
    return delivery.but(place=place, files=files)


def export(
    checkpoints: CheckpointRepo, workspace: Workspace, loop: Loop, commit: str, known: Sequence[str]
) -> tuple[str, tuple[str, ...]]:
    """Returns the bundle or the folder, and the files to post.

    A bundle to post leaves out the `known` commits, since a channel is no place for a project's
    history. The one that stays here has it all if that is small, and so outlasts any force-push.
    """
    folder = workspace.handover / commit[:12]
    if loop.spec.project is None:
        return str(folder), _export_files(checkpoints, commit, folder)
    whole, posted = (place / f"treadle-{loop.id}.bundle" for place in (folder / "whole", folder))
    whole.parent.mkdir(parents=True, exist_ok=True)
    checkpoints.git("update-ref", f"refs/heads/{loop.branch}", commit)
    checkpoints.git("bundle", "create", posted, loop.branch, *(f"^{one}" for one in known))
    stored = (file.stat().st_size for file in checkpoints.path.glob("objects/*/*"))
    if loop.spec.project.is_local or sum(stored) > MAX_POSTED_BYTES:
        return str(posted), (str(posted),)
    checkpoints.git("bundle", "create", whole, loop.branch)
    return str(whole), (str(posted),)


def _shared_with_remote(
    checkpoints: CheckpointRepo, project: Project | None, base: str
) -> list[str]:
    """The base, or what is left of its history if it has been force-pushed away."""
    if project is None or project.is_local:
        return [base]
    deadline = time.monotonic() + _ASK_REMOTE_FOR_S
    patient = replace(
        checkpoints, remote=checkpoints.remote.until(lambda: time.monotonic() > deadline)
    )
    try:
        patient.fetch_branches(project.repo)
    except GitError:
        return [base]
    lost = checkpoints.git("rev-list", "--boundary", base, "--not", "--glob=refs/today/*").split()
    return [line[1:] for line in lost if line.startswith("-")] if lost else [base]


def _why_not_to_post(
    checkpoints: CheckpointRepo, commits: list[str], files: Iterable[str], mask: Masker
) -> str | None:
    """Nothing can be masked inside a bundle or an archive, so one with a secret stays here."""
    added = added_lines(checkpoints, commits, MAX_POSTED_BYTES)
    if added is None or sum(Path(file).stat().st_size for file in files) > MAX_POSTED_BYTES:
        return "it is larger than 20 MB"
    return "it holds what looks like a secret" if mask.finds(added) else None


def added_lines(checkpoints: CheckpointRepo, commits: Iterable[str], limit: int) -> str | None:
    """All that any of these commits adds. None if their patches exceed `limit` bytes."""
    history = checkpoints.git.start_of(
        "log", "-p", "--text", "--format=", *commits, limit=limit + 1
    )
    if len(history) > limit:
        return None
    lines = (line for line in history.split(b"\n") if line.startswith(b"+"))
    return b"\n".join(lines).decode(errors="replace")


def _publish_branch(checkpoints: CheckpointRepo, repo: str, loop: Loop, commit: str) -> Delivery:
    def git(*arguments: str | Path) -> str:
        return checkpoints.remote("-C", repo, *arguments)

    if git("rev-parse", "--show-prefix"):
        raise GitError("it is no longer a repository of its own")
    # A partial clone may lack the base's files, and would not take a commit that builds on them.
    with suppress(GitError):
        fetch_missing_files(checkpoints.remote.inside(repo), loop.base)
    git(*FETCH_AND_NO_MORE, checkpoints.path, f"refs/heads/{loop.branch}")
    if checkpoints.uses_lfs and (checkpoints.path / "lfs/objects").exists():
        store = Path(git("rev-parse", "--path-format=absolute", "--git-common-dir"), "lfs/objects")
        shutil.copytree(
            checkpoints.path / "lfs/objects", store, dirs_exist_ok=True, copy_function=_add
        )
    # A branch called treadle leaves no room for any under treadle/.
    is_blocked = checkpoints.remote.maybe("-C", repo, "show-ref", "--verify", "refs/heads/treadle")
    stem = f"treadle{'-' if is_blocked else '/'}{loop.id}"
    delivery = Delivery(commit=commit, form="branch", branch=loop.branch if loop.delivery else stem)
    listed = git("for-each-ref", "--format=%(objectname) %(worktreepath)", _ref(delivery))
    tip, _, checked_out_at = listed.partition(" ")
    if tip == commit or (tip and commit == _delivered_tip(loop)):
        return delivery
    if tip and (checked_out_at or tip != _delivered_tip(loop)):
        remark = f"{loop.branch} is checked out or has commits of yours, so it was left as it is."
        delivery, tip = delivery.but(branch=f"{stem}-{commit[:7]}", remark=remark), ""
    if checkpoints.remote.maybe("-C", repo, "rev-parse", "--verify", _ref(delivery)) != commit:
        git("update-ref", _ref(delivery), commit, tip)
    return delivery


def _delivered_tip(loop: Loop) -> str | None:
    return loop.delivery.tip_of_the_branch if loop.delivery else None


def _ref(delivery: Delivery) -> str:
    return f"refs/heads/{delivery.branch}"


def _add(source: str, target: str) -> None:
    if not Path(target).exists():
        shutil.copy(source, target)


def _export_files(checkpoints: CheckpointRepo, commit: str, folder: Path) -> tuple[str, ...]:
    """Plain files only: a link could lead whoever opens it anywhere on this machine."""
    remove(folder)
    entries = checkpoints.entries(commit).items()
    files = {
        folder / printable(path): entry for path, entry in entries if entry.mode.startswith("100")
    }
    for path, entry in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(checkpoints.blob(entry))
        path.chmod(int(entry.mode[-3:], 8))
    if len(files) > MAX_LOOSE_FILES:
        return (shutil.make_archive(str(folder), "zip", folder),)
    return tuple(map(str, files))
