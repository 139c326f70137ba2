"""Going back to an earlier tick: in the same loop, or in a new one."""

import shutil

from treadle_core.files import remove
from treadle_core.loop.model import Seed
from treadle_core.loop.notes import Snapshot
from treadle_core.loop.outcomes import Prepared, WentBack
from treadle_core.tick.context import Context


def go_back(job: Context, snapshot: Snapshot) -> WentBack:
    """The checkout follows at the start of the next tick."""
    assert job.loop.baseline
    assert job.loop.checkpoint
    now, tree = job.loop.checkpoint, snapshot.checkpoint.tree
    if tree == now.tree:
        return WentBack(checkpoint=now)
    message = f"Go back to tick {snapshot.tick}"
    commit = job.vault.commit_on(now.commit, tree, message)
    return WentBack(checkpoint=job.vault.checkpoint(job.loop.baseline.start.commit, commit, tree))


def branch_off(job: Context, seed: Seed) -> Prepared:
    """A fork's first tick lays out its own checkout from this copy of the vault."""
    source, target = job.workspace.of(seed.loop), job.workspace
    job.journal.begin("checkout")
    remove(target.vault)
    # The source may be in mid-tick, and what git has not finished writing is not needed.
    shutil.copytree(source.vault, target.vault, ignore=shutil.ignore_patterns("tmp*", "*.lock"))
    shutil.copy(source.instructions, target.instructions)
    if source.attachments.exists():
        shutil.copytree(source.attachments, target.attachments, dirs_exist_ok=True)
    return Prepared(baseline=seed.baseline)
