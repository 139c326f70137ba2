"""Random races and metric loops, through the real store and with no processes."""

from contextlib import suppress
from decimal import Decimal

from tests.harness.random_loops import RandomLoops
from treadle_core.errors import Refused
from treadle_core.features.metric.state import Metric, MetricSpec, progress_of
from treadle_core.features.race.service import attempts_of
from treadle_core.features.race.state import AgentChoice, RacePlan, RaceSpec, RaceState, Standings
from treadle_core.features.shipping.state import ShippingState
from treadle_core.loop.budget import Cost
from treadle_core.loop.events import (
    Admitted,
    Approve,
    Finished,
    Pause,
    Reject,
    Released,
    Resume,
    Say,
    Stop,
)
from treadle_core.loop.outcomes import Interrupted
from treadle_core.loop.states import Queued, QueuedJob, Running

TICK_COST = Decimal("0.3")


def race_or_metric_loop(randomly, number):
    loop, rounds = randomly.loop(), randomly.choice([None, 1, 3])
    metric = randomly.choice(
        [None, Metric(command="m", minimize=True, target=randomly.choice([None, 4]))]
    )
    entrants = [AgentChoice(agent="a")] * randomly.randint(2, 4)
    plan = RacePlan(entrants=entrants, rounds=rounds or 1, is_ranked=bool(metric or rounds))
    is_race = not metric or randomly.chance(0.7)
    spec = loop.spec.having(MetricSpec(metric=metric), RaceSpec(plan=plan if is_race else None))
    return loop.but(
        id=f"r{number}",
        spec=spec.but(check="check"),
        budget=loop.budget.but(max_cost=loop.budget.max_cost + 2, max_ticks=randomly.randint(1, 6)),
    ).having(RaceState(standings=Standings() if is_race else None))


def step(randomly, store, loop):
    """One thing that happens by itself. False if nothing would."""
    family = [loop, *attempts_of(store, loop.id)]
    busy = [x for x in family if isinstance(x.state, Queued | Running) or x.wakes_at]
    if not busy:
        return False
    one = randomly.choice(busy)
    if isinstance(one.state, Running):
        spends = isinstance(one.state.job, QueuedJob) and one.state.job.role
        cost = Cost(usd=min(TICK_COST, max(0, one.budget.left)), metered=True) if spends else None
        outcome = Interrupted() if one.is_stopping and not spends else randomly.outcome(one)
        store.apply(one.id, Finished(job=one.jobs, outcome=outcome, cost=cost))
    else:
        store.apply(one.id, Released() if one.wakes_at else Admitted())
    return True


def interfere(randomly, store, loop):
    more = {"max_ticks": loop.budget.max_ticks + 1, "max_cost": loop.budget.max_cost + 1}
    events = [Stop, Pause, Approve, Reject, Resume]
    event = randomly.choice([*(kind(by="U1") for kind in events), Resume(by="U1", **more)])
    target = randomly.choice([loop, loop, *attempts_of(store, loop.id)[-1:]])
    with suppress(Refused):
        store.apply(target.id, Say(by="U1", text="hi") if randomly.chance(0.15) else event)


async def test_each_keeps_its_budget_is_done_only_when_proved_and_never_hangs(world):
    randomly, endings = RandomLoops(0), set()
    with world.engine.store.write() as store:
        for number in range(40):
            store.add(loop := race_or_metric_loop(randomly, number))
            for _ in range(400):
                if randomly.chance(0.04):
                    interfere(randomly, store, loop)
                elif loop.reason in ("memory", "network"):
                    with suppress(Refused):
                        store.apply(loop.id, Resume(by="U1"))
                elif not step(randomly, store, loop):
                    break
                loop, attempts = store.loop(loop.id), attempts_of(store, loop.id)
                assert loop.budget.spent <= loop.budget.max_cost + Decimal("1e-6")
                assert loop.budget.spent >= sum(x.budget.spent for x in attempts) - Decimal("1e-6")
                assert not loop.has_ended or all(attempt.has_ended for attempt in attempts)
                if loop.state.kind == "done":
                    assert loop.is_proved
                    assert (
                        not progress_of(loop)
                        or progress_of(loop).has_succeeded
                        or loop[ShippingState].shipment
                    )
            assert loop.has_ended or loop.needs_a_person or loop.reason == "pull_request", loop
            endings.add(loop.phase)
        store.connection.rollback()
    assert {"done", "exhausted", "stopped", "waiting"} <= endings
