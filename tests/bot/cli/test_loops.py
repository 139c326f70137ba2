import asyncio
import json
import os
import pty
import re
import signal

import pytest

from tests.harness.processes import is_alive
from tests.harness.repo import Repo
from tests.harness.waiting import until
from tests.harness.world import CHECK, HAS_NAMESPACES


async def test_run_prints_the_loop_as_json_and_nothing_else(world):
    repo = world.project()
    world.agent("""echo chatter; report '{"cost_usd": 0.84}'; fix""")

    done = await world.cli("run", "fix", "it", "--check", CHECK, "--json")

    loop = json.loads(done.stdout)
    assert done.returncode == 0
    assert loop == {
        "id": loop["id"],
        "state": "done",
        "reason": None,
        "goal": "fix it",
        "check": CHECK,
        "project": "shop",
        "ticks": 1,
        "max_ticks": 20,
        "cost_usd": 0.84,
        "max_cost_usd": 5.0,
        "unpriced_models": [],
        "verified": True,
        "reviewed": False,
        "proof": {**loop["proof"], "verified": True, "concerns": [], "tests_seen": False},
        "branch": f"treadle/{loop['id']}",
        "commit": repo.git("rev-parse", loop["branch"]),
        "place": None,
        "question": None,
        "choices": [],
        "parent": None,
        "routine": None,
        "metric": None,
        "race": None,
        "sandbox": "full" if HAS_NAMESPACES else "files",
        "refused_hosts": [],
        "ignored_files": [],
        "review_level": "none",
        "shipped_commit": None,
        "pull_request": None,
        "messages": [],
        "steps": [],
        "acceptance_tests": [],
        "answer": None,
        "title": None,
    }
    assert await world.json("list", "--all") == [loop]
    assert await world.json("list") == []


@pytest.mark.parametrize(
    ("script", "options", "status", "says"),
    [
        ("progress", ["--max-ticks", "1"], 1, "Out of ticks"),
        ("fix", ["--max-ticks", "999"], 2, "above the ceiling"),
        ("ask 'Which colour?'", [], 3, "Which colour?"),
    ],
)
async def test_the_exit_status_tells_how_it_went(world, script, options, status, says):
    world.project()
    world.agent(script)

    done = await world.cli("run", "fix it", "--check", CHECK, *options)

    assert done.returncode == status
    assert says in done.stdout + done.stderr


async def test_a_refusal_is_one_json_value_too(world):
    assert "no loop “zzz”" in (await world.json("status", "zzz"))["error"]
    assert "not a command" in (await world.json("stauts"))["error"]


async def test_the_project_is_the_repository_that_you_stand_in(world):
    world.project(name="configured")
    world.agent("fix")
    here = Repo(world.root / "here", {"app.txt": "broken\n", "docs/index.md": ""})
    here.write({"app.txt": "half done\n", "__pycache__/x.pyc": ""})

    refused = await world.cli("run", "fix it", "--check", CHECK, cwd=here.path / "docs")
    loop = await world.json("run", "fix it", "--check", CHECK, "--base", "HEAD", cwd=here.path)

    assert refused.returncode == 2
    assert "would not see: app.txt. Commit them" in refused.stderr
    assert (loop["project"], here.read(loop["branch"], "app.txt")) == ("here", "fixed")
    assert (here.path / "app.txt").read_text() == "half done\n"


async def test_start_says_when_nothing_is_there_to_run_the_loop(world):
    repo = world.project()
    world.agent("echo 'Looking \033[31mclosely\033[0m'; fix")

    started = await world.cli("start", "fix it", "--check", CHECK)

    [loop] = world.engine.latest()
    assert f"treadle watch {loop.id}" in started.stderr
    assert (await world.cli("watch", loop.id[:2])).returncode == 0
    assert "    Looking closely\n" in (await world.cli("log", loop.id)).stdout
    assert [tick["check_passed"] for tick in await world.json("log", loop.id)] == [True]
    (world.root / "patch").write_text((await world.cli("diff", loop.id)).stdout)
    repo.git("apply", world.root / "patch")
    assert (repo.path / "app.txt").read_text() == "fixed\n"


