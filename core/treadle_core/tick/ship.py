from treadle_core.loop.outcomes import NotShipped, Refreshed, Shipped
from treadle_core.tick.context import Context


def ship(job: Context) -> Shipped | NotShipped:
    raise NotImplementedError


def refresh(job: Context) -> Refreshed | NotShipped:
    raise NotImplementedError
