"""Three ways to run one agent again and again on copies of one repository, with check `false`."""

import asyncio
import shlex
import tempfile
from itertools import pairwise
from pathlib import Path
from statistics import median

from tests.benchmarks import ralphify
from tests.harness.downloads import run
from tests.harness.repo import GIT_ENV
from tests.harness.waiting import until

_COMMIT = ("git add -A", "git commit -qm Tick")


def source_files(count):
    return {
        f"package{number // 100}/module{number}.py": f"VALUE = {number}\n" * 20
        for number in range(count)
    }


def instant_agent(world):
    """Make it the default agent. Returns it, and a function that reads when it was started."""
    program, starts = world.root / "instant", world.traces / "starts"
    program.write_text(
        f'#!/bin/bash\necho "$EPOCHREALTIME" >> {starts}\necho "$RANDOM" >> work.txt\n'
    )
    program.chmod(0o755)
    starts.touch()
    world.configure(agents={"instant": {"command": [str(program)]}}, defaults={"agent": "instant"})
    return program, lambda: [float(line) for line in starts.read_text().split()]


async def tick_times(runners, starts, *, ticks, rounds):
    """Each runner's median time between two starts of the agent. They take turns in rounds."""
    intervals = [[] for _ in runners]
    for _ in range(rounds):
        for runner, seen in zip(runners, intervals, strict=True):
            earlier = len(starts())
            await runner(ticks)
            # After a long struggle Treadle runs the agent once more, as a reflector.
            new = starts()[earlier:][:ticks]
            assert len(new) == ticks, f"The agent ran {len(new)} times, not {ticks}."
            seen += [later - sooner for sooner, later in pairwise(new)]
    return [median(seen) for seen in intervals]


def in_treadle(chat):
    async def runner(ticks):
        engine = chat.world.engine
        loop = await chat.start(f"keep working --check false --max-ticks {ticks}")
        await until(lambda: engine.find(loop.id).has_ended, within=600, every=0.5)
        assert (ended := engine.find(loop.id)).reason == "ticks", ended.state

    return runner


def in_a_shell(repo, agent, env):
    async def runner(ticks):
        tick = f"echo Keep working. | {shlex.join(agent)}; {' && '.join(_COMMIT)}; false"
        script = f"for tick in $(seq {ticks}); do {tick}; done; true"
        await asyncio.to_thread(run, "bash", "-c", script, cwd=clone, env=GIT_ENV | env)
        _assert_commits(repo, clone, at_least=ticks)

    clone = clone_of(repo)
    return runner


def in_ralphify(repo, agent, env):
    async def runner(ticks):
        process = ralphify.start(program, loop, "-n", str(ticks), cwd=clone, env=GIT_ENV | env)
        await asyncio.to_thread(process.wait)
        _assert_commits(repo, clone, at_least=ticks - 1)

    clone = clone_of(repo)
    program = ralphify.install(clone.parent)
    loop = ralphify.write_loop(clone.parent / "loop", shlex.join(agent), [*_COMMIT, "false"])
    return runner


def clone_of(repo):
    clone = Path(tempfile.mkdtemp(dir=repo.path.parent), "clone")
    repo.git("clone", "--no-local", "--config", "gc.auto=0", ".", str(clone))
    return clone


def _assert_commits(repo, clone, at_least):
    assert int(repo.git("-C", str(clone), "rev-list", "--count", "origin/main..")) >= at_least
