"""What holds for every kind of agent: a command, Claude Code, and opencode over ACP.

Each is the real program. A test gives it one shell script, which a command runs as it is and the
others are told to run by a scripted model.
"""

import re
import shlex
from datetime import timedelta
from decimal import Decimal

import psutil
import pytest

from tests.harness.opencode import use_opencode
from tests.harness.processes import find, is_alive
from tests.harness.world import CHECK, PRELUDE
from treadle_bot.demo.scripted_model import Reply, ScriptedModel, bash
from treadle_core.jobs.folder import JobFolder
from treadle_core.loop.events import Say, Stop

# Two replies, each of 2,000 tokens in at $3 a million and 200 out at $15.
COST_OF_A_TICK = Decimal("0.018")


class Command:
    time_to_begin = timedelta(seconds=2)

    def __init__(self, world, model):
        self.world = world

    def does(self, script):
        self.world.agent(f"echo 'Running my-step'; report '{{\"cost_usd\": 0.018}}'\n{script}")

    def prompt(self, loop, tick):
        return self.world.prompt(loop, tick)


class ClaudeCode:
    time_to_begin = timedelta(seconds=3)

    def __init__(self, world, model):
        self.world, self.model = world, model
        self.set_up()

    def set_up(self):
        self.world.use_model(self.model)
        self.world.configure(defaults={"model": "claude-sonnet-4-5"})

    def shell_call(self, command):
        return bash(command)

    def does(self, script):
        file = self.world.traces / "my-step"
        file.write_text(PRELUDE.format(traces=self.world.traces) + script)
        call = self.shell_call(f"bash {file} < /dev/null")
        self.model.script = lambda asked: Reply("That is all.") if asked.turn else call

    def prompt(self, loop, tick):
        return "\n".join(asked.text for asked in self.model.requests if asked.tick == tick)


class Opencode(ClaudeCode):
    time_to_begin = timedelta(seconds=5)

    def set_up(self):
        use_opencode(self.world, self.model)

    def shell_call(self, command):
        return Reply("", "bash", {"command": command, "description": "A step"})


KINDS = [Command, *(pytest.param(real, marks=pytest.mark.slow) for real in (ClaudeCode, Opencode))]


@pytest.fixture(params=KINDS, ids=lambda kind: kind.__name__)
async def agent(request, world, repo):
    async with ScriptedModel(lambda _: Reply("That is all.")) as model:
        yield request.param(world, model)


@pytest.fixture
def repo(world):
    return world.project()


def processes_of(world, loop):
    folder = JobFolder(world.engine.workspace(loop.id).job(world.engine.find(loop.id).jobs))
    return [child.pid for child in psutil.Process(folder.started().pid).children(recursive=True)]


async def test_it_fixes_the_app_is_proved_and_reports_its_cost(world, repo, agent):
    agent.does("fix")

    loop = await world.run(check=CHECK)

    assert (loop.is_verified, loop.budget.ticks, loop.last_tick.end.kind) == (True, 1, "returned")
    assert loop.cost == COST_OF_A_TICK
    assert repo.read(loop.branch, "app.txt") == "fixed"
    assert repo.files(loop.branch) == {"app.txt"}


async def test_it_sees_the_prompt_and_the_state_file_and_asks_through_it(world, agent):
    agent.does('cp "$TREADLE_STATE_FILE" "$TRACES/state"; ask "Which colour?"')

    loop = await world.run("paint the shed", check=CHECK)

    assert (loop.state.kind, loop.reason) == ("waiting", "question")
    assert loop.state.reason.text == "Which colour?"
    assert "paint the shed" in agent.prompt(loop, 1)
    assert str(world.engine.workspace(loop.id).state_file) in agent.prompt(loop, 1)
    assert "status: in-progress" in (world.traces / "state").read_text()


async def test_it_gets_an_operators_message_by_its_next_tick(world, agent):
    agent.does('if [ "$TICK" = 1 ]; then signal began; await go; progress; else fix; fi')
    async with world.driving():
        loop = world.start(check=CHECK)
        await world.signalled("began")

        world.engine.control(loop.id, Say(by="operator", text="Use the blue paint."))
        world.release("go")

        loop = await world.at_rest(loop)
    assert loop.is_verified
    assert loop.messages[0].read_in_tick in (1, 2)
    assert "Use the blue paint." in agent.prompt(loop, 2)


async def test_it_shows_activity_and_is_stopped_with_no_process_left(world, repo, agent):
    agent.does("progress; trap '' TERM; setsid sleep 999 & signal child $(identify $!); sleep 999")
    async with world.driving():
        loop = world.start(check=CHECK)
        child = find(await world.signalled("child")).pid
        await world.until(loop, lambda now: "my-step" in now.state.progress.activity)
        processes = processes_of(world, loop)

        world.engine.control(loop.id, Stop(by="operator"))

        loop = await world.at_rest(loop)
    assert loop.state.kind == "stopped"
    assert child in processes
    assert loop.state.processes_ended
    assert not any(map(is_alive, processes))
    assert repo.read(loop.branch, "work.txt") == "tick 1"


async def test_it_runs_out_of_time_and_that_is_no_failure(world, agent):
    agent.does("sleep 999")

    loop = await world.run(check=CHECK, tick_timeout=agent.time_to_begin, max_ticks=1)

    assert (loop.state.kind, loop.reason) == ("exhausted", "ticks")
    assert loop.last_tick.end.kind == "timed_out"


async def test_it_cannot_reach_outside_the_sandbox(world, repo, agent):
    outside = world.root / "outside.txt"
    outside.write_text("private")
    world.env["SLACK_BOT_TOKEN"] = "the-slack-token"
    files = shlex.join(map(str, [outside, world.home / "config.toml", repo.path / "app.txt"]))
    agent.does(f'{{ cat {files}; echo mine > {outside}; env; }} > "$TRACES/seen" 2>&1; fix')

    loop = await world.run(check=CHECK)

    seen = (world.traces / "seen").read_text()
    assert loop.is_verified
    assert len(re.findall("Permission denied|No such file|Read-only file", seen)) == 4
    assert "the-slack-token" not in seen
    assert outside.read_text() == "private"
