"""Every reply reaches a prompt, once and in order, however often the server is killed."""

import asyncio
import random
import re

from tests.harness.waiting import until
from tests.harness.world import CHECK

MESSAGES = 500
KILLS = 6


async def test_500_replies_survive_kills_lost_events_and_duplicate_deliveries(world, workspace):
    chat, slack, randomly = workspace, workspace.slack, random.Random(4)
    world.project()
    world.agent("progress; sleep 0.5; [ -e $TRACES/finish ] && fix; true")
    world.configure(limits={"max_ticks": 2_000})
    server = await chat.spawn_server()
    loop = await chat.start(f"fix it --check {CHECK} --max-ticks 2000")
    root = (await chat.card(loop)).ts
    kills, restart = set(randomly.sample(range(MESSAGES), KILLS)), None

    for number in range(MESSAGES):
        if number in kills:
            server = await restart if restart else server
            server.kill()
            restart = asyncio.create_task(chat.spawn_server())
        slack.faults.drops_events = (
            restart is not None and not restart.done() and randomly.random() < 0.5
        )
        mention = "@Treadle " if randomly.random() < 0.3 else ""
        reply = await slack.say(f"{mention}advice-{number}.", thread_ts=root)
        if randomly.random() < 0.3:
            await slack.redeliver(reply)
        await asyncio.sleep(0.03)
    slack.faults.drops_events = False
    await restart
    await until(lambda: len(world.engine.find(loop.id).messages) >= MESSAGES, every=0.5, within=400)
    world.release("finish")

    loop = await world.at_rest(loop)
    assert loop.state.kind == "done"
    assert [message.text for message in loop.messages] == [f"advice-{n}." for n in range(MESSAGES)]
    prompts = "".join(world.prompt(loop, tick) for tick in range(1, loop.budget.ticks + 1))
    assert re.findall(r"\(new\) advice-(\d+)\.", prompts) == [str(n) for n in range(MESSAGES)]
