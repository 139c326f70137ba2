from tests.harness.routines import RoutineClock
from tests.harness.world import CHECK, ticks

PAID = "report '{\"cost_usd\": 0.5}'"


async def test_the_digest_counts_what_happened_and_rates_who_raced(world):
    world.project(check=CHECK)
    accepts = 'report \'{"verdict": "accept", "cost_usd": 0.5}\''
    world.agent(f"{PAID}; progress", name="weak")
    world.agent(f"{PAID}; ask 'Which?'", name="unsure")
    world.agent(f"{PAID}; {ticks('claim done', 'fix; claim done')}", name="good", reviewer=accepts)
    clock = RoutineClock(world)
    await world.run(review="light")
    await world.run(race=2, rounds=1, agent="weak,good", max_ticks=2)
    asking = await world.run(agent="unsure")
    clock.type("rules add Use tabs.")

    digest = clock.type("digest").data

    assert (digest["endings"], digest["proved"], digest["false_claims"]) == ({"done": 2}, 2, 2)
    assert (digest["cost_usd"], digest["cost_per_proved_result_usd"]) == (4, 2)
    assert digest["verdicts"] == {"accept": 1, "revise": 0, "reject": 0, "no_verdict": 0}
    assert [(one["id"], one["reason"]) for one in digest["waiting"]] == [(asking.id, "question")]
    assert [one["text"] for one in digest["learned"]] == ["Use tabs."]
    good, weak = digest["ratings"]
    assert (good["agent"], weak["agent"], digest["alarms"]) == ("good", "weak", [])
    assert weak["skill"] < 25 < good["skill"] < weak["skill"] + good["doubt"]


async def test_what_cannot_be_worked_out_reads_unknown_and_alarms(world):
    world.project(check=CHECK)
    world.agent("fix; claim done")
    assert RoutineClock(world).type("digest").data["cost_per_proved_result_usd"] is None
    await world.run()

    digest, shown = await world.json("digest"), (await world.cli("digest")).stdout

    assert (digest["cost_usd"], digest["cost_per_proved_result_usd"]) == (None, None)
    assert "Cost for each proved result  unknown" in shown
    assert "⚠️ Spend is unknown" in shown


async def test_a_terminal_sees_a_routine_that_is_silent_because_no_server_runs(world):
    world.routine("nightly", "Fix.")
    clock = RoutineClock(world, "2027-01-01T00:00+00:00")
    clock.scheduler.turn()
    clock.now = clock.now.replace(day=3)

    assert "Is a server running?" in clock.type("digest").data["alarms"][0]["text"]
