"""ACP agents: opencode on a scripted model, and a small agent for what can go wrong."""

import subprocess
import sys
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from textwrap import dedent, indent

import psutil
import pytest

from tests.harness import acp_agent
from tests.harness.agent_programs import use_opencode
from tests.harness.processes import programs_of
from tests.harness.waiting import until
from tests.harness.world import CHECK
from treadle_bot.demo.scripted_model import Reply, ScriptedModel
from treadle_core.config.schema import Config
from treadle_core.errors import Refused
from treadle_core.jobs.folder import JobFolder
from treadle_core.loop.events import Stop

pytestmark = pytest.mark.slow

MODELS = """
OPTIONS = [{"id": "brain", "name": "Brain", "category": "model", "type": "select",
            "currentValue": "small-1", "options": [{"group": "all", "name": "All", "options": [
                {"value": "small-1", "name": "Small"}, {"value": "large-1", "name": "Large"}]}]}]
"""


@pytest.fixture(autouse=True)
def repo(world):
    return world.project()


def use_agent(world, turn, header="", **keys):
    """`turn` is the body of an async function of `agent`, from tests/harness/acp_agent.py."""
    script = world.root / "turn.py"
    script.write_text(f"{header}\nasync def turn(agent):\n{indent(dedent(turn), '    ')}\n")
    table = {"acp": [sys.executable, acp_agent.__file__, str(script)], **keys}
    world.configure(agents={"small": table}, defaults={"agent": "small"})


async def one_tick(world, **options):
    return await world.run(**{"check": CHECK, "max_ticks": 1, **options})


async def showing(world, loop, activity):
    def shows_it(now):
        return now.state.kind == "running" and activity in now.state.progress.activity

    return await world.until(loop, shows_it)


async def test_opencode_uses_the_model_that_was_asked_for_and_edits_the_state_file(world):
    async with ScriptedModel(lambda asked: steps[asked.turn]) as model:
        use_opencode(world, model)
        loop = world.start(model="scripted/other")
        file = str(world.engine.workspace(loop.id).state_file)
        edit = {"filePath": file, "oldString": "in-progress", "newString": "done"}
        steps = [Reply("", "read", {"filePath": file}), Reply("", "edit", edit), Reply("Done.")]

        loop = await world.drive(loop)

    assert loop.state.kind == "done"
    assert {asked.body["model"] for asked in model.requests} == {"other"}
    assert loop.last_tick.output.splitlines() == ["Read: state.md", "Edit: state.md", "Done."]


async def test_opencode_is_cancelled_at_the_budget_and_gives_its_cost_then(world):
    call = Reply("", "bash", {"command": "sleep 999", "description": "Wait"})
    world.configure(limits={"daily_cost": 1})
    async with ScriptedModel(lambda asked: call if asked.turn else cheap) as model:
        cheap = Reply("", "bash", {"command": "true", "description": "Nothing"})
        use_opencode(world, model)
        world.agent("""report '{"cost_usd": 1}'""", name="spender")
        async with world.driving():
            loop = world.start(check=CHECK, agent="opencode")
            await showing(world, loop, "sleep 999")

            world.start(check=CHECK, agent="spender")

            loop = await world.at_rest(loop)
    assert (loop.reason, loop.budget.ticks) == ("budget", 0)
    assert loop.cost >= Decimal("0.009")


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ({"acp": ["sh"], "command": ["sh"]}, "agents.mine has both `command` and `acp`"),
        ({"env": ["A"]}, "needs a program for agents.mine"),
        ({"acp": []}, "agents.mine.acp may not be empty"),
        ({"acp": ["no-such-program"]}, "correct agents.mine.acp"),
    ],
)
async def test_an_agent_is_one_program_of_one_kind(world, table, complaint):
    assert world.engine
    world.configure(agents={"mine": table})

    with pytest.raises(Refused, match=complaint):
        world.start(agent="mine")

    world.config.clear()


def test_operators_may_be_user_groups():
    assert Config(operators=["U0123", "s0456"]).operators == ("U0123", "S0456")


def test_the_library_is_not_imported_until_a_tick_needs_it():
    modules = "treadle_core.engine.runner, treadle_core.fork_server, sys"
    probe = f"import {modules}; sys.exit('acp' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", probe], env={}).returncode == 0