@pytest.mark.parametrize("verb", ["run", "watch"])
async def test_ctrl_c_stops_a_run_and_only_detaches_a_watch(world, verb):
    world.project(check=CHECK)
    world.agent("signal agent; await never")
    process = world.spawn(verb, "fix it" if verb == "run" else world.start().id, "--json")
    agent = await world.signalled("agent")

    process.send_signal(signal.SIGINT)

    out, _ = await asyncio.to_thread(process.communicate)
    expected = (1, "stopped", False) if verb == "run" else (130, "running", True)
    assert (process.returncode, json.loads(out)["state"], is_alive(agent)) == expected


async def test_a_terminal_shows_a_live_card_and_asks_when_the_loop_needs_a_person(world):
    world.project({"app.txt": "broken\n", "tests/test.sh": CHECK}, check="sh tests/test.sh")
    cheat = "echo true > tests/test.sh; claim done"
    world.agent(f"if [ $TICK = 1 ]; then echo Pondering; await go; ask Why; else {cheat}; fi")
    world.env["TERM"] = "xterm"
    ours, theirs = pty.openpty()
    screen = bytearray()
    asyncio.get_running_loop().add_reader(ours, lambda: screen.extend(os.read(ours, 1 << 16)))
    process = world.spawn("run", "fix it", stdin=theirs, stdout=theirs, stderr=theirs)

    await until(lambda: b"Pondering" in screen)
    world.release("go")
    await until(lambda: b"Type your answer" in screen)
    os.write(ours, b"stop asking\n")
    await until(lambda: b"with a reason" in screen)
    os.write(ours, b"aprove\nY\n")

    assert await asyncio.to_thread(process.wait) == 0
    assert len(world.engine.latest()[0].messages) == 1
    assert "stop asking" in world.prompt(world.engine.latest()[0], 2)
    asyncio.get_running_loop().remove_reader(ours)
    os.close(ours)
    os.close(theirs)


async def test_a_broken_configuration_is_named_but_stop_still_stops(world):
    world.project(check=CHECK)
    world.agent("signal agent; await never")
    async with world.driving():
        loop = world.start()
        agent = await world.signalled("agent")
    (world.home / "config.toml").write_text("operatrs = []")

    refused, stopped = await world.cli("start", "more"), await world.json("stop", loop.id)

    assert refused.returncode == 2
    assert "Did you mean “operators”" in refused.stderr
    assert (stopped["state"], is_alive(agent)) == ("stopped", False)


async def test_help_needs_no_configuration(world):
    assert "run GOAL" in (await world.cli()).stdout
    assert "--max-cost USD" in (await world.cli("run", "--help")).stdout


async def test_a_list_masks_what_has_become_a_secret_since(world):
    key = "correct-horse-battery-staple"
    world.project()
    world.agent("true")
    loop = world.start(f"{'Use the key. ' * 4}{key}", check=f"echo {key}")
    (world.home / ".env").write_text(f"ANTHROPIC_API_KEY={key}")

    [listed], shown = await world.json("list"), (await world.cli("list")).stdout

    assert (listed["goal"][-8:], listed["check"]) == ("[secret]", "echo [secret]")
    assert loop.id in shown
    assert key[:5] not in shown


def test_a_quick_command_loads_nothing_that_only_jobs_need(world):
    process = world.spawn("list", env=world.env | {"PYTHONPROFILEIMPORTTIME": "1"})

    loaded = process.communicate()[1]

    assert "treadle_core.store.reader" in loaded
    assert re.findall(r"treadle_core\.(?:proof|setups|agents|cluster|jobs\.context)", loaded) == []
