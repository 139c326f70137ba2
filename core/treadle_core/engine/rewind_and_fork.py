"""Earlier ticks of a loop, to go back to or to fork from."""

from collections.abc import Sequence
from decimal import Decimal

from treadle_core.errors import Refused
from treadle_core.jobs.state_file import for_next_tick
from treadle_core.loop.budget import Budget
from treadle_core.loop.events import Say
from treadle_core.loop.evidence import trend_of
from treadle_core.loop.hooks import RULES
from treadle_core.loop.mailbox import say
from treadle_core.loop.model import Loop, root_id
from treadle_core.loop.notes import Notes, Snapshot, first_notes
from treadle_core.loop.outcomes import Ticked
from treadle_core.loop.records import ForkPoint
from treadle_core.loop.spec import Heir
from treadle_core.origin import current_origin
from treadle_core.store.reader import with_proved_checks
from .engine import Engine, new_loop
from .holds import refuse_if_halted
from .plan import check_ceilings


def snapshot(engine: Engine, loop: Loop, tick: int | None) -> Snapshot:
    """With no tick, the loop as it stands."""
    if loop.baseline is None or loop.checkpoint is None:
        raise Refused(f"Loop {loop.id} has no checkpoint yet.")
    if tick is None:
        found = Snapshot(
            tick=loop.budget.ticks if loop.rewound_to is None else loop.rewound_to,
            checkpoint=loop.checkpoint,
            notes=loop.notes,
            check=loop.check,
            trend=loop.trend,
            check_history=loop.check_history,
        )
    elif loop.refreshed_after is not None and tick <= loop.refreshed_after:
        raise Refused(
            f"Newer commits were merged in after tick {loop.refreshed_after}, "
            "and going back would undo other people's work."
        )
    elif tick > loop.budget.ticks:
        raise Refused(f"Loop {loop.id} has ticks 0 (its start) to {loop.budget.ticks}, not {tick}.")
    else:
        found = _start_of(loop) if tick == 0 else _after_tick(engine, loop, tick)
    found = _as_features_see_it(loop, found, is_present=tick is None)
    notes = Notes(text=for_next_tick(found.notes), title=found.notes.title)
    return found.but(checkpoint=found.checkpoint.but(left_out=()), notes=notes)


def fork(
    engine: Engine,
    source: Loop,
    tick: int | None,
    *,
    max_ticks: int | None = None,
    max_cost: Decimal | None = None,
    key: str | None = None,
    replies: Sequence[Say] = (),
) -> Loop:
    """A new loop with a budget of its own, and all that the source had been told by then."""
    check_ceilings(engine.settings.strict().config, max_ticks, max_cost)
    at = snapshot(engine, source, tick)
    assert source.baseline
    told = [m for m in source.messages if tick is None or (m.read_in_tick or tick + 1) <= tick]
    # A loop may leave the project's gates to its parent, and its fork has no parent.
    gated = engine.find(source.parent).spec if source.parent else source.spec
    heir = Heir(is_independent=True, has_the_same_goal=True, gates_of=gated)
    spec = source.spec.left_to(heir).but(project=gated.project)
    budget = Budget(
        max_ticks=max_ticks or source.budget.max_ticks,
        max_cost=max_cost or engine.find(root_id(source.id)).budget.max_cost,
    )
    with engine.writing() as store:
        if key and (earlier := store.heard_by(key)):
            return earlier
        refuse_if_halted(store, store.now)
        loop = new_loop(store, current_origin(), spec, budget).but(
            fork_point=ForkPoint(loop=source.id, baseline=source.baseline, at=at),
            messages=tuple(message.but(source=None, read_in_tick=None) for message in told),
            messages_ever=source.messages_ever,
        )
        for reply in replies:
            loop = say(loop, reply.but(source=None), store.now)
        store.add(loop := loop.having(*source.inherited_parts()))
        store.hear(key, loop.id)
    return loop


def _as_features_see_it(loop: Loop, found: Snapshot, *, is_present: bool = False) -> Snapshot:
    for rules in RULES:
        found = rules.snapshot(loop, found, is_present=is_present)
    return found


def _start_of(loop: Loop) -> Snapshot:
    assert loop.baseline
    if loop.fork_point:
        return loop.fork_point.at.but(tick=0)
    notes = first_notes(loop.spec.goal)
    return Snapshot(tick=0, checkpoint=loop.baseline.start, notes=notes, check=loop.baseline.check)


def _after_tick(engine: Engine, loop: Loop, tick: int) -> Snapshot:
    # A tick that was cut off for free ran again under the same number, so the last one counts.
    records = with_proved_checks(engine.history(loop))
    outcomes = ((one.ticks_before + 1, one.finished.outcome) for one in records)
    ticks = {number: outcome for number, outcome in outcomes if isinstance(outcome, Ticked)}
    if tick not in ticks:
        raise Refused(f"Tick {tick} belongs to the attempts of {loop.id}. Fork one of them.")
    start, found = _as_features_see_it(loop, _start_of(loop)), ticks[tick]
    before = [ticks[number] for number in loop.lineage if number < tick and number in ticks]
    runs = [start.check, *(one.check for one in (*before, found) if not loop.traits.is_measured)]
    trend, history = trend_of([*filter(None, runs)])
    return Snapshot(
        tick=tick,
        checkpoint=found.checkpoint,
        notes=found.notes,
        check=found.check,
        steps=found.steps,
        trend=start.trend[:-1] + trend,
        check_history=start.check_history[:-1] + history,
    )
