"""How fresh Slack stays when all loops share its rate limits."""

import asyncio
import time
from itertools import pairwise
from typing import NamedTuple

from tests.benchmarks.figures import Figure, took
from tests.benchmarks.many_loops import BUSY_AGENT, Fleet
from tests.benchmarks.scratch import installation
from tests.harness.waiting import until


class Watched(NamedTuple):
    loops: int
    calls: int
    refused: int
    ending_delays: list[float]
    longest_gap: float


async def under_real_limits(quick):
    """The local Slack enforces the least that Slack promises. Loops are spread over ten channels.

    Every agent prints a new line every 2 s, so every card always has a change to show, and the
    longest time that any card went without an update bounds its refresh. The watch begins once
    all cards are up. During it a few extra loops end, one at a time: each is timed from when the
    ending was stored until both its card and its last post show it. The share of 429s counts all
    calls since the server started.
    """
    many = await (_watch(12, seconds=25, endings=2) if quick else _watch(200, 420, endings=7))
    few = await _watch(4, seconds=15 if quick else 90, endings=0)
    slowest = max(many.ending_delays)
    return [
        Figure(
            f"Calls that get a 429, {many.loops} loops under Slack's limits",
            f"{many.refused / many.calls:.1%} ({many.refused} of {many.calls:,})",
            "under 1%",
            many.refused < many.calls / 100,
        ),
        Figure(
            f"A lone ending shows, among {many.loops} loops",
            f"{took(slowest)} (worst of {len(many.ending_delays)})",
            "within 3 s",
            slowest <= 3,
        ),
        _refresh(many, "within 5 minutes", 300),
        _refresh(few, "within 10 s", 10),
    ]


async def _watch(loops, seconds, endings):
    async with installation(real_limits=True) as (_, chat):
        fleet = Fleet(chat, BUSY_AGENT)
        await chat.spawn_server()
        ending, running = await fleet.add(endings), await fleet.add(loops)
        began, delays = time.monotonic(), []
        for loop in ending:
            await asyncio.sleep(seconds / (endings + 1))
            delays.append(await _time_ending(chat, loop))
        await asyncio.sleep(began + seconds - time.monotonic())
        ended, calls = time.monotonic(), chat.slack.calls
        fleet.assert_running(loops)
        gap = max(_longest_gap(chat.card_now(loop), calls, began, ended) for loop in running)
    refused = sum(call.error == "ratelimited" for call in calls)
    return Watched(loops, len(calls), refused, delays, gap)


async def _time_ending(chat, loop):
    chat.world.release(f"finish-{loop.id}")
    loop = await chat.world.at_rest(loop)
    assert loop.is_verified, loop.state
    await until(lambda: "Done" in chat.card_now(loop).text and chat.posts(loop), within=600)
    return time.time() - loop.since.timestamp()


def _longest_gap(card, calls, began, ended):
    updates = [
        call.at
        for call in calls
        if (call.method, call.arguments.get("ts"), call.error) == ("chat.update", card.ts, None)
    ]
    moments = [began, *(at for at in updates if at > began), ended]
    return max(later - earlier for earlier, later in pairwise(moments))


def _refresh(watched, target, seconds):
    measure = f"A changed card refreshes, {watched.loops} loops"
    return Figure(
        measure, f"{took(watched.longest_gap)} at worst", target, watched.longest_gap <= seconds
    )
