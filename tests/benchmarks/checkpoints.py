"""What a large repository costs."""

import time
from statistics import median

from tests.benchmarks import pace
from tests.benchmarks.figures import Figure, ratio
from tests.benchmarks.scratch import installation
from tests.harness.downloads import run
from tests.harness.repo import GIT_ENV
from treadle_core.workspace.checkout import Checkout
from treadle_core.workspace.checkpoint_repo import CheckpointRepo
from treadle_core.workspace.git import Git, remote_access
from treadle_core.workspace.layout import Workspace

# Git reads again any file that is as new as its index, which at first is many of them.
_WARM_UP = 3
_CHANGED = "package0/module0.py"


async def one_file_among_many(quick):
    """One line is added to one file, and saved in turn by Treadle and by plain git.

    Treadle's side is the call that a tick makes, which also syncs to disk and counts the diffstat.
    Git's is `git add -A && git commit` in a clone, with its defaults but no automatic gc. The
    figure compares medians, after three rounds to warm up. Whole ticks in the same repository are
    then timed as in the `tick` row.
    """
    files, rounds = (3_000, 5) if quick else (50_000, 20)
    async with installation() as (world, chat):
        repo = world.project({})
        repo.git("config", "gc.auto", "0")
        repo.commit(pace.source_files(files))
        sides = (_treadles_checkpoint(world, repo), _plain_commit(repo))
        timings = [[_time_change(*side) for side in sides] for _ in range(_WARM_UP + rounds)]
        treadle, git = map(median, zip(*timings[_WARM_UP:], strict=True))

        program, starts = pace.instant_agent(world)
        runners = [pace.in_treadle(chat), pace.in_a_shell(repo, [str(program)], world.env)]
        await chat.spawn_server()
        ticks = await pace.tick_times(runners, starts, ticks=_WARM_UP + rounds, rounds=1)
    return [
        Figure(
            f"Checkpoint of one file among {files:,}, beside `git add -A && git commit`",
            ratio(treadle, git),
            "at most 2×",
            treadle <= 2 * git,
        ),
        Figure("… a whole tick there, beside a bare shell loop", ratio(*ticks)),
    ]


def _treadles_checkpoint(world, repo):
    workspace = Workspace(world.root / "workspace")
    checkpoints = CheckpointRepo(workspace.checkpoints, Git(remote_access(world.env)))
    base = checkpoints.clone(str(repo.path), "HEAD", world.root / "pools")
    checkout = Checkout(checkpoints, workspace)
    checkout.create(base)
    saved = [checkpoints.checkpoint(base, base)]

    def save():
        saved.append(checkout.save(base, saved[-1], "Tick"))
        assert saved[-1].stat.added == len(saved) - 1

    return workspace.work, save


def _plain_commit(repo):
    clone = pace.clone_of(repo)
    return clone, lambda: run(
        "sh", "-c", "git add -A && git commit -qm Tick", cwd=clone, env=GIT_ENV
    )


def _time_change(folder, save):
    with (folder / _CHANGED).open("a") as file:
        file.write("VALUE += 1\n")
    began = time.perf_counter()
    save()
    return time.perf_counter() - began
