"""A race and its attempts, through the real store and with no processes."""

from decimal import Decimal

import pytest

from tests.harness.rules import StoredLoop, commit, protected_change
from treadle_core.features.metric.state import Metric, progress_of
from treadle_core.features.race.state import AgentChoice, RacePlan, RaceSpec, standings_of
from treadle_core.loop.events import Approve, Pause, Resume, Say, Stop
from treadle_core.loop.outcomes import Interrupted


@pytest.fixture
def store(world):
    """Nothing is kept, so that no job is started for these loops when the world closes."""
    with world.engine.store.write() as store:
        yield store
        store.connection.rollback()


def start_race(store, size, *, rounds=1, is_green=False, **options):
    entrants = [AgentChoice(agent="claude")] * size
    plan = RacePlan(entrants=entrants, rounds=rounds, is_ranked="metric" in options)
    return StoredLoop.create(store, RaceSpec(plan=plan), **options).prepare(passes=is_green)


def lower(target=None):
    return Metric(command="./bench.sh", minimize=True, target=target)


def tick_until_at_rest(race, **details):
    """All queued attempts run at the same time. Returns the number of ticks."""
    ticks = 0
    while running := [one.admit() for one in race.attempts if one.phase == "queued"]:
        for attempt in running:
            attempt.tick(**details)
        ticks += len(running)
    return ticks


def states(race):
    return [row.reason or row.state for row in standings_of(race).rows]


def test_shares_that_are_too_small_alone_are_pooled_and_never_overspent(store):
    race = start_race(store, 4, max_cost=5)

    assert tick_until_at_rest(race, cost=0.7) == 7
    assert (race.reason, race.cost, race.has_a_change) == ("cost", Decimal("4.9"), False)

    tick_until_at_rest(race.operator(Resume, max_cost=Decimal("6.5")), cost=0.7)
    assert (race.reason, race.cost) == ("cost", Decimal("6.3"))


def test_what_one_attempt_overspends_comes_from_the_others(store):
    race = start_race(store, 2, max_cost=5)
    dear, cheap = (attempt.admit() for attempt in race.attempts)

    dear.idle_tick(cost=4)
    cheap.tick(cost=0.5)
    tick_until_at_rest(race, cost=0.5)

    assert (race.reason, race.cost) == ("cost", 5)


def test_the_price_of_one_attempts_tick_holds_back_the_others(store):
    race = start_race(store, 4, max_cost=2)
    race.attempts[0].admit().tick(cost=0.9)

    tick_until_at_rest(race, cost=0.9)

    assert (race.reason, race.cost) == ("cost", Decimal("1.8"))


def test_money_that_is_freed_starts_no_tick_in_a_pause_and_revives_none_that_was_stopped(store):
    race = start_race(store, 2, max_cost=5, max_ticks=2)
    first, second = (attempt.admit() for attempt in race.attempts)
    first.tick(cost=1.5)
    assert states(race) == ["cost", "running"]

    race.operator(Pause)
    second.operator(Stop).idle_tick(end=Interrupted())
    assert states(race) == ["paused", "stopped"]

    tick_until_at_rest(race.operator(Resume), cost=1.5)
    assert states(race) == ["ticks", "stopped"]


def test_ticks_count_for_each_attempt_and_resume_gives_each_more(store):
    race = start_race(store, 2, max_ticks=2)
    first, second = race.attempts
    assert (tick_until_at_rest(race), race.reason) == (4, "ticks")

    race.operator(Resume, max_ticks=3)
    first.tick()
    second.prove_a_fix()

    assert (race.is_verified, standings_of(race).leader) == (True, f"{race.id}-2")


def test_pause_and_resume_reach_every_attempt(store):
    race = start_race(store, 2)
    first, second = (attempt.admit() for attempt in race.attempts)

    race.operator(Pause)
    first.tick()
    second.tick()
    assert (race.phase, states(race)) == ("paused", ["paused", "paused"])

    assert states(race.operator(Resume)) == ["queued", "queued"]
    first.prove_a_fix()
    assert race.is_verified


def test_a_race_waits_for_a_person_only_when_no_attempt_can_go_on(store):
    race = start_race(store, 2)
    first, second = race.attempts

    first.prove_a_fix(protected=protected_change())
    assert not race.needs_a_person
    second.idle_tick(asks="Which?")
    assert (race.phase, race.needs_a_person) == ("waiting", True)
    assert states(race) == ["approval", "question"]

    race.operator(Say, text="tabs")
    second.tick(asks="Which?")
    assert [message.read_in_tick for message in race.messages] == [2]

    race.operator(Approve)
    first.idle_tick("done", passes=True).prove()
    assert (race.phase, race.approved.by) == ("done", "operator")
    assert [(message.text, message.read_in_tick) for message in first.messages] == [("tabs", 2)]


def test_doing_nothing_does_not_win_on_a_green_project(store):
    race = start_race(store, 2, is_green=True)
    first, second = race.attempts

    first.idle_tick("done", passes=True).prove()
    assert states(race) == ["done", "queued"]
    second.prove_a_fix()

    assert (race.phase, standings_of(race).leader) == ("done", f"{race.id}-2")


def test_the_number_decides_whoever_has_ended_or_added_a_test(store):
    race = start_race(store, 2, metric=lower(), max_ticks=3, is_green=True)
    first, second = race.attempts

    first.measure_a_change(10).idle_tick(passes=True, asks="More?")
    second.measure_a_change(90, code=commit(adds_tests=True))
    second.idle_tick(passes=True).idle_tick(passes=True).prove(90, new_tests_fail_on_base=True)
    assert second.is_verified
    race.prove(10)

    assert (race.phase, race.proof.value) == ("done", 10)
    assert race.delivery.commit == first.checkpoint.commit


def test_a_last_round_that_only_measures_with_more_luck_ends_the_race(store):
    race = start_race(store, 2, metric=lower(target=5), rounds=2, max_ticks=1, is_green=True)
    for attempt in race.attempts:
        attempt.measure_a_change(8, code=commit(tree="the same")).prove(8)

    for attempt in race.attempts[2:]:
        assert attempt.idle_tick(passes=True).prove(4).phase == "done"

    assert (race.phase, race.reason, progress_of(race).best) == ("exhausted", "ticks", 8)
