"""A simulated month, through restarts, downtime and a change of the clocks."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from tests.harness.routines import RoutineClock
from treadle_core.features.review.state import Review, Reviewed
from treadle_core.features.review.verdicts import Verdict
from treadle_core.features.routines.state import NothingToDo, RoutineSpec
from treadle_core.loop.budget import Cost
from treadle_core.loop.events import Admitted, Finished
from treadle_core.loop.evidence import Baseline, Checkpoint, CheckRun, Delivery, Diffstat, Proof
from treadle_core.loop.notes import Notes
from treadle_core.loop.outcomes import Failed, HandedOver, Prepared, Proved, Returned, Ticked
from treadle_core.loop.states import HandOver, Prepare, Prove, QueuedJob, Tick

pytestmark = pytest.mark.slow

BERLIN = ZoneInfo("Europe/Berlin")
RED, GREEN = (CheckRun(command="check", exit_code=code, output="") for code in (1, 0))
BASE = Checkpoint(commit="base", tree="base")
FIXED = Checkpoint(commit="fixed", tree="fixed", stat=Diffstat(files=1, added=1))


def play(world, habits):
    """Carry every job out at once, as its routine's habit has it, with no process."""
    with world.engine.store.write() as store:
        while rows := store.active():
            loop = store.apply(rows[0].id, Admitted())
            habit = habits.get(loop.spec[RoutineSpec].link.routine, {})
            spends = (
                isinstance(loop.state.job, QueuedJob)
                and loop.state.job.role
                and habit.get("cost", "0.1")
            )
            cost = Cost(usd=Decimal(spends), metered=True) if spends else None
            store.apply(loop.id, Finished(job=loop.jobs, outcome=outcome(loop, habit), cost=cost))


def outcome(loop, habit):
    match loop.state.job:
        case Prepare() if habit.get("fails"):
            return Failed(cause="setup", detail="Set-up broke.")
        case Prepare() if not habit:
            return NothingToDo()
        case Prepare():
            return Prepared(baseline=Baseline(start=BASE, check=RED))
        case Tick() if habit.get("asks"):
            notes = Notes(text="").asking("Which?", [])
            return Ticked(end=Returned(), checkpoint=BASE, notes=notes, check=RED)
        case Tick():
            notes = Notes(text="", status="done")
            return Ticked(end=Returned(), checkpoint=FIXED, notes=notes, check=GREEN)
        case Prove():
            return Proved(proof=Proof(commit="fixed", run=GREEN, on_base="red"))
        case Review():
            return Reviewed(end=Returned(), verdict=Verdict(decision="accept"))
        case HandOver():
            commit = loop.checkpoint.commit
            return HandedOver(delivery=Delivery(commit=commit, form="branch", branch="b"))


@pytest.mark.parametrize("change", ["2027-03-28T01:00+00:00", "2027-10-31T01:00+00:00"])
async def test_each_slot_fires_exactly_once(world, change):
    change = datetime.fromisoformat(change)
    world.agent("true")
    world.routine("nightly", "fix", schedule="30 2 * * *", timezone="europe/berlin")
    world.routine("often", "fix", schedule="0 */8 * * *", timezone="UTC")
    randomly, clock = random.Random(1), RoutineClock(world, f"{change:%Y-%m}-10T12:01+00:00")
    start, other_server = clock.now, RoutineClock(world)
    clock.scheduler.turn()

    def set_the_clock_back():
        clock.go(minutes=-50)
        clock.go(minutes=50)

    while clock.now < start + timedelta(days=30):
        is_near_the_change = abs(clock.now - change) < timedelta(hours=8)
        clock.go(minutes=25 if is_near_the_change else randomly.randint(200, 470))
        randomly.choice([clock.restart, other_server.scheduler.turn, set_the_clock_back])()
        play(world, {})

    nights = [run.slot.astimezone(BERLIN) for run in clock.runs("nightly")]
    first = start.date() + timedelta(days=1)
    assert [night.date() for night in nights] == [first + timedelta(days=n) for n in range(30)]
    odd = {f"{night:%d %H:%M}" for night in nights if f"{night:%H:%M}" != "02:30"}
    assert odd == ({"28 03:00"} if start.month == 3 else set())
    slots = [run.slot for run in clock.runs("often")]
    expected = [start + timedelta(hours=8 * n - 4, minutes=-1) for n in range(1, 91)]
    assert slots[:90] == expected
    assert world.engine.latest() == []
    assert Counter(
        name for name in ("nightly", "often") for run in clock.runs(name) for _ in run.loops
    ) == {"nightly": 30, "often": len(slots)}
    assert (clock.alarms(), world.engine.store.outbox.behind(0)) == ([], [])


