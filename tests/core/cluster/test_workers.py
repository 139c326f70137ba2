import asyncio
import shutil
from decimal import Decimal

import pytest

from tests.harness.postgres import Wire
from tests.harness.processes import is_alive
from tests.harness.waiting import until
from tests.harness.workers import Farm
from tests.harness.world import CHECK, ticks
from tests.stored.scene import REPO, reaching
from treadle_core.cluster.worker_registry import WorkerRegistry
from treadle_core.engine.request import Attachment
from treadle_core.engine.rewind_and_fork import fork
from treadle_core.loop.events import Admitted, Resume, Say, Stop

pytestmark = pytest.mark.on("postgres")

PAID = "report '{\"cost_usd\": 0.25}'"


@pytest.fixture
def farm(world):
    return Farm(world)


async def test_another_worker_goes_on_from_the_last_checkpoint_of_one_that_died(world, farm):
    repo = world.project()
    first = f"progress; echo 'use tabs' >> $TREADLE_STATE_FILE; {PAID}"
    world.agent(ticks(first, "touch unsaved; signal busy; sleep 600", f"fix; {PAID}"))
    await farm.start("a", "b")
    loop = world.start(check=CHECK, attachments=[Attachment(name="spec", content=b"42")])
    await world.signalled("busy")
    world.engine.control(loop.id, Say(by="operator", text="mind the cart"))
    farm.kill(dead := farm.machine_of(loop))
    shutil.rmtree(world.root / f"machine-{dead}" / "workspaces")

    loop = await world.at_rest(loop)

    assert (loop.is_verified, loop.budget.ticks, loop.cost) == (True, 3, Decimal("0.75"))
    assert repo.files(loop.branch) == {"app.txt", "work.txt"}
    assert all(
        told in world.prompt(loop, 3) for told in ("use tabs", "mind the cart", "interrupted")
    )
    [survivor] = farm.processes
    [attached] = world.root.glob(f"machine-{survivor}/workspaces/{loop.id}/attachments/*-spec")
    assert attached.read_bytes() == b"42"
    assert [member.name for member in world.engine.workers()] == [farm.name(survivor)]
    assert "+fixed" in world.engine.files.diff(loop)


async def test_a_tick_that_is_cut_off_dies_before_the_next_begins(world, farm, postgres):
    world.project()
    alone = f"flock --nonblock $TRACES/lock true && fix; {PAID}"
    world.agent(ticks("exec 3> $TRACES/lock; flock 3; signal busy; sleep 600", alone))
    with Wire(postgres, world.env["TREADLE_DATABASE_URL"]) as wire:
        await farm.start("far", TREADLE_DATABASE_URL=wire.url)
        loop = world.start(check=CHECK, max_ticks=2)
        await world.signalled("busy")
        await farm.start("near")
        wire.cut()
        loop = await world.at_rest(loop)
        wire.mend()
        await until(lambda: len(world.engine.workers()) == 2)

    assert (loop.is_verified, len(world.runs()), loop.budget.has_gaps) == (True, 2, True)
    assert world.engine.find(loop.id) == loop


async def test_a_worker_that_comes_back_says_what_its_lost_tick_really_cost(world, farm):
    world.project(check=f"test -e checking && echo > {world.traces}/at && sleep 600")
    world.agent("touch checking; signal working; await go; report '{\"cost_usd\": 2}'")
    await farm.start("a")
    loop = world.start(max_ticks=1)
    await world.signalled("working")
    farm.processes["a"].kill()
    world.release("go")
    await world.signalled("at")
    await farm.start("b")
    assert (await world.at_rest(loop)).cost is None

    await farm.start("a")

    assert (await world.until(loop, lambda now: now.cost)).cost == 2


async def test_a_leader_stops_once_it_hears_of_another(world):
    world.configure(workers={"lease": "1h"})
    began, ended = asyncio.Event(), asyncio.Event()

    async def work():
        try:
            began.set()
            await asyncio.Future()
        finally:
            ended.set()

    leading = asyncio.create_task(world.engine.lead("courier", work))
    await until(began.is_set)
    with world.engine.store.database.reading() as connection:
        connection.exec_driver_sql("UPDATE leads SET holder = 'another'")

    await until(ended.is_set)
    assert leading.cancel()


async def test_a_restart_of_the_worker_or_of_postgres_interrupts_no_tick(world, postgres):
    farm = Farm(world, lease="15s")
    world.project()
    world.agent("signal busy; await go; fix")
    await farm.start("a")
    loop = world.start(check=CHECK)
    await world.signalled("busy")

    farm.processes["a"].kill()
    farm.processes["a"].wait()
    await farm.start("a")
    postgres.control("restart", "--mode=fast")
    world.release("go")

    assert ((await world.at_rest(loop)).is_verified, len(world.runs())) == (True, 1)


async def test_loops_spread_and_stop_halt_and_the_days_limit_reach_them_all(world, farm):
    world.project()
    world.configure(limits={"max_running": 1, "daily_cost": "0.25"})
    world.agent(f"signal $TREADLE_LOOP; await go; progress; {PAID}")
    await farm.start("a", "b")
    loops = [world.start(check=CHECK) for _ in range(2)]
    pids = [await world.signalled(loop.id) for loop in loops]
    assert {farm.machine_of(loop) for loop in loops} == {"a", "b"}

    world.engine.control(loops[0].id, Stop(by="operator"))
    world.engine.halt()
    assert [(await world.at_rest(loop)).phase for loop in loops] == ["stopped", "waiting"]
    assert not any(map(is_alive, pids))

    world.release("go")
    world.engine.unhalt()
    assert (await world.at_rest(loops[1])).reason == "budget"
    world.engine.control(loops[0].id, Resume(by="operator"))
    assert ((await world.at_rest(loops[0])).reason, len(world.runs())) == ("budget", 3)


