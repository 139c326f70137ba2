"""What concerns many loops at once: the halt, stopping them all, and a provider's rate limit."""

from contextlib import suppress
from datetime import datetime

from treadle_core.errors import Refused
from treadle_core.loop.events import Held, Released, Stop
from treadle_core.loop.model import Loop
from treadle_core.loop.states import JUDGES, HaltHold, Hold
from treadle_core.store.reader import Reader
from treadle_core.store.writer import Writer

HALT = "halt"


def account_of(loop: Loop) -> str:
    """The name of the hold on its next job's provider."""
    return f"agent:{agent_at_work(loop)}"


def agent_at_work(loop: Loop) -> str:
    is_judging = loop.next_job and loop.next_job.role in JUDGES
    return (loop.spec.reviewer if is_judging else None) or loop.spec.agent


def halt_all(store: Writer, by: str) -> list[Loop]:
    store.set_hold(HALT, hold := HaltHold(detail=by))
    return [store.apply(row.id, Held(hold=hold)) for row in store.active()]


def stop_each(store: Writer, ids: list[str], by: str) -> None:
    for loop_id in ids:
        # A child has ended already if its parent came first.
        with suppress(Refused):
            store.apply(loop_id, Stop(by=by))


def release_all(store: Writer, hold: Hold) -> list[Loop]:
    return [store.apply(loop_id, Released()) for loop_id in store.waiting_for(hold)]


def refuse_if_halted(store: Reader, now: datetime) -> None:
    if HALT in store.holds(now):
        raise Refused("Treadle is halted, and starts no loop until someone says `unhalt`.")
