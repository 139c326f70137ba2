import pytest

from tests.core.features.metric.test_metrics import FILES, LOWER
from tests.harness.processes import is_alive
from tests.harness.waiting import until
from tests.harness.world import CHECK
from treadle_core.engine.rewind_and_fork import fork, snapshot
from treadle_core.errors import Refused
from treadle_core.features.learning.operator_actions import state_rules
from treadle_core.features.learning.store import Lessons
from treadle_core.features.race.state import RaceState
from treadle_core.loop.events import Resume, Say, Stop
from treadle_core.origin import Origin, act_for


def by_attempt(*scripts):
    """An agent's script that does the first of these in attempt 1, and so on."""
    branches = "".join(f"{place}) {script};;\n" for place, script in enumerate(scripts, 1))
    return f"case $TREADLE_ATTEMPT in\n{branches}esac"


def states(race):
    return [row.reason or row.state for row in race[RaceState].standings.rows]


def hang(name):
    return f"signal {name}; sleep 600"


async def test_the_first_through_the_gates_wins_and_the_others_stop(world):
    repo = world.project()
    world.agent(by_attempt("claim done; " + hang("slow"), "await slow; fix; touch mine"), name="a")
    world.agent(by_attempt("", "await slow; fix; touch mine"), name="b")
    world.meter("a", "b")

    race = await world.run(check=CHECK, race=2, agent="A, b", review="light")

    assert (race.is_verified, states(race), race.spec.agent) == (True, ["stopped", "done"], "b")
    assert repo.files(race.branch) == {"app.txt", "mine"}
    assert repo.git("branch", "--format=%(refname:short)").split() == ["main", race.branch]
    assert len(world.briefs("reviewer")) == 1
    assert not is_alive(await world.signalled("slow"))
    assert [loop.id for loop in world.engine.latest()] == [race.id]
    assert world.engine.find(race.id[:3]) == race
    shown = (await world.cli("status", race.id)).stdout
    assert (shown.count("Branch"), "2 ticks in 2 attempts" in shown) == (1, True)
    assert f"git merge {race.commit[:10]}" in shown


async def test_a_later_round_starts_from_the_best_and_cannot_lose_it(world):
    repo = world.project(FILES)
    first = by_attempt(
        "echo 70 > score", "echo 40 > score; echo 'caching helps' >> $TREADLE_STATE_FILE"
    )
    world.agent(f"if grep -q 100 score; then {first}; else cp score $TRACES/began; rm app.txt; fi")

    race = await world.run(**LOWER, race=2, rounds=2, max_ticks=1)

    assert (race.state.kind, race[RaceState].standings.leader) == ("done", f"{race.id}-2")
    assert repo.read(race.branch, "score") == (world.traces / "began").read_text().strip() == "40"
    told = (world.traces / "attempt-1-1").read_text()
    assert "metric 70" in told
    assert "caching helps" in told
    assert race[RaceState].standings.ranks == (2, 1)
    assert snapshot(world.engine, world.engine.find(f"{race.id}-3"), 0).value == 40


async def test_a_reviewer_chooses_between_equals_and_nothing_unproved(world):
    world.project()
    world.agent(
        by_attempt("fix; seq 9 > more", "fix", "claim done; touch small"),
        reviewer="""report '{"choice": 2, "why": "It is thorough."}'""",
    )

    race = await world.run(check=CHECK, race=3, rounds=1, max_ticks=1)

    assert race[RaceState].standings.leader == f"{race.id}-1"
    [brief] = world.briefs("reviewer")
    assert ("Change 2" in brief, "small" in brief.partition("Change 1")[2]) == (True, False)


@pytest.mark.parametrize("reviewer", ["exit 1", "accept"])
async def test_the_smaller_change_wins_if_the_reviewer_makes_no_choice(world, reviewer):
    world.project()
    world.agent(by_attempt("fix; seq 9 > more", "fix"), reviewer=reviewer)

    race = await world.run(check=CHECK, race=2, rounds=1, max_ticks=1)

    assert race[RaceState].standings.leader == f"{race.id}-2"
    assert len(world.briefs("reviewer")) == 1


async def test_stop_ends_every_attempt_and_hands_over_the_best_so_far(world):
    repo = world.project(FILES)
    gain = f"[ $TICK = 1 ] && echo 60 > score || {{ echo 1 > score; {hang('two')}; }}"
    world.agent(by_attempt(hang("one"), gain))
    world.meter()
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


async def test_halt_unhalt_and_a_message_reach_every_attempt(world):
    world.project()
    world.agent("await go; fix")
    world.meter()
    async with world.driving():
        race = world.start(check=CHECK, race=2)
        await until(lambda: len(world.runs()) == 2)

        world.engine.halt()
        assert states(await world.at_rest(race)) == ["halted", "halted"]

        world.engine.control(race.id, Say(by="operator", text="Use tabs"))
        world.engine.unhalt()
        await until(lambda: len(world.runs()) == 4)
        for place in (1, 2):
            assert "Use tabs" in (world.traces / f"attempt-{place}-1").read_text()
        world.release("go")
        assert (await world.at_rest(race)).is_verified


async def test_an_attempt_that_lost_can_be_forked(world):
    repo = world.project()
    world.agent(by_attempt("[ -e work.txt ] && fix; progress", "true"))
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


async def test_a_race_counts_once_towards_a_rule_that_its_attempts_were_told(world):
    world.project()
    world.agent("fix")
    act_for(Origin(user="operator"))
    [rule] = state_rules(world.engine, "shop", [("Use tabs.", None)])

    race = await world.run(check=CHECK, race=2)

    with world.engine.store.read() as store:
        assert Lessons(store).get(rule.id).held_in == (race.id,)


async def test_agents_that_report_afterwards_show_their_price_before_all_start(world):
    world.project(check=CHECK)
    world.agent("""progress; report '{"cost_usd": 4}'""")

    race = await world.run(race=8, max_cost=5)

    assert (race.reason, race.cost, len(world.runs())) == ("cost", 4, 1)


async def test_a_dearer_goal_keeps_no_attempt_from_starting(world):
    world.project(check=CHECK)
    world.agent("""progress; report '{"cost_usd": 0.45}'""")
    await world.run(max_ticks=1)
    world.agent("""progress; report '{"cost_usd": 0.1}'""")

    race = await world.run(race=3, max_cost=1, max_ticks=2)

    assert [row.ticks for row in race[RaceState].rows] == [2, 2, 2]
