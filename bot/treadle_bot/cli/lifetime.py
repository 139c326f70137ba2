import asyncio
import errno
import signal
from collections.abc import Awaitable
from contextlib import suppress

from treadle_core.refusal import Refused


def until_signalled(work: Awaitable[None]) -> None:
    """Run a server until Ctrl-C or SIGTERM, and let it tidy up."""

    async def main() -> None:
        task = asyncio.ensure_future(work)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        with suppress(asyncio.CancelledError):
            await task

    try:
        asyncio.run(main())
    except Exception as failure:
        cause = failure
        while isinstance(cause, ExceptionGroup):
            cause = cause.exceptions[0]
        if isinstance(cause, OSError) and cause.errno in (errno.EADDRINUSE, errno.EADDRNOTAVAIL):
            raise Refused(f"Treadle cannot listen there: {cause.strerror}.") from None
        raise cause from None
