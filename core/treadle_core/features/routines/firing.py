"""Fires one slot of a routine.

Looking for work comes first, and changes nothing here. One transaction then takes the slot and
starts what was found, so a crash in between leaves the slot to be fired whole.
"""

import logging
from collections.abc import Callable
from contextvars import copy_context
from datetime import datetime

from treadle_core.engine.engine import Engine, new_loop
from treadle_core.engine.holds import refuse_if_halted
from treadle_core.errors import Refused, StoreUnavailable
from treadle_core.features.shipping.state import AwaitingMerge
from treadle_core.forges.github.api import Cache
from treadle_core.forges.model import ForgeError, TransientError
from treadle_core.origin import act_for
from treadle_core.store.reader import Reader
from treadle_core.store.writer import Writer
from treadle_core.units import usd
from . import digest
from .records import Offered, RoutineRun
from .routine import Routine, RoutineFiles, Task
from .run_context import Found, RunContext
from .state import subject_of
from .store import RoutineStore
from .tasks import audits, issues, reviews, scout

log = logging.getLogger(__name__)

_SPENDERS = ("goal", "issues", "reviews")
_FINDERS: dict[Task, Callable[[RunContext], Found]] = {
    "goal": lambda context: Found(loops=(context.plan(),)),
    "issues": issues.find,
    "reviews": reviews.find,
    "audit": audits.find,
    "scout": scout.find,
    "digest": digest.find,
}


def fire(
    engine: Engine,
    routine_files: RoutineFiles,
    routine: Routine,
    slot: datetime | None,
    pages: Cache,
) -> RoutineRun | None:
    """With no slot, it is an extra run. None if the slot has been fired already."""
    now = engine.store.clock()
    blank = RoutineRun(slot=slot or now, at=now, result="idle")
    with engine.store.read() as store:
        refuse_if_halted(store, now)
        is_taken = RoutineStore(store).has_run(routine.name, blank.slot)
        skipped = blank if is_taken else _skipped_run(store, routine, blank)
    context = RunContext(engine, routine_files, routine, now, pages)
    run, found = (skipped, Found()) if skipped else copy_context().run(_look, context, blank)
    with engine.writing() as store:
        refuse_if_halted(store, now)
        routines = RoutineStore(store)
        if is_new := not routines.has_run(routine.name, run.slot):
            run = _skipped_run(store, routine, blank) or _start(store, routine, run, found)
            routines.add_run(routine.name, run)
        record = routines.record(routine.name, now)
        owed = None
        if run.result in ("missed", "deferred"):
            owed = record.owed_since or (now if slot else None)
        # One run makes up for all the slots that have passed.
        cursor = max(now if is_new else slot, record.cursor) if slot else record.cursor
        routines.save(record.but(cursor=cursor, owed_since=owed))
    return run if is_new else None


def _skipped_run(store: Reader, routine: Routine, run: RoutineRun) -> RoutineRun | None:
    """The run as it is recorded, if the routine may not start anything now."""
    routines = RoutineStore(store)
    for loop in routines.live_loops(routine.name):
        # With one issue in people's hands, the next can begin.
        if routine.task == "issues" and loop.is_at_rest and not loop.hold:
            continue
        if loop.waits_for(AwaitingMerge):
            return run.but(result="waived", detail=f"the pull request of loop {loop.id} is open")
        return run.but(result="missed", detail=f"loop {loop.id} was still {loop.phase}")
    if routine.task not in _SPENDERS:
        return None
    spent = store.stats.spent_on(routine.name, run.at, routine.schedule.timezone)
    last = routines.last_loop(routine.name)
    needed = max(last.budget.expected, last.budget.expected_of_review) if last and spent else 0
    if spent >= routine.daily_cost or spent + needed > routine.daily_cost:
        limit = usd(routine.daily_cost)
        detail = f"with {usd(spent)} spent, another tick would go over its {limit} a day"
        return run.but(result="waived", detail=detail)
    return None


def _look(context: RunContext, run: RoutineRun) -> tuple[RoutineRun, Found]:
    act_for(context.routine.origin)
    try:
        found = _FINDERS[context.routine.task](context)
    except StoreUnavailable:
        raise
    except Exception as error:
        if not isinstance(error, Refused | ForgeError):
            log.exception("Routine %s met an error", context.routine.name)
        detail = context.engine.settings.last_good().mask(str(error) or type(error).__name__)
        is_transient = isinstance(error, TransientError)
        return run.but(result="deferred" if is_transient else "failed", detail=detail), Found()
    return run.but(detail=found.why_not), found


def _start(store: Writer, routine: Routine, run: RoutineRun, found: Found) -> RoutineRun:
    routines = RoutineStore(store)
    if found.news:
        if isinstance(found.news, Offered):
            routines.keep_offers(routine.name, found.news.offers, store.now)
        routines.post(routine.channel, found.news)
        return run.but(result="posted", detail="")
    for spec, budget in found.loops:
        store.add(loop := new_loop(store, routine.origin, spec, budget))
        if subject_of(loop):
            routines.expect_reports(loop.id)
        run = run.but(result="started", detail="", loops=(*run.loops, loop.id))
    return run
