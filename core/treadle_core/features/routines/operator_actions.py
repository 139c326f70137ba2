"""What operators can do with routines, such as starting the work they offer."""

from treadle_core.engine.engine import Engine
from treadle_core.engine.request import Request
from treadle_core.engine.rewind_and_fork import fork
from treadle_core.errors import Refused
from treadle_core.loop.model import Loop
from .store import RoutineStore


def pause(engine: Engine, name: str, by: str) -> None:
    """A loop that it has started goes on."""
    with engine.store.write() as store:
        routines = RoutineStore(store)
        record = routines.record(name, store.now)
        routines.save(record.but(paused_by=record.paused_by or by))


def resume(engine: Engine, name: str) -> None:
    """The slots of its pause are not made up, and its tripwires count afresh."""
    with engine.store.write() as store:
        routines, now = RoutineStore(store), store.now
        record = routines.record(name, now)
        if not record.paused_by:
            raise Refused(f"The routine {name} is not paused.")
        alarms = tuple(alarm for alarm in record.alarms if alarm.wire == "unknown")
        fresh = record.but(paused_by=None, alarms=alarms, owed_since=None)
        routines.save(fresh.but(cursor=max(now, record.cursor), resumed_at=now))


def take_offer(engine: Engine, key: str) -> Loop:
    """Starts offered work as the operator's own loop. A second press gets the same one."""
    with engine.store.read() as store:
        offer = RoutineStore(store).offers().get(key.lower())
    if offer is None:
        raise Refused(f"There is no offer “{key[:40]}”.")
    once = f"offer:{offer.key}"
    if offer.fork_of:
        return fork(engine, engine.find(offer.fork_of), None, key=once)
    request = Request.model_validate(
        offer.model_dump(include={"goal", "project", "quoted", "ship"})
    )
    return engine.start(request, once)
