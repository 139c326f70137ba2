"""Replays real commits: `python -m tests.benchmarks.replay REPO COMMIT --check CMD`.

A copy of the repository is put at the commit's parent. Treadle gets only `repo`, `check` and any
`services`, and an agent applies the commit and says done. A case works if the check exits as it
did by hand, both on the parent and on the commit, with no fewer tests where a runner counts them.
No reviewer answers, so a commit that raises a concern is not verified.

`--cases FILE` takes many, as [[case]] tables in TOML with the keys `repo`, `commit` and `check`,
and optionally `name`, `services`, and what was seen by hand: `parent_exit` and `commit_exit`, which
are 0 by default, and the runner's `parent_summary` and `commit_summary`. Join several with " | ".
"""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
import time
import tomllib
from functools import partial
from pathlib import Path

from tests.harness.downloads import certificates, users_path
from tests.harness.repo import GIT_ENV
from tests.harness.waiting import until
from tests.harness.world import World
from treadle_bot.views.card import summary
from treadle_bot.views.proof import proof_data
from treadle_core.loop.outcomes import Ticked
from treadle_core.store.reader import with_proved_checks
from treadle_core.test_results.summaries import read_summary

_LONGEST_S = 1800
_SHOWN = 1_500


def main():
    options = _parse()
    cases = [vars(options)]
    if options.cases:
        cases = tomllib.loads(options.cases.read_text())["case"]
        cases = [case for case in cases if not options.only or _name(case) in options.only]
    print("| Repository | Commit | Works | Outcome | Time |\n|---|---|---|---|---|")
    results = [asyncio.run(_replay(case)) for case in cases]
    working = sum(works for works, _ in results)
    verified = sum(loop.is_verified for _, loop in results)
    waiting = sum(loop.reason == "approval" for _, loop in results)
    print(
        f"\nOf {len(cases)}, {working} work, {verified} are verified, and {waiting} ask a person."
    )
    return 0 if working == len(cases) else 1


async def _replay(case):
    with tempfile.TemporaryDirectory(prefix="treadle-replay-") as folder:
        world, began = World(Path(folder).resolve()), time.monotonic()
        stage(world, case)
        try:
            loop = await _run(world)
            faults = _faults(case, loop, world.engine.history(loop))
        finally:
            await world.close()
    cells = (
        case.get("upstream") or _name(case),
        case["commit"][:8],
        "no" if faults else "yes",
        summary(loop).partition(": ")[2],
        f"{time.monotonic() - began:.0f} s",
    )
    print(f"| {' | '.join(cells)} |", flush=True)
    if loop.proof and not loop.is_verified:
        print(proof_data(loop, is_verified=False), file=sys.stderr)
    print(*faults, sep="\n", end="\n" * bool(faults), file=sys.stderr, flush=True)
    return not faults, loop


def stage(world, case):
    """With the developer's own toolchains and package settings, as Treadle would have them."""
    repo, named = str(world.root / "project"), ["git", "rev-parse", case["commit"]]
    commit = subprocess.check_output(named, cwd=case["repo"], env=GIT_ENV, text=True).strip()
    git = partial(subprocess.run, env=GIT_ENV, check=True, stdout=subprocess.DEVNULL)
    git(["git", "clone", "--quiet", "--no-checkout", case["repo"], repo])
    git(["git", "-C", repo, "checkout", "--quiet", "-B", "main", f"{commit}^"])
    git(["git", "-C", repo, "remote", "remove", "origin"])
    with (patch := world.root / "commit.patch").open("wb") as file:
        git(["git", "-C", repo, "diff-tree", "-p", "--binary", f"{commit}^", commit], stdout=file)
    world.env |= {"PATH": users_path(), "HOME": os.environ["HOME"], **certificates()}
    world.env |= {name: os.environ[name] for name in ["RUSTUP_HOME"] if name in os.environ}
    keys = {"repo": repo, "check": case["check"], "services": case.get("services") or []}
    world.configure(projects={"replay": keys})
    agent = f'git apply {patch} && sed -i "s/^status: .*/status: done/" "$TREADLE_STATE_FILE"'
    table = {
        "command": ["bash", "-c", f'[ "$TREADLE_ROLE" != worker ] || {{ {agent}; }}'],
        "read": [str(patch)],
    }
    world.configure(agents={"replay": table}, defaults={"agent": "replay"})


async def _run(world):
    loop = world.start("Apply the commit", max_ticks=1)
    async with world.driving():
        await until(lambda: world.engine.find(loop.id).is_at_rest, within=_LONGEST_S, every=0.2)
    return world.engine.find(loop.id)


def _faults(case, loop, history):
    if loop.baseline is None or loop.reason == "baseline":
        return [f"It did not start: {loop.state!r} {_end_of(loop.check)}".replace("\\n", "\n")]
    history = with_proved_checks(history)
    ticks = [one.finished.outcome for one in history if isinstance(one.finished.outcome, Ticked)]
    runs = [("parent", loop.baseline.check), ("commit", ticks[0].check if ticks else None)]
    runs += [("commit", loop.proof.run)] if loop.proof else []
    return [
        f"On the {stage}, by hand: {case.get(f'{stage}_summary')}. Here: {_end_of(run)}"
        for stage, run in runs
        if not _is_as_by_hand(run, case.get(f"{stage}_exit", 0), case.get(f"{stage}_summary", ""))
    ]


def _is_as_by_hand(run, exit_code, printed):
    if run is None or run.exit_code != exit_code:
        return False
    # Only the end of a long output is kept, and a runner may print a count for each of its parts.
    counted = None if run.output.startswith("…") and " | " in printed else read_summary(printed)
    return not (counted and counted.ran and run.ran) or run.ran >= counted.ran


def _end_of(run):
    return f"`{run.command}` {run.result}\n{run.output[-_SHOWN:]}" if run else "no check ran"


def _name(case):
    return case.get("name") or Path(case["repo"]).name


def _parse():
    parser = argparse.ArgumentParser(
        prog="python -m tests.benchmarks.replay",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("repo", nargs="?", type=lambda path: str(Path(path).resolve()))
    parser.add_argument("commit", nargs="?", default="HEAD")
    parser.add_argument("--check")
    parser.add_argument("--service", dest="services", action="append", metavar="CMD")
    parser.add_argument("--cases", type=Path, metavar="FILE")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these of the file's cases")
    options = parser.parse_args()
    if not (options.cases or (options.repo and options.check)):
        parser.error("give REPO and --check, or --cases.")
    return options


if __name__ == "__main__":
    sys.exit(main())