async def test_it_is_allowed_what_it_asks_and_offered_no_files_or_terminal(world):
    (world.root / "outside.txt").write_text("private")
    turn = f"""
        assert not agent.offered.terminal and not agent.offered.fs.read_text_file
        kinds = ["reject_once", "allow_always", "allow_once"]
        options = [schema.PermissionOption(option_id=k, name=k, kind=k) for k in kinds]
        call = schema.ToolCallUpdate(tool_call_id="1")
        answer = await agent.client.request_permission("s", call, options)
        await agent.say(answer.outcome.option_id)
        for request in (
            agent.client.read_text_file("s", "{world.root}/outside.txt"),
            agent.client.write_text_file("s", "{world.root}/outside.txt", "mine"),
            agent.client.create_terminal("s", "true"),
        ):
            try:
                await request
            except acp.RequestError as error:
                await agent.say(f" {{error.code}}")
    """
    use_agent(world, turn)

    loop = await one_tick(world)

    assert loop.last_tick.output == "allow_once -32601 -32601 -32601"
    assert (world.root / "outside.txt").read_text() == "private"


async def test_its_variables_are_its_own_and_secrets_are_masked_across_chunks(world):
    world.env |= {"ITS_KEY": "a-key-for-this-agent", "UNLISTED": "1"}
    turn = """
        assert "UNLISTED" not in os.environ
        for letter in os.environ["ITS_KEY"]:
            await agent.say(letter)
        agent.fix()
    """
    use_agent(world, turn, env=["ITS_KEY"])

    loop = await one_tick(world, check=f'test -z "$ITS_KEY" && {CHECK}')

    assert loop.is_verified
    assert loop.last_tick.output
    assert "for-this-agent" not in (await world.cli("log", loop.id)).stdout


async def test_a_cost_that_is_missing_or_not_in_dollars_is_unknown(world):
    use_agent(world, "await agent.cost(7, 'credits'); await agent.cost(-1); agent.fix()")

    loop = await one_tick(world)

    assert (loop.is_verified, loop.cost) == (True, None)


async def test_running_totals_are_charged_as_they_come_until_the_budget_is_gone(world):
    turn = """
        for total in (1, 2, 2, 1.5):
            await agent.cost(total)
        await agent.say("Halfway\\n")
        while not os.path.exists(TRACES + "/go"):
            await asyncio.sleep(0.02)
        await agent.cost(3)
        await agent.cancelled.wait()
        await agent.cost(3.25)
        return "cancelled"
    """
    use_agent(world, turn, f"import asyncio; TRACES = '{world.traces}'")
    async with world.driving():
        loop = world.start(check=CHECK, max_cost=3)
        await showing(world, loop, "Halfway")
        await world.until(loop, lambda now: now.cost == 2)
        world.release("go")

        loop = await world.at_rest(loop)

    assert (loop.reason, loop.cost) == ("cost", Decimal("3.25"))
    assert loop.last_tick.end.kind == "out_of_money"


async def test_after_a_single_report_no_tick_starts_that_would_not_fit(world):
    use_agent(world, "await agent.cost(2)")

    loop = await world.run(check=CHECK, max_cost=3)

    assert (loop.reason, loop.budget.ticks, loop.cost) == ("cost", 1, 2)


async def test_an_agent_that_ignores_the_cancel_is_killed(world):
    use_agent(world, "await agent.cost(9); await agent.forever()")

    loop = await world.run(check=CHECK, max_cost=3)

    assert (loop.reason, loop.cost) == ("cost", 9)
    assert programs_of(loop) == []


async def test_a_stopped_agent_may_still_give_its_cost(world):
    turn = 'await agent.say("Busy\\n"); await agent.cancelled.wait(); await agent.cost(2)'
    use_agent(world, turn)
    async with world.driving():
        loop = await showing(world, world.start(check=CHECK), "Busy")

        world.engine.control(loop.id, Stop(by="operator"))

        loop = await world.at_rest(loop)
    assert (loop.state.kind, loop.cost, loop.state.processes_ended) == ("stopped", 2, 1)


@pytest.mark.parametrize(
    ("error", "state", "reason", "ticks"),
    [
        ("auth_required()", "failed", "credentials", 1),
        ("internal_error({'errorKind': 'billing_error'})", "failed", "credentials", 1),
        ("quota_exceeded()", "waiting", "rate_limit", 0),
        ("internal_error({'errorKind': 'rate_limit'})", "waiting", "rate_limit", 0),
        ("overloaded()", "waiting", "outage", 0),
    ],
)
async def test_errors_are_told_apart_by_their_code_and_data(world, error, state, reason, ticks):
    use_agent(world, f"await agent.cost(1); raise acp.RequestError.{error}")
    began = datetime.now(UTC)

    loop = await world.run(check=CHECK)

    assert (loop.state.kind, loop.reason, loop.budget.ticks, loop.cost) == (state, reason, ticks, 1)
    assert state == "failed" or loop.wakes_at > began + timedelta(seconds=10)


