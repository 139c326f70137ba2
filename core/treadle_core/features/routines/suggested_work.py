"""Work that has been offered as a button, and starting it when someone presses one."""

from collections.abc import Sequence

from treadle_core.engine.engine import Engine
from treadle_core.engine.request import Request
from treadle_core.engine.rewind_and_fork import fork
from treadle_core.errors import Refused
from treadle_core.features.routines.routine_state import Offer
from treadle_core.features.routines.store import RoutineStore
from treadle_core.loop.model import Loop
from treadle_core.store.writer import Writer

_OFFERS_KEPT = 200


def keep_offers(store: Writer, routine: str, offers: Sequence[Offer]) -> None:
    record = RoutineStore(store).record(routine, store.now)
    RoutineStore(store).save(record.but(offers=(*record.offers, *offers)[-_OFFERS_KEPT:]))


def take_offer(engine: Engine, key: str) -> Loop:
    """The loop is the operator's own. A second press gets the same one."""
    with engine.store.read() as store:
        offers = {
            one.key: one
            for record in RoutineStore(store).records().values()
            for one in record.offers
        }
    if (offer := offers.get(key.lower())) is None:
        raise Refused(f"There is no offer “{key[:40]}”.")
    once = f"offer:{offer.key}"
    if offer.fork_of:
        return fork(engine, engine.find(offer.fork_of), None, key=once)
    request = Request.model_validate(
        offer.model_dump(include={"goal", "project", "quoted", "ship"})
    )
    return engine.start(request, once)
