"""What it costs to keep many loops and ticks that are doing nothing."""

import asyncio
import time
from statistics import median

import psutil
from sqlalchemy import insert, literal, select

from tests.benchmarks.figures import Figure, ratio
from tests.benchmarks.scratch import installation
from tests.harness.waiting import until
from treadle_bot.commands.call import CommandCall
from treadle_bot.commands.dispatch import perform
from treadle_bot.commands.grammar import parse_chat
from treadle_bot.demo.scripted_model import ScriptedModel, bash, by_tick
from treadle_core.origin import act_for
from treadle_core.store.tables import events

_ASK = 'sed -i "s/^status: .*/status: blocked\\nquestion: Which one?/" "$TREADLE_STATE_FILE"'
_TICKS_A_LOOP = 20


async def waiting_loops(quick):
    """One real loop waits with a question, and its row is copied. Every copy gets its card.

    A fresh `treadle serve` then runs one Claude Code tick, so that it has loaded and started all
    that a server in use has. The figures are for the server and its child processes together:
    processor time over a quiet minute, and resident memory at the end of it. Pages that they share
    are counted once for each.
    """
    loops, seconds = (100, 8) if quick else (1_000, 60)
    async with ScriptedModel(by_tick([[bash(_ASK)]])) as model, installation() as (world, chat):
        world.use_model(model)
        world.project()
        async with chat.serving():
            _copy(world, await chat.settled(await chat.start("ask me")), loops - 2)
            await until(lambda: not world.engine.store.outbox.behind(0), within=600, every=0.5)
        server = psutil.Process((await chat.spawn_server()).pid)
        await chat.settled(await chat.start("ask me"))
        assert [loop.reason for loop in world.engine.live()] == ["question"] * loops

        processes = [server, *server.children(recursive=True)]
        before = _processor_seconds(processes)
        await asyncio.sleep(seconds)
        share = (_processor_seconds(processes) - before) / seconds
        own, *children = [process.memory_info().rss / 1e6 for process in processes]
    memory = own + sum(children)
    return [
        Figure(
            f"Processor, {loops:,} waiting loops",
            f"{share:.2%} of a core",
            "under 1%",
            share < 0.01,
        ),
        Figure(
            f"Memory, {loops:,} waiting loops",
            f"{memory:.0f} MB (server {own:.0f}, its children {sum(children):.0f})",
            "under 200 MB",
            memory < 200,
        ),
    ]


async def list_and_status(quick):
    """One real loop of 20 ticks is copied with all its events, until each store has its ticks.

    Both stores also have ten waiting loops for `list` to show. They are asked in turn, and medians
    are compared. Each command is timed as a server performs it.
    """
    few, many, calls = (1_000, 10_000, 50) if quick else (10_000, 100_000, 500)
    async with installation() as (small, _), installation() as (large, _):
        asked = {large: await fill(large, many), small: await fill(small, few)}
        figures = []
        for verb in ("list", "status"):
            texts = {
                w: f"status {loop.id}" if verb == "status" else verb for w, loop in asked.items()
            }
            slow, fast = _medians(texts, calls)
            measure = f"`{verb}`, {many:,} ticks stored against {few:,}"
            figures.append(Figure(measure, ratio(slow, fast), "at most 1.5×", slow <= 1.5 * fast))
    return figures


async def many_messages(quick):
    """A loop in mid-tick, with its card in the local Slack, is sent one `say` after another.

    The figure is the processor time of the whole server for the last hundred, against that for the
    hundred up to a tenth of the number. Its agent reads none of them.
    """
    most = 1_000 if quick else 2_000
    async with installation() as (world, chat), chat.serving():
        world.project()
        world.agent("signal busy; await never")
        loop = await chat.start("keep busy")
        await world.signalled("busy")
        act_for(loop.origin)
        spent = [time.process_time()]
        for number in range(most):
            command = parse_chat(f"say {loop.id} Mind case {number}, and keep its old name.")
            await asyncio.to_thread(perform, CommandCall(world.engine, command))
            spent.append(time.process_time())
    late, early = ((spent[end] - spent[end - 100]) / 100 for end in (most, most // 10))
    measure = f"Processor for a message, at {most:,} against {most // 10}"
    return [Figure(measure, ratio(late, early), "at most 1.2×", late <= 1.2 * early)]


async def fill(world, ticks, waiting=10):
    """Returns the loop that was copied."""
    world.project()
    world.agent("progress; seq 200")
    ended = await world.run(check="false", max_ticks=_TICKS_A_LOOP)
    assert ended.budget.ticks == _TICKS_A_LOOP
    _copy(world, ended, ticks // _TICKS_A_LOOP - 1)
    world.agent("ask 'Which one?'")
    _copy(world, await world.run(check="false"), waiting - 1)
    return ended


def _copy(world, loop, count):
    copies = [loop.but(id=f"{loop.id[::-1]}{number:05}") for number in range(count)]
    with world.engine.store.write() as store:
        for copy in copies:
            store.add(copy)
    columns = [column for column in events.c if column.name not in ("id", "loop_id")]
    with world.engine.store.database.writing() as connection:
        for copy in copies:
            history = select(literal(copy.id), *columns).where(events.c.loop_id == loop.id)
            connection.execute(insert(events).from_select([events.c.loop_id, *columns], history))


def _processor_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def _medians(texts, rounds):
    timings = {world: [] for world in texts}
    for _ in range(rounds):
        for world, text in texts.items():
            began = time.perf_counter()
            assert perform(CommandCall(world.engine, parse_chat(text))).view.parts
            timings[world].append(time.perf_counter() - began)
    return [median(seen) for seen in timings.values()]
