"""Treadle with its home on a small disk of the test's own."""

import asyncio
import json
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.harness.processes import is_alive
from tests.harness.waiting import until
from tests.harness.world import CHECK, HAS_NAMESPACES

pytestmark = [
    pytest.mark.on("sqlite"),
    pytest.mark.skipif(not HAS_NAMESPACES, reason="A disk of its own needs a user namespace"),
]


class SmallDisk:
    def __init__(self, world, pid):
        self._filler = Path(f"/proc/{pid}/root", world.root.relative_to("/"), "disk/filler")

    def fill(self):
        """With what is free now. Writing on would also take the reserve, once that is given up."""
        self._write(shutil.disk_usage(self._filler.parent).free)

    def take_the_reserve_too(self):
        (self._filler.parent / "home/reserve").unlink()
        self._write(shutil.disk_usage(self._filler.parent).total)

    def _write(self, size):
        with suppress(OSError), self._filler.open("ab", buffering=0) as file:
            file.write(bytes(size))

    def clear(self):
        self._filler.unlink()


@pytest.fixture
def disk(world):
    (folder := world.root / "disk").mkdir()
    script = f"""mount -t tmpfs -o size=64m none {folder} && mkdir {folder}/home
        ln -s {world.home}/config.toml {folder}/home && echo mounted && exec cat"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", "-Urm", "sh", "-ec", script], **pipes) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        world.prefix = ["nsenter", f"--target={holder.pid}", "-U", "-m", "--preserve-credentials"]
        world.env["TREADLE_HOME"] = str(folder / "home")
        yield SmallDisk(world, holder.pid)


def shown_in(slack):
    tops = slack.messages(slack.general)
    return " ".join(post.shown for top in tops for post in (top, *slack.thread(top)))


async def test_a_loop_waits_before_the_disk_fills_says_so_and_goes_on(world, workspace, disk):
    world.project(check=CHECK)
    world.agent("[ -e half ] || { touch half; signal busy; await never; }; fix; claim done")
    await workspace.spawn_server()
    await workspace.slack.command("start fix it")
    agent = await world.signalled("busy")

    disk.fill()

    await until(lambda: "Its files are kept" in shown_in(workspace.slack))
    [loop] = await world.json("list")
    assert (loop["state"], loop["reason"], loop["ticks"]) == ("waiting", "disk", 0)
    assert not is_alive(agent)

    disk.clear()

    await until(lambda: "Done · verified" in shown_in(workspace.slack))


@pytest.mark.parametrize(("verb", "state"), [("stop", "stopped"), ("halt", "waiting")])
async def test_stop_and_halt_hold_when_not_a_byte_is_free(world, disk, verb, state):
    world.project(check=CHECK)
    world.agent("signal busy; await never")
    terminal = world.spawn("run", "fix it")
    agent = await world.signalled("busy")
    [loop] = await world.json("list")
    terminal.kill()
    disk.take_the_reserve_too()

    answer = await world.cli(verb, *[loop["id"]] * (verb == "stop"))

    assert "The programs have been ended" in answer.stderr
    await until(lambda: not is_alive(agent))

    disk.clear()
    watch = world.spawn("watch", loop["id"], "--json")

    assert json.loads((await asyncio.to_thread(watch.communicate))[0])["state"] == state
    assert len(world.runs()) == 1