async def test_a_rate_limit_that_one_worker_met_holds_the_loops_of_another(world, farm):
    world.project()
    world.agent("""report '{"retry_after_s": 3600}'; exit 1""")
    await farm.start("a")
    first = await world.at_rest(world.start())
    farm.kill("a")
    await farm.start("b")

    second = await world.at_rest(world.start())

    assert (second.reason, second.wakes_at, len(world.runs())) == ("rate_limit", first.wakes_at, 1)


async def test_a_worker_drains_after_its_tick_and_its_loop_moves_on_whole(world, farm):
    repo = world.project()
    world.agent(ticks("signal busy; await go; progress; echo said-by-one", "fix"))
    await farm.start("a")
    loop = world.start(check=CHECK)
    await world.signalled("busy")
    draining = world.spawn("worker", "--drain", farm.name("a"))
    await until(lambda: world.engine.workers()[0].is_draining)
    world.release("go")
    await until(lambda: draining.poll() == farm.processes["a"].poll() == 0)
    assert (world.engine.find(loop.id).phase, world.engine.workers()) == ("queued", [])
    assert "No worker is running" in (await world.cli("resume", loop.id, "--max-ticks", "9")).stderr

    await farm.start("b")
    loop = await world.at_rest(loop)
    forked = await world.at_rest(fork(world.engine, loop, 1, max_ticks=2))

    assert repo.read(loop.branch, "work.txt") == "tick 1"
    assert (forked.is_verified, "said-by-one" in (await world.cli("log", loop.id)).stdout) == (
        True,
        True,
    )


async def test_a_worker_that_cannot_reach_the_repository_says_so_and_leaves_the_loop(world, farm):
    repo = world.project()
    world.configure(projects={"shop": {"repo": REPO}})
    world.agent("fix")

    await farm.start("blind", **reaching(world.root / "nowhere"))
    loop = await world.at_rest(world.start(check=CHECK))
    assert "No worker can reach the repository" in loop.hold.detail
    world.env |= reaching(repo.path)
    checks = (await world.json("doctor"))["checks"]
    assert any("cannot reach" in one["detail"] and one["check"] == "worker" for one in checks)

    await farm.start("able")
    await until(lambda: all(member.profile.reach for member in world.engine.workers()))
    world.engine.control(loop.id, Resume(by="operator"))
    loop = await world.at_rest(loop)

    assert (loop.is_verified, farm.machine_of(loop)) == (True, "able")
    [bundle] = world.engine.files.delivered(loop)
    assert bundle.is_relative_to(world.home)
    assert loop.checkpoint.commit in repo.git("bundle", "list-heads", bundle)


async def test_a_loop_goes_to_a_worker_that_has_its_agent(world, farm):
    world.project()
    (program := world.root / "tools" / "fixer").parent.mkdir()
    program.write_text("#!/bin/sh\necho fixed > app.txt\n")
    program.chmod(0o755)
    world.configure(agents={"Fixer": {"command": ["fixer"]}})
    await farm.start("bare")
    await farm.start("fitted", PATH=f"{program.parent}:{world.env['PATH']}")
    await until(lambda: all(member.profile.reach for member in world.engine.workers()))

    started = [world.start(check=CHECK, agent="Fixer") for _ in range(2)]

    for loop in started:
        assert ((await world.at_rest(loop)).is_verified, farm.machine_of(loop)) == (True, "fitted")
    assert farm.name("fitted") in (await world.cli("status", loop.id)).stdout


async def test_doctor_expects_the_models_key_of_workers_and_not_of_the_server(world, farm):
    await farm.start("a")

    checks = (await world.json("doctor"))["checks"]

    failures = [one for one in checks if one["status"] == "failed"]
    assert not any(one["check"].startswith("agent") for one in failures)
    assert any("cannot run the agent claude" in one["detail"] for one in failures)


async def test_a_race_spans_workers_and_a_copied_home_is_refused(world, farm):
    repo = world.project()
    world.configure(limits={"max_running": 1})
    world.agent(
        "signal at-$TREADLE_ATTEMPT; await at-1; await at-2; fix; seq $TREADLE_ATTEMPT > mine"
    )
    world.meter()
    await farm.start("a", "b")
    world.machine("copy")
    shutil.copy(world.root / "machine-a/worker-name", world.root / "machine-copy")
    copy = world.spawn_worker("copy")

    race = await world.at_rest(world.start(check=CHECK, race=2, rounds=1))

    assert (race.is_verified, repo.read(race.branch, "mine")) == (True, "1")
    assert await until(copy.poll) == 2
    assert "this home was copied" in (world.root / "worker-copy.log").read_text()


async def test_a_job_is_queued_in_the_transaction_that_needs_it(world):
    world.agent("true")
    loop = world.start()

    def queued(connection):
        return connection.exec_driver_sql("SELECT args FROM procrastinate_jobs").scalars().all()

    with world.engine.store.write() as store:
        WorkerRegistry(store).assign(loop.id, "someone")
        store.apply(loop.id, Admitted())
        assert queued(store.connection) == [{"loop_id": loop.id, "job": 1}]
        store.connection.rollback()
        assert queued(store.connection) == []
