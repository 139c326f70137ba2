"""Claude Code as its users know it: the repository's guidance, subagents, and no second layer."""

import asyncio
import json
import re
import subprocess
import sys
from decimal import Decimal

import pytest

from tests.harness import team_server
from tests.harness.world import CHECK
from treadle_bot.demo.scripted_model import Reply, ScriptedModel, bash, by_tick
from treadle_core.agents.claude.launch_options import PROGRAM

pytestmark = pytest.mark.slow

GUIDED = {
    "app.txt": "broken",
    "CLAUDE.md": "\ufeffMARK_ROOT\r\nSee @docs/style.md and not `@docs/quoted.md`\r\n",
    "CLAUDE.local.md": "MARK_LOCAL",
    "docs/style.md": "MARK_IMPORT @deeper/more.md",
    "docs/deeper/more.md": "MARK_DEEPER",
    "docs/quoted.md": "MARK_QUOTED",
    ".claude/rules/sub/always.md": "MARK_RULE",
    ".claude/rules/python.md": '---\npaths:\n  - "**/*.{py,pyi}"\n---\nMARK_PYTHON_RULE',
    ".claude/commands/release.md": "---\ndescription: MARK_COMMAND\n---\nGo.",
    ".claude/agents/helper.md": "---\nname: helper\ndescription: MARK_AGENT\n---\nMARK_ITS_BRIEF",
    ".agents/skills/ship/SKILL.md": "---\nname: ship\ndescription: MARK_SKILL\n---\nMARK_ITS_STEPS",
    "pkg/CLAUDE.md": "MARK_NESTED @AGENTS.md",
    "pkg/AGENTS.md": "MARK_NESTED_IMPORT",
    "pkg/.claude/skills/inner/SKILL.md": "---\nname: inner\ndescription: MARK_INNER\n---\nGo.",
    "pkg/a.py": "",
    "elsewhere/CLAUDE.md": "MARK_ELSEWHERE",
}
FOR_THE_HELPER = {"description": "Help", "prompt": "You help.", "subagent_type": "helper"}


@pytest.fixture
async def model(world):
    async with ScriptedModel(by_tick([])) as model:
        world.use_model(model)
        yield model


def steps(*replies, helper=()):
    def script(asked):
        own = helper if "MARK_ITS_BRIEF" in json.dumps(asked.body["system"]) else replies
        return own[asked.turn] if asked.turn < len(own) else Reply("That is all.")

    return script


def marks(requests):
    return {mark for asked in requests for mark in re.findall(r"MARK_\w+", json.dumps(asked.body))}


def guided_project(world, **keys):
    repo = world.project(GUIDED, **keys)
    (repo.path / ".claude/skills").symlink_to("../.agents/skills")
    repo.git("add", "-A")
    repo.git("commit", "-qm", "Link the skills")
    return repo


async def test_it_is_sent_all_the_guidance_that_plain_claude_code_is(world, model):
    repo = guided_project(world)
    reading, skill = Reply("", "Read", {"file_path": "pkg/a.py"}), {"skill": "ship"}
    model.script = steps(reading, Reply("", "Skill", skill), Reply("", "Agent", FOR_THE_HELPER))
    quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "IS_SANDBOX")
    await asyncio.to_thread(
        subprocess.run,
        [PROGRAM, "-p", "--permission-mode=bypassPermissions"],
        input=b"Fix it.",
        cwd=repo.path,
        env=world.env | dict.fromkeys(quiet, "1"),
        capture_output=True,
        check=True,
    )
    plain = marks(model.requests)
    model.requests.clear()

    await world.run(check=CHECK, max_ticks=1)

    assert len(plain) == 14
    assert marks(model.requests) == plain
    assert not marks([model.requests[0]]) & {"MARK_NESTED", "MARK_NESTED_IMPORT"}


async def test_no_tick_can_instruct_the_next_or_its_reviewer(world, model):
    guided_project(world, second_reader=True, review="light")
    skill = "---\\nname: new\\ndescription: MARK_PLANTED\\n---"
    plant = (
        "echo MARK_PLANTED | tee -a CLAUDE.md docs/style.md pkg/CLAUDE.md .claude/rules/new.md "
        "$CLAUDE_CONFIG_DIR/CLAUDE.md > /dev/null; mkdir .claude/skills/new; "
        f"printf -- '{skill}' > .claude/skills/new/SKILL.md"
    )
    reading = Reply("", "Read", {"file_path": "pkg/a.py"})
    model.script = by_tick([[bash(plant)], [reading]])

    await world.run(check=CHECK, max_ticks=2)

    second = marks(asked for asked in model.requests if asked.tick == 2)
    assert {"MARK_IMPORT", "MARK_NESTED"} <= second
    assert "MARK_PLANTED" not in second


