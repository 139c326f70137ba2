"""Work that has been offered as a button, and starting it when someone presses one."""

from collections.abc import Sequence

from treadle_core.engine import timeline
from treadle_core.engine.engine import Engine
from treadle_core.engine.request import Request
from treadle_core.fleet.records import Offer
from treadle_core.loop.model import Loop
from treadle_core.refusal import Refused
from treadle_core.store.writer import Writer

_OFFERS_KEPT = 200


def keep_offers(store: Writer, routine: str, offers: Sequence[Offer]) -> None:
    record = store.logbook.record(routine, store.now)
    store.logbook.save(record.but(offers=(*record.offers, *offers)[-_OFFERS_KEPT:]))


def take_offer(engine: Engine, key: str) -> Loop:
    """The loop is the operator's own. A second press gets the same one."""
    with engine.store.read() as store:
        offers = {
            one.key: one for record in store.logbook.records().values() for one in record.offers
        }
    if (offer := offers.get(key.lower())) is None:
        raise Refused(f"There is no offer “{key[:40]}”.")
    once = f"offer:{offer.key}"
    if offer.fork_of:
        return timeline.fork(engine, engine.find(offer.fork_of), None, key=once)
    request = Request(goal=offer.goal, project=offer.project, quoted=offer.quoted, ship=offer.ship)
    return engine.start(request, once)
