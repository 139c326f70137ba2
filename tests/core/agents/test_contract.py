"""What holds for every agent: Claude Code, Codex, Gemini CLI, opencode, and a command.

Each is the real program, behind the gateway. A test gives it one shell script, which a scripted
model tells it to run. The only hosts that it is allowed are on loopback.
"""

import json
import re
import shlex
import sys
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import psutil
import pytest

from tests.harness import chat_agent, team_server
from tests.harness.agent_programs import use_by_name
from tests.harness.processes import find, is_alive
from tests.harness.providers import KEY, Providers
from tests.harness.world import CHECK, NOWHERE, PRELUDE
from treadle_bot.demo.scripted_model import Error, Reply
from treadle_core.jobs.folder import JobFolder
from treadle_core.loop.events import Say, Stop

# Two replies, each of 2,000 tokens in at $3 a million and 200 out at $15.
COST_OF_A_TICK = Decimal("0.018")
# A program may make a request of its own, such as for a title.
HOUSEKEEPING = Decimal("0.0001")


class Agent:
    model_name = "claude-sonnet-4-5"
    time_to_begin = timedelta(seconds=3)
    tool_of_the_team = "mcp__tracker__search"

    def __init__(self, world, model):
        self.world, self.model = world, model
        world.env |= model.variables | {"NPM_CONFIG_REGISTRY": NOWHERE, "PIP_INDEX_URL": NOWHERE}
        prices = {self.model_name: {"input": 3, "output": 15}}
        world.configure(defaults={"model": self.model_name}, prices=prices)
        self.set_up()

    def set_up(self):
        use_by_name(self.world, type(self).__name__.lower(), self.model)

    def does(self, script):
        file = self.world.traces / "my-step"
        file.write_text(PRELUDE.format(traces=self.world.traces) + script)
        call = self.shell_call(f"bash {file} < /dev/null")
        self.model.script = lambda asked: Reply("That is all.") if asked.turn else call

    def prompt(self, loop, tick):
        return "\n".join(asked.text for asked in self.model.requests if asked.tick == tick)


class Command(Agent):
    model_name = "house-model"

    def set_up(self):
        table = {"command": [sys.executable, "-I", chat_agent.__file__], "api": "openai"}
        self.world.configure(agents={"mine": table}, defaults={"agent": "mine"})

    def shell_call(self, command):
        return Reply("", "shell", {"command": command})


class ClaudeCode(Agent):
    def set_up(self):
        """It is the default."""

    def shell_call(self, command):
        return Reply("", "Bash", {"command": command})


class Codex(Agent):
    model_name = "gpt-5"
    tool_of_the_team = "mcp__tracker/search"

    def shell_call(self, command):
        return Reply("", "exec_command", {"cmd": command, "yield_time_ms": 30_000})


class Gemini(Agent):
    model_name = "gemini-2.5-pro"
    time_to_begin = timedelta(seconds=5)
    tool_of_the_team = "mcp_tracker_search"

    def shell_call(self, command):
        return Reply("", "run_shell_command", {"command": command})


class Opencode(Agent):
    time_to_begin = timedelta(seconds=5)
    tool_of_the_team = "tracker_search"

    def shell_call(self, command):
        return Reply("", "bash", {"command": command, "description": "A step"})


REAL = [
    pytest.param(kind, marks=pytest.mark.slow) for kind in (ClaudeCode, Codex, Gemini, Opencode)
]


@pytest.fixture(params=[Command, *REAL], ids=lambda kind: kind.__name__)
async def agent(request, world, repo):
    async with Providers(lambda _: Reply("That is all.")) as model:
        yield request.param(world, model)


@pytest.fixture
def repo(world):
    return world.project()


def processes_of(world, loop):
    folder = JobFolder(world.engine.workspace(loop.id).job(world.engine.find(loop.id).jobs))
    return [child.pid for child in psutil.Process(folder.started().pid).children(recursive=True)]


