"""Stop and `halt` while the database cannot be written: they kill at once, and are recorded later.

Each is noted as the name of an empty file, for which even a full disk seldom lacks room.
"""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from treadle_core.config.home import Home
from treadle_core.errors import Refused, StoreUnavailable
from treadle_core.jobs.folder import JobFolder
from treadle_core.locks import is_held


class Order(NamedTuple):
    is_a_halt: bool
    # The start of a loop's id. Empty for all loops.
    loop: str
    by: str


@contextmanager
def killing_if_unrecorded(home: Home, order: Order) -> Iterator[None]:
    try:
        yield
    except StoreUnavailable as error:
        workspaces = [*home.workspaces.glob(f"{glob.escape(order.loop)}*")]
        if order.loop and len({path.name.partition("-")[0] for path in workspaces}) != 1:
            raise
        is_noted = _note(home, order)
        for lock in (lock for path in workspaces for lock in path.glob("jobs/*/lock")):
            if is_held(lock):
                JobFolder(lock.parent).cut()
        later = "Treadle will record that when it can" if is_noted else "Repeat this later"
        cause = str(error).partition(". ")[0]
        raise Refused(f"The programs have been ended. {later}. {cause}.") from None


def unrecorded_orders(home: Home) -> dict[Path, Order]:
    names = os.listdir(home.unrecorded) if home.unrecorded.exists() else []  # noqa: PTH208
    fields = {name: [*map(unquote, name.split(" "))] for name in names}
    return {home.unrecorded / n: Order(f[0] == "halt", f[1], f[2]) for n, f in fields.items()}


def _note(home: Home, order: Order) -> bool:
    fields = ("halt" if order.is_a_halt else "stop", order.loop, order.by)
    with suppress(OSError):
        (home.unrecorded / " ".join(quote(field, safe="") for field in fields)).touch()
        return True
    return False
