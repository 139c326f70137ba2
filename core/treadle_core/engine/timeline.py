"""Earlier ticks of a loop, to go back to or to fork from."""

from decimal import Decimal

from treadle_core.engine.births import new_loop, refuse_if_halted
from treadle_core.engine.engine import Engine
from treadle_core.engine.plan import check_ceilings
from treadle_core.loop.budget import Budget
from treadle_core.loop.model import Loop, Mark, Seed
from treadle_core.loop.notes import Notes, Snapshot
from treadle_core.loop.outcomes import Ticked
from treadle_core.loop.race.field import root_id
from treadle_core.origin import current_origin
from treadle_core.refusal import Refused
from treadle_core.tick.state_file import first_notes, for_next_tick


def snapshot(engine: Engine, loop: Loop, tick: int | None) -> Snapshot:
    """With no tick, the loop as it stands."""
    if loop.baseline is None or loop.checkpoint is None:
        raise Refused(f"Loop {loop.id} has no checkpoint yet.")
    value = loop.climb.best if loop.climb else None
    if tick is None:
        tick, checkpoint, notes, check = loop.budget.ticks, loop.checkpoint, loop.notes, loop.check
    elif loop.refreshed_after is not None and tick <= loop.refreshed_after:
        raise Refused(
            f"A newer base was merged in after tick {loop.refreshed_after}, "
            "and going back would undo other people's work."
        )
    elif tick == 0 and loop.seed:
        return loop.seed.at.but(tick=0)
    elif tick == 0:
        checkpoint, check = loop.baseline.start, loop.baseline.check
        notes, value = first_notes(loop.spec.goal), loop.climb.start.value if loop.climb else None
    elif loop.climb:
        notes = _outcome_of(engine, loop, tick).notes
        trials = [trial for trial in loop.climb.trials if trial.tick <= tick]
        if not trials:
            return snapshot(engine, loop, 0).but(tick=tick)
        checkpoint, check, value = trials[-1].checkpoint, None, trials[-1].best
    else:
        ticked = _outcome_of(engine, loop, tick)
        checkpoint, notes, check = ticked.checkpoint, ticked.notes, ticked.check
    fresh = Notes(text=for_next_tick(notes))
    return Snapshot(
        tick=tick, checkpoint=checkpoint.but(left_out=()), notes=fresh, check=check, value=value
    )


def fork(
    engine: Engine,
    source: Loop,
    tick: int | None,
    *,
    max_ticks: int | None = None,
    max_cost: Decimal | None = None,
    key: str | None = None,
) -> Loop:
    """A new loop with a budget of its own, and all that the source had been told by then."""
    check_ceilings(engine.settings.strict().config, max_ticks, max_cost)
    at = snapshot(engine, source, tick)
    assert source.baseline
    told = [m for m in source.messages if tick is None or (m.read_in_tick or tick + 1) <= tick]
    spec = source.spec.but(field=None, duty=None)
    if source.parent:
        # A child leaves the project's gates to its parent, and its fork has no parent.
        gated = engine.find(source.parent).spec
        spec = spec.but(project=gated.project, review=gated.review)
    budget = Budget(
        max_ticks=max_ticks or source.budget.max_ticks,
        max_cost=max_cost or engine.find(root_id(source.id)).budget.max_cost,
    )
    with engine.writing() as store:
        if key and (earlier := store.heard_by(key)):
            return earlier
        refuse_if_halted(store, store.now)
        loop = new_loop(store, current_origin(), spec, budget).but(
            seed=Seed(loop=source.id, baseline=source.baseline, at=at),
            messages=tuple(message.but(source=None, read_in_tick=None) for message in told),
            # Not afresh, or it would recall the very ticks that it leaves behind.
            recalled=source.recalled,
            reflected_after=Mark(message=source.messages_ever),
            messages_ever=source.messages_ever,
        )
        store.add(loop)
        store.hear(key, loop.id)
    return loop


def _outcome_of(engine: Engine, loop: Loop, tick: int) -> Ticked:
    if tick > loop.budget.ticks:
        raise Refused(f"Loop {loop.id} has ticks 0 (its start) to {loop.budget.ticks}, not {tick}.")
    # A tick that was cut off for free ran again under the same number, so the last one counts.
    outcomes = [r.finished.outcome for r in engine.history(loop) if r.ticks_before == tick - 1]
    if not (ticked := [outcome for outcome in outcomes if isinstance(outcome, Ticked)]):
        raise Refused(f"Tick {tick} belongs to the attempts of {loop.id}. Fork one of them.")
    return ticked[-1]
