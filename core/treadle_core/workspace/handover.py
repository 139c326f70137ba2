"""Puts a loop's work where its operator can pick it up."""

import shutil
from pathlib import Path

from treadle_core.loop.evidence import Delivery
from treadle_core.loop.model import Loop
from treadle_core.workspace.git import GitError, printable
from treadle_core.workspace.places import Workspace, remove
from treadle_core.workspace.vault import Vault

MAX_LOOSE_FILES = 10


def hand_over(vault: Vault, workspace: Workspace, loop: Loop) -> Delivery:
    assert loop.baseline
    assert loop.checkpoint
    commit, project = loop.checkpoint.commit, loop.spec.project
    vault.git("update-ref", f"refs/heads/{loop.branch}", commit)
    folder = workspace.handover / commit[:12]
    if project is None:
        files = _export_files(vault, commit, folder)
        return Delivery(commit=commit, form="files", branch=loop.branch, files=files)
    remark = None
    if project.is_local:
        try:
            return _publish_branch(vault, project.repo, loop, commit)
        except GitError as error:
            remark = f"The branch could not be put into {project.repo}: {error}"
    files = _bundle(vault, loop, loop.baseline.start.commit, commit, folder)
    return Delivery(commit=commit, form="bundle", branch=loop.branch, files=files, remark=remark)


def _publish_branch(vault: Vault, repo: str, loop: Loop, commit: str) -> Delivery:
    def git(*arguments: str | Path) -> str:
        return vault.remote("-C", repo, *arguments)

    quietly = ("--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules")
    git("fetch", *quietly, vault.path, f"refs/heads/{loop.branch}")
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


def _bundle(vault: Vault, loop: Loop, base: str, commit: str, folder: Path) -> tuple[str, ...]:
    if commit == base:
        return ()
    folder.mkdir(parents=True, exist_ok=True)
    bundle = folder / f"treadle-{loop.id}.bundle"
    vault.git("bundle", "create", bundle, loop.branch, f"^{base}")
    return (str(bundle),)


def _export_files(vault: Vault, commit: str, folder: Path) -> tuple[str, ...]:
    """Plain files only: a link could lead whoever opens it anywhere on this machine."""
    remove(folder)
    entries = vault.entries(commit).items()
    files = {
        folder / printable(path): entry for path, entry in entries if entry.mode.startswith("100")
    }
    for path, entry in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(vault.git.raw("cat-file", "blob", entry.blob))
        path.chmod(int(entry.mode[-3:], 8))
    if len(files) > MAX_LOOSE_FILES:
        return (shutil.make_archive(str(folder), "zip", folder),)
    return tuple(map(str, files))
