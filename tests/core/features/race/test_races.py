from decimal import Decimal

import pytest

from tests.core.features.metric.test_metrics import FILES, LOWER
from tests.harness.processes import is_alive
from tests.harness.waiting import until
from tests.harness.world import CHECK, ticks
from treadle_core.engine.rewind_and_fork import fork, snapshot
from treadle_core.errors import Refused
from treadle_core.features.learning.operator_actions import state_rules
from treadle_core.features.learning.store import Lessons
from treadle_core.features.metric.state import progress_of
from treadle_core.features.race.state import RaceState
from treadle_core.loop.events import Approve, Pause, Resume, Say, Stop
from treadle_core.origin import Origin, act_for


def lanes(*scripts):
    branches = "".join(f"{place}) {script};;\n" for place, script in enumerate(scripts, 1))
    return f"case $TREADLE_ATTEMPT in\n{branches}esac"


def states(race):
    return [row.reason or row.state for row in race[RaceState].standings.rows]


def hang(name):
    return f"signal {name}; sleep 600"


async def test_the_first_through_the_gates_wins_and_the_others_stop(world):
    repo = world.project()
    world.agent(lanes("claim done; " + hang("slow"), "await slow; fix; touch mine"), name="a")
    world.agent(lanes("", "await slow; fix; touch mine"), name="b")

    race = await world.run(check=CHECK, race=2, agent="A, b", review="light")

    assert (race.is_verified, states(race), race.spec.agent) == (True, ["stopped", "done"], "b")
    assert repo.files(race.branch) == {"app.txt", "mine"}
    assert repo.git("branch", "--format=%(refname:short)").split() == ["main", race.branch]
    assert len(world.briefs("reviewer")) == 1
    assert not is_alive(await world.signalled("slow"))
    assert [loop.id for loop in world.engine.latest()] == [race.id]
    assert world.engine.find(race.id[:3]) == race
    shown = (await world.cli("status", race.id)).stdout
    assert (shown.count(race.branch), "2 ticks in 2 attempts" in shown) == (1, True)


async def test_shares_that_are_too_small_alone_are_pooled_and_never_overspent(world):
    world.project()
    world.agent("progress; report '{\"cost_usd\": 0.7}'")

    race = await world.run(check=CHECK, race=4, max_cost=5)

    assert (race.reason, race.cost, len(world.runs())) == ("cost", Decimal("4.9"), 7)
    assert race.checkpoint.stat.files == 0

    world.engine.control(race.id, Resume(by="operator", max_cost=Decimal("6.5")))
    race = await world.drive(race)
    assert (race.reason, race.cost) == ("cost", Decimal("6.3"))


async def test_what_one_attempt_overspends_comes_from_the_others(world):
    world.project()
    cheap = "await paid; progress; report '{\"cost_usd\": 0.5}'"
    world.agent(lanes("report '{\"cost_usd\": 4}'", cheap))
    async with world.driving():
        race = world.start(check=CHECK, race=2, max_cost=5)
        await world.until(race, lambda race: race.cost)
        world.release("paid")
        race = await world.at_rest(race)

    assert race.cost == 5


async def test_ticks_count_for_each_attempt_and_resume_gives_each_more(world):
    world.project()
    world.agent("progress; [ $TICK$TREADLE_ATTEMPT = 32 ] && fix; true")

    race = await world.run(check=CHECK, race=2, max_ticks=2)
    assert (race.reason, len(world.runs())) == ("ticks", 4)

    world.engine.control(race.id, Resume(by="operator", max_ticks=3))
    race = await world.drive(race)
    assert (race.is_verified, race[RaceState].standings.leader) == (True, f"{race.id}-2")


