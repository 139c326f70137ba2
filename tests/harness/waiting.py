import asyncio
import time


async def until(condition, *, within=60, every=0.02):
    """Wait for `condition()` to be true, and return it. The limit only ends a test that hangs."""
    deadline = time.monotonic() + within
    while not (found := condition()):
        assert time.monotonic() < deadline, "The condition never came true."
        await asyncio.sleep(every)
    return found