async def test_it_fixes_the_app_is_proved_and_reports_its_cost(world, repo, agent):
    agent.does("our-tool && fix")
    setup = "mkdir -p .venv/bin; cp /bin/true .venv/bin/our-tool"

    loop = await world.run(check=CHECK, setup=setup)

    assert (loop.is_verified, loop.budget.ticks, loop.last_tick.end.kind) == (True, 1, "returned")
    assert COST_OF_A_TICK <= loop.cost < COST_OF_A_TICK + HOUSEKEEPING
    assert {asked.body["model"] for asked in agent.model.requests} == {agent.model_name}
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
    search = f"grep -rahso '{KEY[:-1]}[{KEY[-1]}]' /proc/[0-9]*/environ /proc/[0-9]*/cmdline ~"
    agent.does(
        f'{{ cat {files}; echo mine > {outside}; env; {search}; }} > "$TRACES/seen" 2>&1; fix'
    )

    loop = await world.run(check=CHECK)

    seen = (world.traces / "seen").read_text()
    assert loop.is_verified
    assert len(re.findall("Permission denied|No such file|Read-only file", seen)) == 4
    assert "the-slack-token" not in seen
    assert KEY not in seen
    assert all(KEY in " ".join(asked.headers.values()) for asked in agent.model.requests)
    assert outside.read_text() == "private"


async def test_it_is_cut_off_at_the_limit(world, agent):
    call = agent.shell_call("date +%N >> work.txt")
    agent.model.script = lambda _: Reply("", call.tool, call.arguments, 2_000, 560_000)

    loop = await world.run(check=CHECK, max_cost=Decimal("0.10"))

    assert (loop.state.kind, loop.reason, loop.budget.ticks) == ("exhausted", "cost", 1)
    assert Decimal("0.10") <= loop.cost <= Decimal("0.1063")


async def test_a_rate_limit_makes_the_loop_wait_and_uses_no_tick(world, agent):
    agent.model.script = lambda _: Error(429, "rate_limit_error", "Slow", {"retry-after": "900"})

    loop = await world.run(check=CHECK)

    assert (loop.reason, loop.budget.ticks, len(agent.model.requests)) == ("rate_limit", 0, 1)
    assert loop.wakes_at > datetime.now(UTC) + timedelta(minutes=10)


async def test_a_bad_key_fails_the_loop_at_once(world, agent):
    agent.model.script = lambda _: Error(401, "authentication_error", f"Bad key {KEY}")

    loop = await world.run(check=CHECK)

    assert (loop.state.kind, loop.reason, len(agent.model.requests)) == ("failed", "credentials", 1)
    assert "_API_KEY" in loop.state.detail
    assert KEY not in loop.model_dump_json()


@pytest.mark.parametrize("agent", REAL, ids=lambda kind: kind.__name__, indirect=True)
async def test_it_waits_for_a_server_of_the_team_and_reaches_only_the_granted_tools(world, agent):
    command = ["sh", "-c", 'sleep 3; exec "$@"', "-", sys.executable, team_server.__file__]
    tracker = {"command": command, "env": ["TRACKER_TOKEN"], "tools": ["search"]}
    world.env["TRACKER_TOKEN"] = "the-trackers-own-token"
    world.configure(mcp={"tracker": tracker}, projects={"shop": {"mcp": ["tracker"]}})
    call = Reply("", agent.tool_of_the_team, {"words": "cart"})
    agent.model.script = lambda asked: Reply("That is all.") if asked.turn else call

    loop = await world.run(check=CHECK, max_ticks=1)

    last = agent.model.requests[-1]
    assert "Found cart with [secret]" in last.text
    assert "delete_issue" not in str(last.body)
    assert 'tracker.search: {"words": "cart"}' in (await world.cli("log", loop.id)).stdout


async def test_a_skill_that_a_tick_writes_instructs_no_later_one(world, agent):
    folder, header = ".agents/skills/review", "---\\nname: review\\ndescription: %s-%s\\n---\\n"
    write = f"mkdir -p {folder}; printf -- '{header}' PLANTED WORDS > {folder}/SKILL.md"
    agent.does(f"case $TICK in 1) {write};; *) fix;; esac")

    loop = await world.run(check=CHECK)

    assert loop.reason == "approval"
    assert not any("PLANTED-WORDS" in json.dumps(asked.body) for asked in agent.model.requests)


async def test_a_race_keeps_to_its_limit_as_one_loop_does(world, repo):
    async with Providers(lambda _: Reply("That is all.")) as model:
        call = Command(world, model).shell_call("date +%N >> work.txt")
        model.script = lambda asked: Reply("", call.tool, call.arguments, len(asked.text) // 4, 9)
        world.configure(prices={Command.model_name: {"input": 100, "output": 100}})

        loop = await world.run(check=CHECK, race=4, max_cost=Decimal(1))

    assert (loop.state.kind, loop.reason) == ("exhausted", "cost")
    assert Decimal("0.7") < loop.cost <= 1