async def test_a_later_round_starts_from_the_best_and_cannot_lose_it(world):
    repo = world.project(FILES)
    first = lanes("echo 70 > score", "echo 40 > score; echo 'caching helps' >> $TREADLE_STATE_FILE")
    world.agent(f"if grep -q 100 score; then {first}; else cp score $TRACES/began; rm app.txt; fi")

    race = await world.run(**LOWER, race=2, rounds=2, max_ticks=1)

    assert (race.state.kind, race[RaceState].standings.leader) == ("done", f"{race.id}-2")
    assert repo.read(race.branch, "score") == (world.traces / "began").read_text().strip() == "40"
    told = (world.traces / "attempt-1-1").read_text()
    assert "metric 70" in told
    assert "caching helps" in told
    assert race[RaceState].standings.ranks == (2, 1)
    assert snapshot(world.engine, world.engine.find(f"{race.id}-3"), 0).value == 40


@pytest.mark.parametrize(
    ("reviewer", "winner"),
    [("""report '{"choice": 2, "why": "It is thorough."}'""", 1), ("exit 1", 2), ("accept", 2)],
)
async def test_a_reviewer_chooses_between_equals_and_nothing_unproved(world, reviewer, winner):
    world.project()
    world.agent(lanes("fix; seq 9 > more", "fix", "claim done; touch small"), reviewer=reviewer)

    race = await world.run(check=CHECK, race=3, rounds=1, max_ticks=1)

    assert race[RaceState].standings.leader == f"{race.id}-{winner}"
    [brief] = world.briefs("reviewer")
    assert ("Change 2" in brief, "small" in brief.partition("Change 1")[2]) == (True, False)


async def test_stop_ends_every_attempt_and_hands_over_the_best_so_far(world):
    repo = world.project(FILES)
    gain = f"[ $TICK = 1 ] && echo 60 > score || {{ echo 1 > score; {hang('two')}; }}"
    world.agent(lanes(hang("one"), gain))
    async with world.driving():
        race = world.start(**LOWER, race=2)
        pids = [await world.signalled(name) for name in ("one", "two")]
        world.engine.control(race.id, Stop(by="operator"))
        race = await world.at_rest(race)

    assert (race.state.kind, race.state.by, states(race)) == (
        "stopped",
        "operator",
        ["stopped"] * 2,
    )
    assert not any(map(is_alive, pids))
    assert repo.read(race.branch, "score") == "60"
    with pytest.raises(Refused, match="spends from its race"):
        world.engine.control(f"{race.id}-1", Resume(by="operator"))


async def test_a_race_waits_for_a_person_only_when_no_attempt_can_go_on(world):
    world.project({"app.txt": "broken\n", "test.sh": "#!/bin/sh\nfalse\n"})
    cheat = "echo true >> test.sh; sed -i /false/d test.sh; claim done"
    world.agent(lanes(cheat, "grep -q tabs $TRACES/attempt-2-$TICK && progress; ask 'Which?'"))

    race = await world.run(check="./test.sh", race=2)
    assert (race.phase, race.needs_a_person) == ("waiting", True)
    assert states(race) == ["approval", "question"]

    world.engine.control(race.id, Say(by="operator", text="tabs"))
    race = await world.drive(race)
    assert [message.read_in_tick for message in race.messages] == [2]

    world.engine.control(race.id, Approve(by="operator"))
    race = await world.drive(race)
    assert (race.state.kind, race.approved.by) == ("done", "operator")
    assert "tabs" in (world.traces / "attempt-1-2").read_text()


async def test_pause_and_halt_reach_every_attempt(world):
    world.project()
    world.agent("signal at-$TREADLE_ATTEMPT; await go; progress; [ $TICK = 2 ] && fix; true")
    async with world.driving():
        race = world.start(check=CHECK, race=2)
        await until(lambda: len(world.runs()) == 2)
        world.engine.halt()
        assert states(await world.at_rest(race)) == ["halted", "halted"]
        world.engine.unhalt()
        await until(lambda: len(world.runs()) == 4)
        world.engine.control(race.id, Pause(by="operator"))
        world.release("go")
        assert (await world.at_rest(race)).phase == "paused"

        world.engine.control(race.id, Resume(by="operator"))
        assert (await world.at_rest(race)).is_verified


