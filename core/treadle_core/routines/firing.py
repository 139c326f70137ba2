"""Fires one slot of a routine.

Looking for work comes first, and changes nothing here. One transaction then takes the slot and
starts what was found, so a crash in between leaves the slot to be fired whole.
"""

import logging
from collections.abc import Callable
from contextvars import copy_context
from datetime import datetime
from typing import TYPE_CHECKING

from treadle_core.engine.births import new_loop, refuse_if_halted
from treadle_core.engine.engine import Engine
from treadle_core.fleet.bulletins import Bulletin, Offered
from treadle_core.fleet.records import Run
from treadle_core.origin import act_for
from treadle_core.refusal import Refused
from treadle_core.routines import digest
from treadle_core.routines.offers import keep_offers
from treadle_core.routines.outing import Found, Outing
from treadle_core.routines.routine import Roster, Routine, Task
from treadle_core.routines.tasks import audits, issues, reviews, scout
from treadle_core.shipping.trouble import PassingTrouble, Trouble
from treadle_core.store.database import StoreUnavailable
from treadle_core.store.reader import Reader
from treadle_core.store.writer import Writer
from treadle_core.units import usd

if TYPE_CHECKING:
    from treadle_core.shipping.api import Cache

log = logging.getLogger(__name__)

_SPENDERS = ("goal", "issues", "reviews")


def fire(
    engine: Engine, roster: Roster, routine: Routine, slot: datetime | None, pages: "Cache"
) -> Run | None:
    """With no slot, it is an extra run. None if the slot has been fired already."""
    now = engine.store.clock()
    blank = Run(slot=slot or now, at=now, result="idle")
    with engine.store.read() as store:
        refuse_if_halted(store, now)
        is_taken = store.logbook.has_run(routine.name, blank.slot)
        hindered = blank if is_taken else _hindrance(store, routine, blank)
    outing = Outing(engine, routine, now, pages)
    run, found = (
        (hindered, Found()) if hindered else copy_context().run(_look, outing, roster, blank)
    )
    with engine.writing() as store:
        refuse_if_halted(store, now)
        if is_new := not store.logbook.has_run(routine.name, run.slot):
            run = _hindrance(store, routine, blank) or _start(store, routine, run, found)
            store.logbook.add_run(routine.name, run)
        record = store.logbook.record(routine.name, now)
        owed = None
        if run.result in ("missed", "deferred"):
            owed = record.owed_since or (now if slot else None)
        # One run makes up for all the slots that have passed.
        cursor = max(now if is_new else slot, record.cursor) if slot else record.cursor
        store.logbook.save(record.but(cursor=cursor, owed_since=owed))
    return run if is_new else None


def _hindrance(store: Reader, routine: Routine, run: Run) -> Run | None:
    for loop in store.census.live_of(routine.name):
        # With one issue in people's hands, the next can begin.
        if routine.task == "issues" and loop.is_at_rest and not loop.hold:
            continue
        if loop.reason == "pull_request":
            return run.but(result="waived", detail=f"the pull request of loop {loop.id} is open")
        return run.but(result="missed", detail=f"loop {loop.id} was still {loop.phase}")
    if routine.task not in _SPENDERS:
        return None
    spent = store.tallies.spent_on(routine.name, run.at, routine.schedule.timezone)
    last = store.census.last_of(routine.name)
    needed = max(last.budget.expected, last.budget.expected_of_review) if last and spent else 0
    if spent >= routine.daily_cost or spent + needed > routine.daily_cost:
        detail = (
            f"with {usd(spent)} spent, another tick would pass its {usd(routine.daily_cost)} a day"
        )
        return run.but(result="waived", detail=detail)
    return None


def _look(outing: Outing, roster: Roster, run: Run) -> tuple[Run, Found]:
    act_for(outing.routine.origin)
    try:
        found = _finders(roster)[outing.routine.task](outing)
    except StoreUnavailable:
        raise
    except Exception as error:
        if not isinstance(error, Refused | Trouble):
            log.exception("Routine %s met an error", outing.routine.name)
        detail = outing.engine.settings.last_good().mask(str(error) or type(error).__name__)
        will_pass = isinstance(error, PassingTrouble)
        return run.but(result="deferred" if will_pass else "failed", detail=detail), Found()
    return run.but(detail=found.why_not), found


def _finders(roster: Roster) -> dict[Task, Callable[[Outing], Found]]:
    def report(outing: Outing) -> Found:
        mask, zone = outing.settings.mask, outing.routine.schedule.timezone
        with outing.engine.store.read() as store:
            return Found(news=digest.gather(store, roster(), mask, outing.now, zone))

    return {
        "goal": lambda outing: Found(loops=(outing.plan(),)),
        "issues": issues.find,
        "reviews": reviews.find,
        "audit": audits.find,
        "scout": scout.find,
        "digest": report,
    }


def _start(store: Writer, routine: Routine, run: Run, found: Found) -> Run:
    if found.news:
        if isinstance(found.news, Offered):
            keep_offers(store, routine.name, found.news.offers)
        store.logbook.post(Bulletin(channel=routine.channel, news=found.news))
        return run.but(result="posted", detail="")
    for spec, budget in found.loops:
        store.add(loop := new_loop(store, routine.origin, spec, budget))
        if loop.matter:
            store.logbook.expect_reports(loop.id)
        run = run.but(result="started", detail="", loops=(*run.loops, loop.id))
    return run
