import socket

import pytest

from tests.harness.processes import programs_of
from tests.harness.world import CHECK
from treadle_core.loop.events import Resume

# Slow to start. It counts its clients in a file of the project, at home, and in TMPDIR.
COUNTER = """
import os, socket, sys, time
time.sleep(0.2)
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while client := server.accept()[0]:
    for folder in ("data", os.environ["HOME"], os.environ["TMPDIR"]):
        with open(f"{folder}/count", "a") as count:
            count.write("x")
        client.send(str(os.path.getsize(f"{folder}/count")).encode())
    client.close()
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


async def test_each_run_gets_a_fresh_service_that_is_ready(world, level):
    port = free_port()
    files = {"app.txt": "broken\n", "counter.py": COUNTER, "data/count": ""}
    repo = world.project(files, services=["sleep 600 &", f"python counter.py {port}"])
    ask = f"(cat < /dev/tcp/127.0.0.1/{port}; echo) >> {world.traces}/counts"
    world.agent(f"{ask}; fix")

    loop = await world.run(check=f"{ask}; {CHECK}")

    assert loop.is_verified
    assert (world.traces / "counts").read_text().split() == ["111"] * 5
    assert (repo.files(loop.branch), programs_of(loop)) == ({*files}, [])
    assert "counter.py" in world.prompt(loop, 1)


@pytest.mark.parametrize("check", [CHECK, None])
async def test_a_service_that_does_not_start_fails_before_any_spend(world, check):
    world.project(services=["echo no such database; exit 3"])
    world.agent("fix; claim done")

    loop = await world.run(check=check)

    assert (loop.reason, world.runs()) == ("setup", [])
    assert (
        "no such database\nThe service `echo no such database; exit 3` exited" in loop.state.output
    )
    world.configure(projects={"shop": {"services": ["true"]}})
    assert (await world.drive(world.engine.control(loop.id, Resume(by="operator")))).phase == "done"


async def test_an_agent_that_breaks_a_service_is_told_and_can_mend_it(world):
    world.project({"app.txt": "broken\n", "status": "0"}, services=["exit $(cat status)"])
    world.agent("echo $((2 - TICK)) > status; fix")

    loop = await world.run(check=CHECK)

    assert (loop.is_verified, loop.budget.ticks) == (True, 2)
    assert "because a service did not start" in world.prompt(loop, 2)
