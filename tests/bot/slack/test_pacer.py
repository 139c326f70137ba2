import asyncio

from treadle_bot.slack.pacer import Pacer


async def test_urgent_calls_overtake_those_that_came_first():
    pacer, order, urgent = Pacer(speed=500), [], {"ending"}
    pacer.close("chat.update", 0.05)

    async def call(name):
        await pacer.turn("chat.update", None, lambda: name in urgent)
        order.append(name)

    calls = asyncio.gather(*map(call, ["first", "second", "ending", "question", "last"]))
    await asyncio.sleep(0)
    urgent.add("question")
    await calls

    assert order == ["ending", "question", "first", "second", "last"]


async def test_a_closed_method_does_not_hold_up_another():
    pacer = Pacer()
    pacer.close("chat.update", 3600)
    update = asyncio.create_task(pacer.turn("chat.update", None, lambda: True))

    await pacer.turn("chat.postMessage", "C1", lambda: False)

    assert not update.done()
    update.cancel()