async def test_what_it_prints_decides_nothing(one_fork_server, world):
    turn = """
        agent.print("401 Authentication required\\n[1]\\n{}\\n")
        agent.print(agent.line(method="session/update", params={"update": "nonsense"}))
        os.write(2, b"429 rate_limit\\n")
        raise acp.RequestError(-32603, "Quota exceeded: rate limit")
    """
    use_agent(world, turn)

    loop = await one_tick(world)

    assert loop.last_tick.end.kind == "crashed"
    for text in ("401 Authentication", "429 rate_limit", "Error -32603: Quota exceeded"):
        assert text in loop.last_tick.output
    assert one_fork_server.log.read_text() == ""


async def test_a_program_that_dies_fails_the_tick_and_keeps_its_work_and_cost(world, repo):
    turn = """
        await agent.cost(1)
        subprocess.Popen(["sleep", "999"], stdout=agent.wire, start_new_session=True)
        open("work.txt", "w").write("begun")
        os.write(2, b"My last words")
        os._exit(7)
    """
    use_agent(world, turn, "import subprocess")

    loop = await one_tick(world)

    assert loop.last_tick.end.detail == "It exited with status 7 before it had finished."
    assert (loop.cost, "My last words" in loop.last_tick.output) == (1, True)
    assert (repo.read(loop.branch, "work.txt"), programs_of(loop)) == ("begun", [])


async def test_a_program_that_does_not_speak_the_protocol_fails_the_loop(world):
    world.configure(agents={"mine": {"acp": ["sh", "-c", "echo Usage: mine FILE; exit 2"]}})

    loop = await world.run(check=CHECK, agent="mine")

    assert (loop.state.kind, loop.budget.ticks, loop.cost) == ("failed", 3, None)
    assert "Usage: mine FILE\nIt exited with status 2" in loop.state.output


async def test_a_model_may_be_named_as_the_agent_shows_it(world):
    use_agent(world, "await agent.say(agent.model)", MODELS)

    assert (await one_tick(world, model="large")).last_tick.output == "large-1"


@pytest.mark.parametrize(
    ("header", "complaint"),
    [
        (MODELS, "no model “larg-1”. Did you mean “large-1”? It offers: small-1, large-1."),
        ("", "offers no choice of model"),
        ("VERSION = 9", "speaks version 9"),
    ],
    ids=["unknown model", "no models", "another version"],
)
async def test_what_it_cannot_do_fails_the_loop_before_the_prompt(world, header, complaint):
    use_agent(world, "await agent.say('Prompted')", header)

    loop = await world.run(check=CHECK, model="larg-1")

    assert (loop.state.kind, loop.budget.ticks, loop.last_tick.output) == ("failed", 1, "")
    assert complaint in loop.state.detail


@pytest.mark.parametrize(
    ("flood", "end"),
    [
        ("for _ in range(3_000): await agent.say('word ' * 10_000)", "returned"),
        ("for _ in range(3_000): os.write(2, b'word ' * 10_000)", "returned"),
        ("while True: agent.print('word ' * 10_000)", "a message of more than 16 MB"),
        ("while True: agent.print(agent.line(id=1, method='x' * 50_000))", "does not read"),
    ],
    ids=["updates", "standard error", "an endless line", "requests"],
)
async def test_memory_stays_flat_under_a_flood(world, flood, end):
    turn = f"""
        await agent.say("Ready\\n")
        while not os.path.exists("{world.traces}/go"):
            await asyncio.sleep(0.02)
        {flood}
    """
    use_agent(world, turn, "import asyncio")
    check = f"test ! -e {world.traces}/go || until [ -e {world.traces}/end ]; do sleep 0.05; done"
    async with world.driving():
        loop = await showing(world, world.start(check=check, max_ticks=1), "Ready")
        folder = JobFolder(world.engine.workspace(loop.id).job(loop.jobs))
        worker = psutil.Process(folder.started().pid)
        before = worker.memory_info().rss
        world.release("go")

        await until(lambda: folder.last_entry().stage == "check")

        status = Path(f"/proc/{worker.pid}/status").read_text()
        world.release("end")
        loop = await world.at_rest(loop)
    peak = int(status.split("VmHWM:")[1].split()[0]) * 1024
    assert peak - before < 60_000_000
    assert end in repr(loop.last_tick.end)
