"""Random races and metric loops, through the real store and with no processes."""

from contextlib import suppress
from decimal import Decimal

from tests.harness.dice import Dice
from treadle_core.loop import events as e
from treadle_core.loop import states as s
from treadle_core.loop.budget import Cost
from treadle_core.loop.metrics import Metric
from treadle_core.loop.outcomes import Interrupted
from treadle_core.loop.race.field import Entrant, Field, Race
from treadle_core.refusal import Refused

TICK_COST = Decimal("0.3")


def search(dice, number):
    loop, rounds = dice.loop(), dice.choice([None, 1, 3])
    metric = dice.choice([None, Metric(command="m", minimize=True, target=dice.choice([None, 4]))])
    entrants = [Entrant(agent="a")] * dice.randint(2, 4)
    field = Field(entrants=entrants, rounds=rounds or 1, is_ranked=bool(metric or rounds))
    is_race = not metric or dice.chance(0.7)
    return loop.but(
        id=f"r{number}",
        spec=loop.spec.but(check="check", metric=metric, field=field if is_race else None),
        budget=loop.budget.but(max_cost=loop.budget.max_cost + 2, max_ticks=dice.randint(1, 6)),
        race=Race() if is_race else None,
    )


def step(dice, store, loop):
    """One thing that happens by itself. False if nothing would."""
    family = [loop, *store.attempts(loop.id)]
    busy = [x for x in family if isinstance(x.state, s.Queued | s.Running) or x.wakes_at]
    if not busy:
        return False
    one = dice.choice(busy)
    if isinstance(one.state, s.Running):
        spends = isinstance(one.state.job, s.AgentWork)
        cost = Cost(usd=min(TICK_COST, max(0, one.budget.left)), metered=True) if spends else None
        outcome = Interrupted() if one.is_stopping and not spends else dice.outcome(one)
        store.apply(one.id, e.Finished(job=one.jobs, outcome=outcome, cost=cost))
    else:
        store.apply(one.id, e.Released() if one.wakes_at else e.Admitted())
    return True


def interfere(dice, store, loop):
    more = {"max_ticks": loop.budget.max_ticks + 1, "max_cost": loop.budget.max_cost + 1}
    events = [e.Stop, e.Pause, e.Approve, e.Reject, e.Resume]
    event = dice.choice([*(kind(by="U1") for kind in events), e.Resume(by="U1", **more)])
    target = dice.choice([loop, loop, *store.attempts(loop.id)[-1:]])
    with suppress(Refused):
        store.apply(target.id, e.Say(by="U1", text="hi") if dice.chance(0.15) else event)


async def test_a_search_keeps_its_budget_crowns_only_the_proved_and_never_hangs(world):
    dice, endings = Dice(0), set()
    with world.engine.store.write() as store:
        for number in range(80):
            store.add(loop := search(dice, number))
            for _ in range(400):
                if dice.chance(0.04):
                    interfere(dice, store, loop)
                elif loop.reason in ("memory", "network"):
                    with suppress(Refused):
                        store.apply(loop.id, e.Resume(by="U1"))
                elif not step(dice, store, loop):
                    break
                loop, attempts = store.loop(loop.id), store.attempts(loop.id)
                assert loop.budget.spent <= loop.budget.max_cost + Decimal("1e-6")
                assert loop.budget.spent >= sum(x.budget.spent for x in attempts) - Decimal("1e-6")
                assert not loop.has_ended or all(attempt.has_ended for attempt in attempts)
                if loop.state.kind == "done":
                    assert loop.is_proved
                    assert not loop.climb or loop.climb.has_succeeded or loop.shipment
            assert loop.has_ended or loop.needs_a_person or loop.reason == "pull_request", loop
            endings.add(loop.phase)
        store.connection.rollback()
    assert {"done", "exhausted", "stopped", "waiting"} <= endings
