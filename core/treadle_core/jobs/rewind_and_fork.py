"""Going back to an earlier tick: in the same loop, or in a new one."""

import shutil
from pathlib import Path

from treadle_core.files import add_link, remove
from treadle_core.loop.notes import Snapshot
from treadle_core.loop.outcomes import Prepared, WentBack
from treadle_core.loop.records import ForkPoint
from .context import JobContext


def go_back(ctx: JobContext, snapshot: Snapshot) -> WentBack:
    """The checkout follows at the start of the next tick."""
    assert ctx.loop.checkpoint
    now, tree = ctx.loop.checkpoint, snapshot.checkpoint.tree
    if tree == now.tree:
        return WentBack(checkpoint=now)
    message = f"Go back to tick {snapshot.tick}"
    checkpoint = ctx.checkpoints.new_checkpoint(ctx.loop.base, now.commit, tree, message)
    return WentBack(checkpoint=checkpoint)


def branch_off(ctx: JobContext, fork_point: ForkPoint) -> Prepared:
    """A fork's first tick lays out its own checkout from this copy of the checkpoint repo."""
    source, target = ctx.workspace.of(fork_point.loop), ctx.workspace
    ctx.journal.begin("checkout")
    remove(target.checkpoints)
    # The source may be in mid-tick, and what git has not finished writing is not needed.
    unfinished = shutil.ignore_patterns("tmp*", "*.lock")
    shutil.copytree(source.checkpoints, target.checkpoints, ignore=unfinished, copy_function=_share)
    if source.attachments.exists():
        shutil.copytree(source.attachments, target.attachments, dirs_exist_ok=True)
    if source.generated.exists():
        shutil.copy(source.generated, target.generated)
    return Prepared(baseline=fork_point.baseline)


def _share(source: str, target: str) -> None:
    """Git's objects never change."""
    is_an_object = any(map(Path(source).match, ("objects/pack/*", "lfs/objects/*/*/*")))
    (add_link if is_an_object else shutil.copy2)(source, target)