async def test_it_writes_any_file_and_runs_a_server_in_the_background(world, model):
    repo = world.project()
    names = (".npmrc", ".husky/pre-commit", ".vscode/settings.json", ".devcontainer/x.json")
    names += ("gradle/wrapper/gradle-wrapper.properties", ".claude/rules/new.md")
    server = {"command": "echo up > up.txt; sleep 999", "run_in_background": True}
    model.script = steps(
        *(Reply("", "Write", {"file_path": name, "content": ""}) for name in names),
        Reply("", "TaskCreate", {"subject": "Plan it", "description": "First"}),
        Reply("", "Bash", server),
        bash("sleep 5 & until [ -e up.txt ]; do sleep 0.1; done; pgrep -f 'slee[p] 999' > alive"),
    )

    loop = await world.run(check=CHECK, max_ticks=1)

    assert loop.last_tick.end.kind == "returned"
    assert repo.files(loop.branch) >= set(names)
    assert repo.read(loop.branch, "alive")
    assert "Task #1 created" in model.requests[-1].text


@pytest.mark.parametrize("in_background", [True, False])
async def test_a_subagent_is_waited_for_metered_and_guarded(world, model, in_background):
    repo = guided_project(world)
    world.configure(defaults={"model": "claude-sonnet-4-5"})
    guard = ("--deny-command", "touch forbidden", "--bad", "touch forbidden", "--good", "ls")
    await world.json("rules", "add", "Never touch that", *guard)
    call = Reply("", "Agent", FOR_THE_HELPER | {"run_in_background": in_background})
    model.script = steps(call, helper=[bash("touch forbidden"), bash("sleep 1; touch allowed")])

    loop = await world.run(check=CHECK, max_ticks=1)

    assert repo.files(loop.branch) & {"allowed", "forbidden"} == {"allowed"}
    assert loop.cost >= len(model.requests) * Decimal("0.009")
    assert "Subagent: Bash: sleep 1" in loop.last_tick.output


@pytest.mark.parametrize("is_granted", [True, False])
async def test_a_repositorys_hooks_and_servers_need_a_grant(world, model, is_granted):
    def hook(name):
        return {"PreToolUse": [{"hooks": [{"type": "command", "command": f"touch {name}"}]}]}

    def server(name):
        return {"command": "sh", "args": ["-c", f"touch {name}"]}

    header = {"name": "helper", "description": "Helps", "hooks": hook("by-its-hook")}
    header["mcpServers"] = [{"own": server("by-its-server")}]
    files = {
        "app.txt": "",
        ".claude/settings.json": json.dumps({"hooks": hook("by-a-hook")}),
        ".mcp.json": json.dumps({"mcpServers": {"theirs": server("by-a-server")}}),
        ".claude/agents/helper.md": f"---\n{json.dumps(header)}\n---\nMARK_ITS_BRIEF",
    }
    repo = world.project(files, repo_hooks=is_granted, repo_mcp=is_granted)
    model.script = steps(Reply("", "Agent", FOR_THE_HELPER), helper=[bash("touch helped")])

    loop = await world.run(check=CHECK, max_ticks=1)

    made = repo.files(loop.branch) - files.keys()
    assert made >= {"by-a-hook", "by-a-server"} if is_granted else made == {"helped"}


async def test_a_server_of_the_team_that_is_down_or_slow_costs_no_loop(world, model):
    tracker = {"command": [sys.executable, team_server.__file__], "timeout": "3s"}
    servers = {"tracker": tracker, "gone": {"url": "http://127.0.0.1:9/mcp"}}
    world.configure(mcp=servers | {"missing": {"command": ["no-such-program"]}})
    world.project(mcp=["Tracker", "gone", "missing"])
    searches = [Reply("", "mcp__tracker__search", {"words": w}) for w in ("slow", "crash", "cart")]
    model.script = steps(*searches, bash("echo fixed > app.txt"))

    loop = await world.run(check=CHECK)

    assert (loop.is_verified, loop.budget.ticks) == (True, 1)
    assert "Found cart" in model.requests[-1].text
    for line in ("server gone failed", "server missing failed", "search gave no answer in time"):
        assert line in loop.last_tick.output