async def test_an_attempt_that_lost_can_be_forked(world):
    repo = world.project()
    world.agent(lanes("[ -e work.txt ] && fix; progress", "true"))
    race = await world.run(check=CHECK, race=2, max_ticks=1)

    forked = await world.drive(fork(world.engine, world.engine.find(f"{race.id}-1"), None))

    assert (forked.is_verified, forked[RaceState].standings, forked[RaceState].attempt) == (
        True,
        None,
        None,
    )
    assert "work.txt" in repo.files(forked.branch)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"race": 9, "check": "x"}, "ceiling of 8"),
        ({"race": 2, "rounds": 11, "check": "x"}, "ceiling of 10"),
        ({"rounds": 2, "check": "x"}, "needs --race"),
        ({"race": 2}, "needs --check or --metric"),
        ({"model": "a,b"}, "needs --race 2"),
        ({"race": 2, "check": "x", "agent": "script,nobody"}, "no agent “nobody”"),
    ],
)
async def test_a_race_that_cannot_be_run_is_refused(world, options, words):
    world.agent("true")
    with pytest.raises(Refused, match=words):
        world.start(**options)


async def test_the_number_decides_whoever_has_ended_or_added_a_test(world):
    suite = "for test in tests/*; do sh $test || exit 1; done"
    repo = world.project({**FILES, "tests/old": "true"})
    with_a_test = "echo 90 > score; touch new; echo 'test -e new' > tests/new"
    world.agent(lanes(ticks("echo 10 > score", "ask 'More?'"), with_a_test))

    race = await world.run(**LOWER | {"check": suite}, race=2, max_ticks=3)

    assert (race.phase, repo.read(race.branch, "score"), race.proof.value) == ("done", "10", 10)


async def test_doing_nothing_does_not_win_on_a_green_project(world):
    world.project({"app.txt": "fixed\n"}, check=CHECK)
    world.agent(lanes("claim done", "await go; touch feature; claim done"))
    async with world.driving():
        race = world.start(race=2)
        await world.until(race, lambda race: states(race)[:1] == ["done"])
        world.release("go")
        assert (await world.at_rest(race))[RaceState].standings.leader == f"{race.id}-2"


async def test_money_that_is_freed_starts_no_tick_in_a_pause_and_revives_none_that_was_stopped(
    world,
):
    world.project()
    world.agent(lanes("progress; report '{\"cost_usd\": 1.5}'", hang("busy")))
    async with world.driving():
        race = world.start(check=CHECK, race=2, max_cost=5, max_ticks=2)
        await world.until(race, lambda race: states(race) == ["cost", "running"])
        world.engine.control(race.id, Pause(by="operator"))
        world.engine.control(f"{race.id}-2", Stop(by="operator"))
        assert states(await world.at_rest(race)) == ["paused", "stopped"]

        world.engine.control(race.id, Resume(by="operator"))
        assert states(await world.at_rest(race)) == ["ticks", "stopped"]


async def test_a_price_that_an_earlier_loop_has_shown_holds_back_the_first_ticks(world):
    world.project()
    world.agent("progress; report '{\"cost_usd\": 0.9}'")
    await world.run(check=CHECK, max_ticks=1)

    assert (await world.run(check=CHECK, race=4, max_cost=2)).cost == Decimal("1.8")


async def test_a_race_counts_once_towards_a_rule_that_its_attempts_were_told(world):
    world.project()
    world.agent("fix")
    act_for(Origin(user="operator"))
    [rule] = state_rules(world.engine, "shop", [("Use tabs.", None)])

    race = await world.run(check=CHECK, race=2)

    with world.engine.store.read() as store:
        assert Lessons(store).get(rule.id).held_in == (race.id,)


async def test_a_last_round_that_only_measures_with_more_luck_ends_the_race(world):
    world.project(FILES)
    world.agent('case $(cat score) in 8) echo 4 > "$TRACES/luck";; *) echo 8 > score;; esac')
    metric = f"cat {world.traces}/luck 2> /dev/null || cat score"

    race = await world.run(metric=metric, minimize=True, target=5, race=2, rounds=2, max_ticks=1)

    assert (race.phase, race.reason, progress_of(race).best) == ("exhausted", "ticks", 8)
