"""`python -m tests.stored FILE.tar.xz` makes a home with loops in every state."""

import asyncio
import json
import os
import shutil
import signal
import sys
import tarfile
from pathlib import Path

from tests.harness.processes import is_alive
from tests.harness.repo import Repo
from tests.harness.routines import RoutineClock
from tests.harness.waiting import until
from tests.harness.world import World
from tests.stored.scene import CONFIG, FILES, reaching
from treadle_core.engine.request import Attachment
from treadle_core.engine.rewind_and_fork import fork
from treadle_core.jobs.folder import JobFolder
from treadle_core.locks import is_held
from treadle_core.loop.events import Pause, Say, Stop

ROOT = Path("/tmp/treadle-stored")
GOALS = {
    "done": ("fix", {"channel": "C0GENERAL"}),
    "question": (
        "ask",
        {"channel": "C0GENERAL", "attachments": [Attachment(name="a", content=b"a")]},
    ),
    "approval": ("cheat", {}),
    "review": ("fix and be rejected", {"review": "light"}),
    "stalled": ("idle", {}),
    "baseline": ("fix", {"check": "grep -q fixed app.txt || echo 'no tests ran in 0.01s'"}),
    "rate_limit": ("be limited", {"agent": "limited"}),
    "exhausted": ("plod", {"max_ticks": 2}),
    "failed": ("crash", {}),
    "metric": ("improve", {"metric": "cat score", "minimize": True, "target": 1, "max_ticks": 2}),
    "race": ("ask", {"race": 2}),
    "no_project": ("ask", {"project": "none"}),
}


async def make(world):
    world.configure(**CONFIG)
    world.env |= reaching(Repo(ROOT / "shop", FILES).path)
    world.routine("nightly", "fix")
    clock, engine = RoutineClock(world), world.engine
    clock.type("rules add Keep prices in cents.")
    loops = {name: await world.run(goal, **options) for name, (goal, options) in GOALS.items()}
    [loops["routine"]] = await clock.run("nightly")
    clock.type("routines pause nightly")
    async with world.driving():
        for name in ("stopped", "running"):
            loops[name] = loop = world.start("hang")
            await until((engine.workspace(loop.id).work / "hanging").exists)
        engine.control(loops["stopped"].id, Say(by="operator", text="unread"), Stop(by="operator"))
        await world.at_rest(loops["stopped"])
    await _lose_power(world, loops["running"])
    loops["paused"] = engine.control(world.start("fix").id, Pause(by="operator"))
    loops["queued"] = fork(engine, loops["exhausted"], 1)
    shown = {name: await world.json("status", loop.id) for name, loop in loops.items()}
    (ROOT / "loops.json").write_text(json.dumps(shown, indent=1))
    engine.store.database.close()


async def _lose_power(world, loop):
    folder = JobFolder(world.engine.workspace(loop.id).job(world.engine.find(loop.id).jobs))
    os.kill(pid := folder.started().pid, signal.SIGKILL)
    await until(lambda: not is_alive(pid) and not is_held(folder.lock))


def _as_nobody(member):
    """Without the links in an agent's home, which are made again for each run."""
    if member.issym() and "/agent-home/" in member.name:
        return None
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    ROOT.mkdir()
    try:
        asyncio.run(make(World(ROOT)))
        with tarfile.open(sys.argv[1], "x:xz") as archive:
            for name in ("treadle", "shop", "loops.json"):
                archive.add(ROOT / name, name, filter=_as_nobody)
    finally:
        shutil.rmtree(ROOT)
