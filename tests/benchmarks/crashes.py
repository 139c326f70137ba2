"""What is lost when the process that runs the loops is killed."""

import asyncio
import random
import time
from statistics import median

from tests.benchmarks import ralphify
from tests.benchmarks.figures import Figure, took
from tests.benchmarks.scratch import installation
from tests.harness.crashes import Damage, agent_seconds, crash_repeatedly
from tests.harness.waiting import until

_SEED = 2
_MOST_ITERATIONS = 1_000
# The lock is held until the agent ends, so it shows when a second one starts in the same folder.
_WATCHED_AGENT = """#!/bin/bash
echo >> starts
exec 9> lock
flock --nonblock 9 || echo >> overlaps
sleep {seconds}
echo >> ends
"""


async def killed_servers(quick):
    """`treadle serve` is killed at seeded moments, about one in five during its start-up.

    Slack answers 0.3 s late, and every other kill waits up to 3 s to fall between a post and its
    answer. Loops make false claims, upload files and end along the way. Ticks, spend, branches,
    posts and cards are then compared with what the agents themselves wrote down.

    ralphify has no server, so it gets one process for each loop and the same number of kills, each
    of which hits only one loop. It is started again at once, with an agent that takes as long. It
    keeps no spend and posts nothing, so its record of a run is the file in its --log-dir.
    """
    loops, kills = (4, 8) if quick else (20, 200)
    async with installation() as (world, chat):
        ordeal = await crash_repeatedly(chat, loops=loops, kills=kills, seed=_SEED, patience_s=900)
        theirs = await _kill_ralphify(world, loops, kills)
    damage = ordeal.damage
    return [
        Figure(
            f"{kills} kill -9s of the server, across {loops} loops",
            f"{damage.ticks_run_twice} of {ordeal.ticks:,} ticks run twice, "
            f"{damage.ticks_of_work_lost} lost, ${damage.spend_lost:.2f} of spend lost, "
            f"{damage.double_posts} of {ordeal.posts} posts double, "
            f"{damage.missing_posts} missing, "
            f"{damage.stale_cards} stale cards, {damage.loops_not_done} loops not done; "
            f"back in {took(median(ordeal.restart_seconds))}",
            "none of these",
            damage == Damage(),
        ),
        Figure(f"… {kills} kill -9s of {ralphify.NAME}, one loop at a time", theirs),
    ]


async def _kill_ralphify(world, loops, kills):
    program, randomly = ralphify.install(world.root), random.Random(_SEED)
    agent = world.root / "watched"
    agent.write_text(_WATCHED_AGENT.format(seconds=agent_seconds(loops)))
    agent.chmod(0o755)
    folders = [ralphify.write_loop(world.root / f"ralph-{n}", str(agent)) for n in range(loops)]

    async def start(folder):
        options = ("-n", str(_MOST_ITERATIONS), "--log-dir", "logs")
        earlier, began = _lines([folder], "starts"), time.monotonic()
        running[folder] = ralphify.start(program, folder, *options, cwd=folder, env=world.env)
        await until(lambda: _lines([folder], "starts") > earlier, every=0.005)
        return time.monotonic() - began

    running, restarts = {}, []
    try:
        for folder in folders:
            await start(folder)
        for _ in range(kills):
            await asyncio.sleep(randomly.uniform(0, 0.5))
            folder = randomly.choice(folders)
            running[folder].kill()
            running[folder].wait()
            restarts.append(await start(folder))
    finally:
        for process in running.values():
            process.kill()
            process.wait()
        # Agents that the end of the measurement cuts off are not held against it.
        runs = _lines(folders, "ends")
        await until(lambda: _lines(folders, "ends") == _lines(folders, "starts"))
    logged = sum(len([*folder.glob("logs/*")]) for folder in folders)
    return (
        f"{_lines(folders, 'overlaps')} of {runs:,} runs began beside an orphaned agent, "
        f"{runs - logged} left no record; back in {took(median(restarts))}"
    )


def _lines(folders, name):
    files = (folder / name for folder in folders)
    return sum(file.read_text().count("\n") for file in files if file.exists())
