import asyncio

from treadle_bot.slack.rate_limiter import AWAITED, RateLimiter


async def take(limiter, method, channel, is_urgent=lambda: True):
    async with limiter.turn(method, channel, is_urgent):
        pass


async def test_urgent_calls_overtake_those_that_came_first():
    limiter, order, urgent = RateLimiter(speed=500), [], {"ending"}
    limiter.close("chat.update", 0.05)

    async def call(name):
        await take(limiter, "chat.update", None, lambda: name in urgent)
        order.append(name)

    calls = asyncio.gather(*map(call, ["first", "second", "ending", "question", "last"]))
    await asyncio.sleep(0)
    urgent.add("question")
    await calls

    assert order == ["ending", "question", "first", "second", "last"]


async def test_a_closed_method_does_not_hold_up_another():
    limiter = RateLimiter()
    limiter.close("chat.update", 3600)
    update = asyncio.create_task(take(limiter, "chat.update", None, lambda: True))

    await take(limiter, "chat.postMessage", "C1", lambda: False)

    assert not update.done()
    update.cancel()


async def test_calls_that_are_slow_to_get_ready_do_not_pile_up():
    limiter, preparing, ready = RateLimiter(speed=5_000), [], asyncio.Event()

    async def call(number):
        async with limiter.turn("chat.update", None, lambda: True):
            preparing.append(number)
            await ready.wait()

    calls = asyncio.gather(*map(call, range(10)))
    await asyncio.sleep(0.05)
    assert preparing == [0, 1, 2]

    ready.set()
    await calls
    assert preparing == [*range(10)]


async def test_an_awaited_call_goes_at_once_though_urgent_ones_have_taken_every_token():
    limiter = RateLimiter(speed=0.001)
    urgent = [asyncio.create_task(take(limiter, "reactions.add", None)) for _ in range(9)]
    await asyncio.sleep(0)
    awaited = [
        asyncio.create_task(take(limiter, "reactions.add", None, lambda: AWAITED)) for _ in range(2)
    ]

    await awaited[0]

    assert (sum(call.done() for call in urgent), awaited[1].done()) == (5, False)
    for call in (*urgent, *awaited):
        call.cancel()
