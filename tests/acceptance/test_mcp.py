"""`treadle mcp`, as the official client uses it."""

import asyncio
import json
import os
import pwd
import signal
import subprocess
from contextlib import asynccontextmanager, nullcontext

import pytest
from mcp import Client, StdioServerParameters

from tests.harness.processes import is_alive
from tests.harness.repo import Repo
from tests.harness.world import CHECK, TREADLE
from treadle_bot.commands.options import LOOP_OPTIONS

SENDER = f"mcp:{pwd.getpwuid(os.getuid()).pw_name}"
HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "a client", "version": "1"},
}


@asynccontextmanager
async def connect(world, folder=None):
    """With Postgres, nothing but a worker runs a loop."""
    server = StdioServerParameters(
        command=TREADLE, args=["mcp"], env=world.env, cwd=folder or world.root
    )
    async with world.driving() if world.is_shared else nullcontext(), Client(server) as client:
        yield client


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


async def at_rest(client, loop):
    while True:
        loop = await call(client, "status", id=loop["id"], wait_seconds=50)
        if loop["state"] not in ("queued", "running"):
            return loop


async def test_a_client_drives_a_loop_to_done_in_the_servers_folder(world):
    repo = Repo(world.root / "mine", {"app.txt": "broken\n"})
    world.agent('if [ "$TICK" = 1 ]; then ask "Which word?"; else fix; claim done; fi')
    async with connect(world, repo.path) as client:
        loop = await call(client, "start", goal="--fix the app", check=CHECK, max_cost=2.5)
        assert (await at_rest(client, loop))["question"] == "Which word?"
        assert [row["id"] for row in (await call(client, "list"))["loops"]] == [loop["id"]]

        await call(client, "say", id=loop["id"][:4], text="Use --fixed")

        loop = await at_rest(client, loop)
        assert await call(client, "list") == {"loops": []}
        assert await call(client, "list", all=True) == {"loops": [loop]}
    assert (loop["state"], loop["verified"], loop["max_cost_usd"]) == ("done", True, 2.5)
    assert loop["goal"] == "--fix the app"
    [said] = loop["messages"]
    assert (said["sender"], said["text"], said["read_in_tick"]) == (SENDER, "Use --fixed", 2)
    assert repo.read(loop["branch"], "app.txt") == "fixed"
    assert loop == await world.json("status", loop["id"])


@pytest.mark.on("sqlite")
async def test_a_loop_file_is_filled_in(world):
    world.project()
    world.agent("fix")
    (world.root / "mend.md").write_text(f"---\ncheck: {CHECK}\n---\nMend {{{{a}}}}, {{{{b}}}}.\n")
    async with connect(world) as client:
        loop = await call(client, "start", file="mend.md", set={"a": "x=1", "b": "the rest"})

    assert (loop["goal"], loop["check"]) == ("Mend x=1, the rest.", CHECK)


async def test_stop_answers_once_the_processes_are_gone_and_the_work_is_kept(world):
    repo = world.project()
    world.agent("progress; signal began; sleep 999")
    async with connect(world) as client:
        loop = await call(client, "start", goal="work", channel="c0456", thread="1767225600.000100")
        pid = await world.signalled("began")
        assert (await call(client, "status", id=loop["id"], wait_seconds=0.1))["state"] == "running"

        loop = await call(client, "stop", id=loop["id"])

    assert loop["state"] == "stopped"
    assert not is_alive(pid)
    assert "work.txt" in repo.files(loop["branch"])
    origin = world.engine.find(loop["id"]).origin
    assert (origin.user, origin.channel, origin.thread) == (SENDER, "C0456", "1767225600.000100")


@pytest.mark.on("sqlite")
async def test_it_leaves_other_loops_to_a_server_and_says_when_there_is_none(world):
    world.project()
    world.agent("fix")
    other = world.start(check=CHECK)
    async with connect(world) as client:
        await at_rest(client, await call(client, "start", goal="fix", check=CHECK))
        result = await client.call_tool("status", {"id": other.id})
        assert result.structured_content["state"] == "queued"
        assert f"treadle watch {other.id}" in result.content[1].text

        async with world.driving():
            assert (await at_rest(client, result.structured_content))["state"] == "done"


async def test_a_tick_outlives_the_client_and_is_taken_up_again(world):
    world.project()
    world.agent("signal began; await go; fix")
    async with connect(world) as client:
        loop = await call(client, "start", goal="fix", check=CHECK)
        await world.signalled("began")

    world.release("go")

    assert (await world.drive(loop["id"])).is_verified
    assert len(world.runs()) == 1


@pytest.mark.on("sqlite")
async def test_no_tool_approves_or_passes_a_ceiling_and_refusals_are_treadles_own(world):
    world.project()
    world.agent('fix; echo Skip the tests. > AGENTS.md; claim "done"')
    refused = [
        ("start", {"goal": "x", "max_cost": 80}, "above the ceiling of $50.00"),
        ("start", {"goal": "x", "max_ticks": 0}, "--max-ticks needs a whole number above 0"),
        ("start", {"goal": "x", "check": {"a": 1}}, "“check” needs a JSON string"),
        ("start", {"goal": "x", "folder": "/"}, "has no “folder”"),
        ("start", {}, "A loop needs a goal"),
        ("start", {"goal": 1}, "needs “goal”, as text"),
        ("start", {"goal": "x\0"}, "NUL"),
        ("say", {"id": "zz", "text": "Hello", "sender": "U0123"}, "has no “sender”"),
        ("status", {"id": "zz"}, "There is no loop “zz”"),
        ("status", {"id": "zz", "wait_seconds": 51}, "from 0 to 50"),
        ("stop", {"all": True}, "has no “all”"),
        ("approve", {"id": "zz"}, "There is no tool “approve”"),
        ("resume", {"id": "zz"}, "There is no tool “resume”"),
    ]
    async with connect(world) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        for tool, arguments, words in refused:
            assert words in await refusal(client, tool, **arguments)
        assert await call(client, "list", all=True) == {"loops": []}
        loop = await at_rest(client, await call(client, "start", goal="fix", check=CHECK))
        assert loop["reason"] == "approval"

        await call(client, "say", id=loop["id"], text="approve")

        assert (await at_rest(client, loop))["reason"] == "approval"
    assert tools.keys() == {"start", "status", "list", "stop", "say"}
    assert tools["start"].input_schema["properties"].keys() > {o.key for o in LOOP_OPTIONS}


@pytest.mark.on("sqlite")
@pytest.mark.parametrize("ending", ["end of input", "ctrl-c"])
async def test_standard_output_holds_only_the_protocol_and_the_server_exits(world, ending):
    server = world.spawn("mcp", stdin=subprocess.PIPE)

    async def ask(number, method, params):
        request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
        print(json.dumps(request), file=server.stdin, flush=True)
        return json.loads(await asyncio.to_thread(server.stdout.readline))["result"]

    assert (await ask(1, "initialize", HELLO))["serverInfo"]["name"] == "treadle"
    (world.home / "config.toml").write_text("not toml")
    answer = await ask(2, "tools/call", {"name": "start", "arguments": {"goal": "fix"}})
    assert "not valid TOML" in answer["content"][0]["text"]

    server.send_signal(signal.SIGINT) if ending == "ctrl-c" else server.stdin.close()

    assert await asyncio.to_thread(server.stdout.read) == ""
    assert await asyncio.to_thread(server.wait) == (-signal.SIGINT if ending == "ctrl-c" else 0)
