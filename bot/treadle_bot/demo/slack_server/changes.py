"""A count of changes that tasks can wait on without missing one."""

import asyncio


class ChangeCounter:
    def __init__(self) -> None:
        self.count = 0
        self._next = asyncio.Event()

    def announce(self) -> None:
        self.count += 1
        self._next.set()
        self._next = asyncio.Event()

    async def after(self, count: int) -> None:
        if self.count == count:
            await self._next.wait()
