"""Several workers on one Postgres. Each is a process with a home of its own, on this machine."""

import asyncio
import time

from tests.benchmarks.figures import Figure, percentile, took
from tests.benchmarks.scratch import shared_installation
from tests.harness.processes import find, is_alive
from tests.harness.waiting import until
from tests.harness.worker_faults import torment
from tests.harness.workers import Farm
from tests.harness.world import CHECK, ticks
from treadle_core.loop.events import Resume, Say, Stop
from treadle_core.units import usd

_LEASE = "15s"


async def more_workers(quick):
    """Sixteen loops whose agents sleep for 4 to 6 s a tick, on workers of four slots each.

    Ticks are counted as their agents start, over 90 s after a warm-up of 15 s.
    """
    window = 20 if quick else 90
    one, four = [await _ticks_a_minute(workers, "4 + RANDOM % 3", window) for workers in (1, 4)]
    figure = f"{four / one:.2f}× ({four:.0f} ticks a minute against {one:.0f})"
    return [Figure("4 workers against 1", figure, "at least 3.6×", four / one >= 3.6)]


async def _ticks_a_minute(workers, seconds, window):
    async with shared_installation() as (world, _):
        world.project()
        world.agent(f"progress; sleep $(({seconds}))")
        await Farm(world, _LEASE).start(*map(str, range(workers)))
        for _ in range(16):
            world.start(check=CHECK, max_ticks=200)
        await asyncio.sleep(15)
        before = len(world.runs())
        await asyncio.sleep(window)
        return (len(world.runs()) - before) * 60 / window


async def takeover(quick):
    """A worker and all its processes get SIGKILL in tick 2, with the default lease of 15 s.

    The clock runs until tick 3's agent has started on another worker. Nothing is lost if that
    tick has tick 1's code and notes and the operator's message, and all three ticks are charged.
    """
    samples = [await _time_takeover() for _ in range(1 if quick else 3)]
    slowest, is_whole = max(seconds for seconds, _ in samples), all(whole for _, whole in samples)
    figure = f"{took(slowest)} at worst of {len(samples)}; {'nothing' if is_whole else 'work'} lost"
    target = "within 35 s; nothing lost"
    return [Figure("A killed worker's loop goes on", figure, target, slowest < 35 and is_whole)]


async def _time_takeover():
    async with shared_installation() as (world, _):
        repo, farm = world.project(), Farm(world, _LEASE)
        first = "progress; echo 'a note' >> $TREADLE_STATE_FILE"
        script = ticks(first, "signal busy; sleep 600", "signal again; fix")
        world.agent(f"report '{{\"cost_usd\": 1}}'; {script}")
        await farm.start("a", "b")
        loop = world.start(check=CHECK)
        await world.signalled("busy")
        world.engine.control(loop.id, Say(by="operator", text="a message"))
        farm.kill(farm.machine_of(loop))
        began = time.monotonic()
        await world.signalled("again")
        seconds, loop = time.monotonic() - began, await world.at_rest(loop)
        is_told = all(words in world.prompt(loop, 3) for words in ("a note", "a message"))
        return seconds, is_told and loop.cost == 3 and "work.txt" in repo.files(loop.branch)


async def far_stop(quick):
    """Stop is stored by a process with no worker in its home, while 16 loops run on 4 workers.

    The clock runs from just before that until the agent, which ignores SIGTERM, is gone.
    """
    async with shared_installation() as (world, _):
        world.project()
        world.agent("trap '' TERM; progress; signal $TREADLE_LOOP-$TICK; sleep 1200")
        await Farm(world, _LEASE).start(*"abcd")
        loops, samples = [world.start(check=CHECK, max_ticks=200) for _ in range(16)], []
        for number in range(8 if quick else 64):
            loop = loops[number % len(loops)]
            pid = find(await world.signalled(f"{loop.id}-{number // len(loops) + 1}")).pid
            began = time.monotonic()
            world.engine.control(loop.id, Stop(by="operator"))
            await until(lambda pid=pid: not is_alive(pid), every=0.002)
            samples.append(time.monotonic() - began)
            await world.at_rest(loop)
            world.engine.control(loop.id, Resume(by="operator"))
    p95 = percentile(samples, 95)
    return [
        Figure("Stop of a tick on another worker", f"p95 {took(p95)}", "p95 under 1.5 s", p95 < 1.5)
    ]


async def ordeal(quick):
    """Twelve loops run on four workers, and one worker is killed about every 4 s.

    In turn: all its processes and its disk; the worker alone, so that its ticks run on; all its
    processes, with a restart in the same home. Meanwhile one worker's connections hang for a
    minute, and Postgres is stopped without warning and started again. Each agent holds a lock for
    its loop, and writes down what it spends.
    """
    kills, cut_for_s = (8, 30) if quick else (50, 60)
    async with shared_installation() as (world, cluster):
        found = await torment(
            world,
            cluster,
            workers=4,
            loops=12,
            kills=kills,
            every_s=4,
            cut_for_s=cut_for_s,
            lease=_LEASE,
            seed=1,
        )
    harm = (found.doubles, found.ticks_run_twice, found.loops_lost, found.spend_lost)
    return [
        Figure(
            f"{kills} worker kills, a Postgres restart, and a worker cut off for {cut_for_s} s",
            f"Of {found.ticks} ticks, {found.doubles} began beside another and "
            f"{found.ticks_run_twice} ran twice; {found.loops_lost} loops lost; "
            f"{usd(found.spend_lost)} lost",
            "none of these",
            not any(harm),
        ),
        Figure("… charged for ticks that had not begun", usd(found.overcharged)),
        Figure(
            "… loops that three kills in a row failed, and a resume took on", str(found.resumed)
        ),
    ]
