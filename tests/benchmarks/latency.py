"""How soon a busy server reacts to a person."""

import asyncio
import math
import time
from collections import deque

from tests.benchmarks.figures import Figure, percentile, took
from tests.benchmarks.many_loops import BUSY_AGENT, Fleet
from tests.benchmarks.scratch import installation
from tests.harness.processes import find, is_alive
from tests.harness.waiting import until
from treadle_bot.demo.slack_server.delivery.dispatcher import NotAcknowledged
from treadle_core.jobs.folder import JobFolder

_REQUESTS_PER_S = 10
_STUBBORN_AGENT = """
trap '' TERM
progress
setsid sleep 1200 &
signal "$TREADLE_LOOP"
for step in $(seq 600); do echo "Step $step"; sleep 2; done
"""


async def stop_click(quick):
    """Every agent ignores SIGTERM, and has a child in a session of its own that does too.

    The clock runs from just before the click on a card's Stop button until the agent and all its
    descendants are gone, which is looked at every 2 ms. The job process, which then saves the
    work, is timed too. Each stopped loop is replaced before the next click.
    """
    loops, clicks = (8, 5) if quick else (50, 60)
    async with installation() as (_, chat):
        fleet = Fleet(chat, _STUBBORN_AGENT)
        await chat.spawn_server()
        running, samples = deque(await fleet.add(loops)), []
        for _ in range(clicks):
            samples.append(await _time_stop(chat, running.popleft()))
            running += await fleet.add(1)
        fleet.assert_running(loops)
    agents, ticks = zip(*samples, strict=True)
    return [
        Figure(
            f"Stop click to the agent's last process gone, {loops} loops running",
            _spread(agents, 95),
            "p95 under 1 s",
            percentile(agents, 95) < 1,
        ),
        Figure("… to the work saved and the tick process gone", _spread(ticks, 95)),
    ]


async def acknowledgement(quick):
    """Ten requests a second go over Socket Mode, whether or not earlier ones have been answered.

    They are `list`, `status` and a click in turn. The click is always on one spare loop's Stop.
    The local Slack times each from sending to ack. One with no ack in 3 s counts as endless.
    Meanwhile every agent prints a line every 2 s, and ends a tick every one to two minutes.
    """
    loops, rounds = (12, 20) if quick else (200, 400)
    async with installation() as (_, chat), asyncio.TaskGroup() as tasks:
        fleet, slack = Fleet(chat, BUSY_AGENT), chat.slack
        await chat.spawn_server()
        spare, *running = await fleet.add(1 + loops)
        card, timings = chat.card_now(spare), []
        for number in range(rounds):
            status = f"status {running[number % loops].id}"
            for request in (
                slack.command("list"),
                slack.command(status),
                slack.click(card, "stop"),
            ):
                timings.append(tasks.create_task(_time_ack(request)))
                await asyncio.sleep(1 / _REQUESTS_PER_S)
        samples = await asyncio.gather(*timings)
        fleet.assert_running(loops)
    return [
        Figure(
            f"Ack of a command or click, {loops} loops running",
            _spread(samples, 99),
            "p99 under 300 ms",
            percentile(samples, 99) < 0.3,
        )
    ]


async def mention(quick):
    """A question is put in a mention every four seconds, with the agents of the row `ack` at work.

    The clock runs from the message to the reaction on it, and to the answer. The assistant is a
    command that answers at once. The local Slack keeps to Slack's rate limits.
    """
    loops, questions = (12, 5) if quick else (200, 20)
    async with installation() as (world, chat):
        fleet, slack, samples = Fleet(chat, BUSY_AGENT), chat.slack, []
        world.agent(BUSY_AGENT, assistant="echo It is so.")
        await chat.spawn_server()
        await fleet.add(loops)
        for _ in range(questions):
            began = time.monotonic()
            ts = (asked := await slack.say("@Treadle is it so?")).ts
            await until(lambda ts=ts: slack.workspace.get(ts).reactions, every=0.005)
            reacted = time.monotonic() - began
            await until(lambda asked=asked: len(slack.thread(asked)) == 2)
            samples.append((reacted, time.monotonic() - began))
            await asyncio.sleep(began + 4 - time.monotonic())
        fleet.assert_running(loops)
    reactions, answers = zip(*samples, strict=True)
    name = f"A mention to the reaction on it, {loops} loops running"
    return [
        Figure(name, _spread(reactions, 95), "under 1 s", max(reactions) < 1),
        Figure("… to the answer", _spread(answers, 95)),
    ]


async def _time_stop(chat, loop):
    card = chat.card_now(loop)
    agent = find(await chat.world.signalled(loop.id))
    folder = JobFolder(
        chat.world.engine.workspace(loop.id).job(chat.world.engine.find(loop.id).jobs)
    )
    family, tick_process = [agent, *agent.children(recursive=True)], folder.started().pid
    assert len(family) > 1
    began = time.monotonic()
    await chat.slack.click(card, "stop")
    await until(lambda: not any(is_alive(process.pid) for process in family), every=0.002)
    agent_gone = time.monotonic()
    await until(lambda: not is_alive(tick_process), every=0.002)
    return agent_gone - began, time.monotonic() - began


async def _time_ack(request):
    try:
        return (await request).seconds
    except NotAcknowledged:
        return math.inf


def _spread(samples, percent):
    return (
        f"p{percent} {took(percentile(samples, percent))} (median {took(percentile(samples, 50))}, "
        f"worst {took(max(samples))}, of {len(samples):,})"
    )