async def test_each_tripwire_fires_once_on_its_cause_and_on_nothing_else(world):
    world.project(check="check")
    world.agent("true")
    names = ["healthy", "flaky", "failing", "stuck", "broken", "lenient", "costly", "unpriced"]
    for name in names:
        level = {"review": "full"} if name == "lenient" else {}
        world.routine(name, "fix", timezone="Europe/Berlin", **level)
    clock, heard = RoutineClock(world, "2027-03-01T00:30+00:00"), {}
    clock.scheduler.turn()

    for day in range(1, 31):
        habits = {
            "healthy": {"cost": "0.9" if day == 12 else "0.3"},
            "flaky": {"fails": len(clock.runs("flaky")) % 3 != 0},
            "failing": {"fails": day >= 5},
            "stuck": {"asks": day == 7},
            "lenient": {"cost": "0.1"},
            "costly": {"cost": "4" if day == 25 else "0.5"},
            "unpriced": {"cost": "0.1" if day < 27 else None},
        }
        if day == 9:
            (world.home / "loops/broken.md").write_text("---\nschedule: often\n---\nfix")
        for _ in range(4):
            # The server is down for two days, and then restarts.
            if day in (15, 16):
                clock.now += timedelta(hours=6)
                clock.restart()
                continue
            clock.go(hours=6)
            play(world, habits)
            clock.scheduler.turn()
            heard = dict.fromkeys(clock.alarms(), day) | heard

    assert heard == {
        ("failing", "failures"): 7,
        ("stuck", "silent"): 8,
        ("broken", "silent"): 9,
        ("lenient", "reviewers"): 22,
        ("costly", "spend"): 25,
        ("unpriced", "unknown"): 27,
    }
    assert len(clock.alarms()) == len(heard)
    assert clock.paused() == ["broken", "costly", "failing", "lenient", "stuck"]
    assert len(clock.news("unreadable")) == 1
    assert len(clock.runs("healthy")) == 28

    clock.type("routines resume lenient")
    clock.go(hours=24)
    play(world, habits)
    clock.scheduler.turn()
    assert ("lenient" in clock.paused(), len(clock.alarms())) == (False, len(heard))


async def test_after_downtime_it_catches_up_once_and_a_wrong_clock_does_not_silence_it(world):
    world.agent("true")
    world.routine("hourly", "fix", schedule="@hourly")
    clock = RoutineClock(world, "2027-01-01T00:30+00:00")
    clock.scheduler.turn()

    for span in ({"days": 3}, {"minutes": 1}, {"days": 365}, {"days": -365}, {"hours": 2}):
        clock.go(**span)
        clock.scheduler.turn()
        play(world, {})

    fired = [run.at for run in clock.runs("hourly")]
    assert sorted(fired) == [
        datetime(2027, 1, 4, 0, 30, tzinfo=UTC),
        datetime(2027, 1, 4, 2, 31, tzinfo=UTC),
        datetime(2028, 1, 4, 0, 31, tzinfo=UTC),
    ]


async def test_a_routine_keeps_to_its_own_day_of_money_and_to_the_halt(world):
    world.project(check="check")
    world.agent("true")
    world.routine("hourly", "fix", schedule="@hourly", timezone="Asia/Tokyo", daily_cost="$1")
    clock = RoutineClock(world, "2027-01-01T10:30+00:00")
    clock.scheduler.turn()

    for hour in range(7):
        if hour == 5:
            world.engine.halt()
        clock.go(hours=1)
        play(world, {"hourly": {"cost": "0.5"}})

    results = [run.result for run in clock.runs("hourly")]
    assert results == ["started", "started", "waived", "waived", "started"]
    assert {loop.budget.max_cost for loop in world.engine.latest()} == {1}


@pytest.mark.parametrize("is_down", [False, True])
async def test_a_long_loop_is_no_silence_while_it_moves_or_once_it_has_ended(world, is_down):
    world.agent("true")
    world.routine("hourly", "fix", schedule="@hourly", check="check")
    clock = RoutineClock(world, "2027-01-01T00:30+00:00")
    clock.scheduler.turn()
    clock.go(minutes=31)

    for hours in (9,) if is_down else (1, 3):
        clock.go(hours=hours)
    with world.engine.store.write() as store:
        store.apply(store.active()[0].id, Admitted())
    clock.go(hours=4)
    play(world, {"hourly": {"cost": "0.1"}})
    clock.go(minutes=2)

    assert (len(world.engine.latest()), clock.alarms()) == (1, [])


async def test_a_slot_that_github_was_down_for_is_made_up(world, hub):
    world.routine("daily", task="reviews")
    clock = RoutineClock(world, "2027-01-01T02:30+00:00")
    clock.scheduler.turn()
    hub.fail("GET", "/user", 503)

    for hours in (1, 1, 8):
        clock.go(hours=hours)

    assert ([run.result for run in clock.runs("daily")], clock.alarms()) == (
        ["deferred", "idle"],
        [],
    )
