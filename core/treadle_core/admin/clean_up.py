"""Frees disk space unasked: the checkouts of ended loops, and caches beyond their limit."""

import logging
import time
from contextlib import suppress
from pathlib import Path

from treadle_core.config.settings import Settings
from treadle_core.disk_space import is_nearly_full
from treadle_core.engine.engine import Engine
from treadle_core.errors import Refused
from treadle_core.files import disk_usage, remove, stamp, write_whole
from treadle_core.jobs.folder import JobFolder
from treadle_core.locks import Lock, is_held
from treadle_core.loop.model import root_id
from treadle_core.workspace.checkpoint_repo import CheckpointRepo
from treadle_core.workspace.git import GitError
from treadle_core.workspace.ignored_files import only_in_the_checkout
from treadle_core.workspace.layout import TRASH_PREFIX
from treadle_core.workspace.project_cache import ProjectCache
from . import unsaved_work
from .disposable_dirs import delete_unless_moved, disposable_dirs

log = logging.getLogger(__name__)

# By then, whatever was filling a cache has finished or died.
_ABANDONED_AFTER_S = 3600


def delete_checkout(engine: Engine, loop_id: str) -> None:
    """If the loop has ended, and the checkout holds nothing that is nowhere else. Logs stay."""
    workspace = engine.workspace(loop_id)
    if not (spare := [p for p in disposable_dirs(workspace) if p != workspace.job(1).parent]):
        return
    try:
        loop, checkpoints = engine.find(loop_id), CheckpointRepo(workspace.checkpoints, engine.git)
        last = JobFolder(workspace.job(loop.jobs))
        if not loop.has_ended or (is_held(last.lock) and not last.has_result):
            return
        if loop.baseline is None:
            spare += [checkpoints.path] if loop.id == root_id(loop.id) else []
        elif only_in_the_checkout(workspace, loop.spec.project) or unsaved_work.uncommitted(
            workspace, checkpoints
        ):
            return
        # A job may still be deleting what has been discarded.
        if any(map(is_held, workspace.path.glob("jobs/*/lock"))):
            spare = [path for path in spare if not path.name.startswith(TRASH_PREFIX)]
        delete_unless_moved(engine, loop, spare)
    except (GitError, OSError, Refused, ValueError) as error:
        log.info("The checkout of loop %s is kept: %s", loop_id, error)


def limit_caches(settings: Settings) -> None:
    """Those that have gone unused for longest go first. On a nearly full disk, all do."""
    home, limit = settings.home, settings.config.limits.cache
    room = 0 if is_nearly_full(home.path, margin=2) else limit
    with suppress(OSError):
        sizes = {path: _size_of_cache(ProjectCache(path)) for path in home.project_caches.glob("*")}
        sizes |= {path: _size_of_pool(path) for path in home.histories.glob("*")}
        for path in sorted(sizes, key=lambda path: stamp(path / "lock"), reverse=True):
            if sizes[path] <= room:
                room -= sizes[path]
            elif sizes[path] and (lock := Lock.take(path / "lock")):
                with lock:
                    _empty(path)


def _size_of_cache(cache: ProjectCache) -> int:
    for draft in cache.path.glob("tmp*"):
        if draft.stat().st_ctime < time.time() - _ABANDONED_AFTER_S:
            remove(draft)
    if not cache.size_record.exists():
        write_whole(cache.size_record, str(disk_usage(cache.path)))
    return int(cache.size_record.read_text())


def _size_of_pool(pool: Path) -> int:
    """Nothing while a loop has any of it, since deleting it would then free nothing."""
    files = [file.stat() for file in pool.iterdir()]
    return 0 if any(file.st_nlink > 1 for file in files) else sum(file.st_size for file in files)


def _empty(folder: Path) -> None:
    """Each part is renamed first, so that none is ever found half deleted."""
    parts = [path for path in folder.iterdir() if not path.name.startswith(("lock", "tmp"))]
    for path in [path.rename(path.with_name(f"tmp-{path.name}-gone")) for path in parts]:
        remove(path)
