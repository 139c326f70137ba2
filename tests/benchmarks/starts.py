"""Times loops on a real repository: `python -m tests.benchmarks.starts REPO COMMIT --check CMD`.

A server is started with the local Slack, on a copy of the repository at the commit's parent. An
instant agent applies the commit, and an instant reviewer accepts it. Times run from the slash
command. "By hand" is the same set-up in a fresh clone with warm caches, the check, and the check
again with the commit applied.
"Received" is all that came in over this machine's network meanwhile, so keep that quiet.
"""

import argparse
import asyncio
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from tests.benchmarks.replay import stage
from tests.harness.chat import open_chat
from tests.harness.repo import Repo
from tests.harness.waiting import until
from tests.harness.world import World
from treadle_core.admin.disposable_dirs import disposable_dirs
from treadle_core.sandbox.toolchains import uv_program
from treadle_core.setups.files import ProjectFiles
from treadle_core.setups.plan import setup_command

_LONGEST_S = 1800
_COLUMNS = (
    *("Repository", "By hand: set-up, two checks", "First start", "Start, used before"),
    *("Start, base moved", "Whole loop", "Received: first, second", "An ended loop keeps"),
)


def main():
    parser = argparse.ArgumentParser(
        prog="python -m tests.benchmarks.starts",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("repo", type=lambda path: str(Path(path).resolve()))
    parser.add_argument("commit", nargs="?", default="HEAD")
    parser.add_argument("--check", required=True)
    parser.add_argument("--rounds", type=int, default=3, help="of loops on a project used before")
    case = vars(parser.parse_args())
    with tempfile.TemporaryDirectory(prefix="treadle-starts-") as folder:
        cells = asyncio.run(_measure(World(Path(folder).resolve()), case))
    for row in (_COLUMNS, ["---"] * len(_COLUMNS), cells):
        print(f"| {' | '.join(row)} |")


async def _measure(world, case):
    stage(world, case)
    agent = world.config["agents"]["replay"]["command"]
    accept = """echo '{"verdict": "accept"}' > "$TREADLE_RESULT_FILE\""""
    agent[-1] = f"date +%s.%N; {agent[-1]}; [ $TREADLE_ROLE != reviewer ] || {accept}"
    set_up, check, changed = _by_hand(world, case["check"])
    try:
        async with open_chat(world) as chat, chat.serving():
            first = await _one_loop(world, chat, is_readied=False)
            later = [await _one_loop(world, chat, is_readied=True) for _ in range(case["rounds"])]
            await _spare_checkout(world)
            # With this key, the server readies nothing.
            world.configure(projects={"replay": {"max_running": 4}})
            Repo(world.root / "project").commit({"moved.txt": "on"})
            moved = await _one_loop(world, chat, is_readied=False)
    finally:
        await world.close()
    start, whole, received, kept = map(statistics.median, zip(*later, strict=True))
    return (
        Path(case["repo"]).name,
        f"{set_up:.1f} s, {check:.1f} s, {changed:.1f} s",
        f"{first[0]:.1f} s",
        f"{start:.2f} s",
        f"{moved[0]:.1f} s, {moved[0] / (set_up + check):.1f}×",
        f"{whole:.1f} s, {whole / (set_up + check + changed):.1f}×",
        f"{first[2] / 1e6:.1f} MB, {received / 1e6:.1f} MB",
        f"{kept / 1e6:.2f} MB",
    )


async def _one_loop(world, chat, *, is_readied):
    """Seconds to the agent's start and to the end, bytes received, and bytes kept."""
    if is_readied:
        await _spare_checkout(world)
    began, received = time.time(), _received()
    loop = await chat.start("Apply the commit --max-ticks 1")
    await until(lambda: world.engine.find(loop.id).is_at_rest, within=_LONGEST_S, every=0.05)
    loop, workspace = world.engine.find(loop.id), world.engine.workspace(loop.id)
    assert loop.state.kind == "done", loop.state
    started = float((workspace.job(2) / "agent.log").read_text().split()[0])
    figures = started - began, loop.since.timestamp() - began, _received() - received
    await until(lambda: len(disposable_dirs(workspace)) == 1, within=_LONGEST_S)
    own = (path for path in workspace.path.rglob("*") if path.is_dir() or path.stat().st_nlink == 1)
    return *figures, sum(path.lstat().st_blocks * 512 for path in own)


async def _spare_checkout(world):
    spare, job = "cache/projects/*/spare", world.home / "workspaces/spare_"
    await until(lambda: any(world.home.glob(spare)) and not job.exists(), within=_LONGEST_S)


def _received():
    cards = psutil.net_io_counters(pernic=True)
    return sum(card.bytes_recv for name, card in cards.items() if name != "lo")


def _by_hand(world, check):
    """Seconds for set-up, and for the check before and after the commit, with warm caches."""
    clone, home = world.root / "by-hand", world.root / "by-hand-home"
    path = [clone / ".venv/bin", clone / "node_modules/.bin", Path(uv_program()).parent]
    env = {**world.env, "HOME": str(home), "CI": "true", "UV_SYSTEM_CERTS": "1"}
    env["PATH"] = os.pathsep.join([*map(str, path[:2]), env["PATH"], str(path[2])])
    # Or Go would not run the tests again.
    env["GOFLAGS"] = "-count=1"

    def timed(command):
        began = time.monotonic()
        subprocess.run(["bash", "-c", command], cwd=clone, env=env, capture_output=True, check=True)
        return time.monotonic() - began

    for _ in ("cold", "warm"):
        subprocess.run(["rm", "-rf", clone], check=True)
        subprocess.run(["git", "clone", "--quiet", world.root / "project", clone], check=True)
        figures = timed(setup_command(None, ProjectFiles(clone, clone, (check,)))), timed(check)
    timed(f"git apply {world.root / 'commit.patch'}")
    return *figures, timed(check)


if __name__ == "__main__":
    main()
