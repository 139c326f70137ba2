"""Puts a loop's work where its operator can pick it up."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from treadle_core.loop.evidence import Delivery
from treadle_core.loop.model import Loop
from treadle_core.masking import Masker
from treadle_core.workspace.git import FETCH_AND_NO_MORE, GitError, printable
from treadle_core.workspace.places import Workspace, remove
from treadle_core.workspace.vault import Vault

MAX_LOOSE_FILES = 6
MAX_POSTED_BYTES = 20_000_000


def hand_over(vault: Vault, workspace: Workspace, loop: Loop, mask: Masker) -> Delivery:
    assert loop.baseline
    assert loop.checkpoint
    base, commit, project = loop.baseline.start.commit, loop.checkpoint.commit, loop.spec.project
    vault.git("update-ref", f"refs/heads/{loop.branch}", commit)
    delivery = Delivery(commit=commit, form="bundle" if project else "files", branch=loop.branch)
    if project and project.is_local:
        try:
            return _publish_branch(vault, project.repo, loop, commit)
        except GitError as error:
            remark = f"The branch could not be put into {project.repo}: {error}"
            delivery = delivery.but(remark=remark)
    if commit == base:
        return delivery
    place, files = export(vault, workspace, loop, commit)
    if reason := _why_not_to_post(vault, f"{base}..{commit}", files, mask):
        remark = " ".join(filter(None, [delivery.remark, f"The result is not posted: {reason}."]))
        return delivery.but(place=place, remark=remark)
    return delivery.but(place=place, files=files)


def export(
    vault: Vault, workspace: Workspace, loop: Loop, commit: str
) -> tuple[str, tuple[str, ...]]:
    """Returns the bundle or the folder, and the files to post."""
    assert loop.baseline
    folder = workspace.handover / commit[:12]
    if loop.spec.project is None:
        return str(folder), _export_files(vault, commit, folder)
    folder.mkdir(parents=True, exist_ok=True)
    bundle = folder / f"treadle-{loop.id}.bundle"
    vault.git("update-ref", f"refs/heads/{loop.branch}", commit)
    vault.git("bundle", "create", bundle, loop.branch, f"^{loop.baseline.start.commit}")
    return str(bundle), (str(bundle),)


def _why_not_to_post(vault: Vault, commits: str, files: Iterable[str], mask: Masker) -> str | None:
    """Nothing can be masked inside a bundle or an archive, so one with a secret stays here."""
    added = added_lines(vault, [commits], MAX_POSTED_BYTES)
    if added is None or sum(Path(file).stat().st_size for file in files) > MAX_POSTED_BYTES:
        return "it is larger than 20 MB"
    return "it holds what looks like a secret" if mask.finds(added) else None


def added_lines(vault: Vault, commits: Iterable[str], limit: int) -> str | None:
    """All that any of these commits adds. None if their patches exceed `limit` bytes."""
    history = vault.git.start_of("log", "-p", "--text", "--format=", *commits, limit=limit + 1)
    if len(history) > limit:
        return None
    lines = (line for line in history.split(b"\n") if line.startswith(b"+"))
    return b"\n".join(lines).decode(errors="replace")


def _publish_branch(vault: Vault, repo: str, loop: Loop, commit: str) -> Delivery:
    def git(*arguments: str | Path) -> str:
        return vault.remote("-C", repo, *arguments)

    if git("rev-parse", "--show-prefix"):
        raise GitError("it is no longer a repository of its own")
    git(*FETCH_AND_NO_MORE, vault.path, f"refs/heads/{loop.branch}")
    if vault.uses_lfs and (vault.path / "lfs/objects").exists():
        store = Path(git("rev-parse", "--path-format=absolute", "--git-common-dir"), "lfs/objects")
        shutil.copytree(vault.path / "lfs/objects", store, dirs_exist_ok=True, copy_function=_add)
    delivery = Delivery(commit=commit, form="branch", branch=loop.branch)
    listed = git("for-each-ref", "--format=%(objectname) %(worktreepath)", _ref(delivery))
    tip, _, checked_out_at = listed.partition(" ")
    if tip == commit:
        return delivery
    if tip and (checked_out_at or loop.delivery is None or tip != loop.delivery.commit):
        remark = f"{loop.branch} is checked out or has commits of yours, so it was left as it is."
        delivery, tip = delivery.but(branch=f"treadle/{loop.id}-{commit[:7]}", remark=remark), ""
    if vault.remote.maybe("-C", repo, "rev-parse", "--verify", _ref(delivery)) != commit:
        git("update-ref", _ref(delivery), commit, tip)
    return delivery


def _ref(delivery: Delivery) -> str:
    return f"refs/heads/{delivery.branch}"


def _add(source: str, target: str) -> None:
    if not Path(target).exists():
        shutil.copy(source, target)


def _export_files(vault: Vault, commit: str, folder: Path) -> tuple[str, ...]:
    """Plain files only: a link could lead whoever opens it anywhere on this machine."""
    remove(folder)
    entries = vault.entries(commit).items()
    files = {
        folder / printable(path): entry for path, entry in entries if entry.mode.startswith("100")
    }
    for path, entry in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(vault.blob(entry))
        path.chmod(int(entry.mode[-3:], 8))
    if len(files) > MAX_LOOSE_FILES:
        return (shutil.make_archive(str(folder), "zip", folder),)
    return tuple(map(str, files))
