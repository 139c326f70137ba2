"""Kills workers, restarts Postgres and cuts a wire while loops run, and then counts the damage.

What should have happened is taken from the agents' own traces, and never from Treadle's store.
"""

import asyncio
import itertools
import random
import shutil
from dataclasses import dataclass
from decimal import Decimal

from tests.harness.postgres import Wire
from tests.harness.waiting import until
from tests.harness.workers import Farm
from tests.harness.world import CHECK
from treadle_core.loop.events import Resume

TICK_COST = Decimal("0.01")

# The lock is free only once every process of the loop's last tick is gone.
_AGENT = """
exec 9> "$TRACES/lock-$TREADLE_LOOP"
flock --nonblock 9 || echo "$TREADLE_LOOP $TICK" >> "$TRACES/doubles"
report '{{"cost_usd": {cost}}}'
echo >> "$TRACES/spent-$TREADLE_LOOP"
progress
[ $TICK = 1 ] || sleep {seconds}
[ -e "$TRACES/finish" ] && fix
true
"""


@dataclass(frozen=True)
class Outcome:
    doubles: int
    ticks_run_twice: int
    loops_lost: int
    spend_lost: Decimal
    overcharged: Decimal
    ticks: int
    # Loops that failed after three kills in a row, as they should, and were resumed.
    resumed: int


async def torment(world, cluster, *, workers, loops, kills, every_s, cut_for_s, lease, seed):
    farm, randomly, names = (
        Farm(world, lease),
        random.Random(seed),
        map("m{}".format, itertools.count()),
    )
    repo = world.project()
    world.agent(_AGENT.format(cost=TICK_COST, seconds=every_s))
    world.configure(defaults={"max_ticks": 200}, limits={"max_running": -(-loops // workers)})
    with Wire(cluster, world.env["TREADLE_DATABASE_URL"]) as wire:
        await farm.start("wired", TREADLE_DATABASE_URL=wire.url)
        await farm.start(*itertools.islice(names, workers - 1))
        started = [world.start(check=CHECK) for _ in range(loops)]
        for loop in started:
            await world.until(loop, lambda now: now.budget.ticks)
        for kill in range(kills):
            if kill == kills // 4:
                wire.cut()
                asyncio.get_running_loop().call_later(cut_for_s, wire.mend)
            if kill == 3 * kills // 4:
                await asyncio.to_thread(cluster.control, "restart", "--mode=immediate")
            await asyncio.sleep(randomly.uniform(0.5, 1.5) * every_s)
            await _kill_one(farm, randomly, next(names), way=kill % 3)
        world.release("finish")
        resumed = await _see_them_end(world, started)
    return _audit(world, repo, [world.engine.find(loop.id) for loop in started], resumed)


async def _kill_one(farm, randomly, new_name, way):
    victim = randomly.choice(sorted(farm.processes.keys() - {"wired"}))
    if way == 0:
        # The machine is gone, with its disk.
        farm.kill(victim)
        shutil.rmtree(farm.world.root / f"machine-{victim}")
    elif way == 1:
        # Only the worker dies, and its ticks run on until their lease ends.
        farm.processes.pop(victim).kill()
    else:
        farm.kill(victim)
        new_name = victim
    await farm.start(new_name)


async def _see_them_end(world, loops):
    resumed = 0
    for loop in loops:
        while (await _ending(world, loop)).reason == "interrupted":
            world.engine.control(loop.id, Resume(by="operator"))
            resumed += 1
    return resumed


async def _ending(world, loop):
    return await until(lambda: (now := world.engine.find(loop.id)).is_at_rest and now, within=180)


def _audit(world, repo, loops, resumed):
    doubles, runs = world.traces / "doubles", world.runs()
    gaps = [
        TICK_COST * (world.traces / f"spent-{loop.id}").read_text().count("\n") - loop.budget.spent
        for loop in loops
    ]
    is_whole = (x.is_verified and "tick 1" in repo.read(x.branch, "work.txt") for x in loops)
    return Outcome(
        doubles=len(doubles.read_text().splitlines()) if doubles.exists() else 0,
        ticks_run_twice=len(runs) - len(set(runs)),
        loops_lost=len(loops) - sum(is_whole),
        spend_lost=sum(gap for gap in gaps if gap > 0),
        overcharged=-sum(gap for gap in gaps if gap < 0),
        ticks=len(runs),
        resumed=resumed,
    )
