"""How long each verb takes in a terminal, in Slack and over MCP."""

import asyncio
import time
from collections import defaultdict
from statistics import median

from mcp import Client, StdioServerParameters

from tests.benchmarks.figures import Figure, took
from tests.benchmarks.scratch import installation
from tests.benchmarks.store import fill
from tests.harness.waiting import until
from tests.harness.world import CHECK, TREADLE, proposing
from treadle_core.store.reader import newest_loops

_REPORTS = (
    *("list", "list --all", "status {}", "log {}", "diff {}", "notes {}"),
    *("digest", "rules list", "hosts list", "routines list", "help"),
)
_MAKE_A_LOOP = ("start", "fork", "ask")
_AGENT = 'progress; [ $TICK = 1 ] || { signal "$TREADLE_LOOP"; await never; }'
_LOOK_EVERY_S = 0.002


async def every_verb(quick):
    """One installation has 10,000 ticks and 10 waiting loops, and another ten times as many.

    Each has `treadle serve` running. A terminal's figure is that of a whole process. Slack's is
    until the private reply, or for a verb that makes a loop, until that is stored. MCP's is a call
    to a running server. Each is a median of five. `ship` and `trust` are left out.
    """
    ticks, rounds = (200, 1) if quick else (10_000, 5)
    usual, large = await _measure(ticks, 10, rounds), await _measure(10 * ticks, 100, rounds)
    return [
        Figure(
            f"`{verb}`, usual size and ten times that",
            "; ".join(f"{way} {took(usual[verb][way])}, {took(one)}" for way, one in ways.items()),
        )
        for verb, ways in large.items()
    ]


async def _measure(ticks, waiting, rounds):
    async with installation() as (world, chat):
        old = await fill(world, ticks, waiting)
        world.agent(_AGENT, assistant=proposing(("Mend it", CHECK), goal="Mend the app"))
        server = await chat.spawn_server()
        tools = StdioServerParameters(command=TREADLE, args=["mcp"], env=world.env, cwd=world.root)
        async with Client(tools) as client:
            user = _User(chat, client)
            for _ in range(rounds):
                for give in (user.in_a_terminal, user.in_slack):
                    for text in _REPORTS:
                        await give(text.format(old.id))
                    await _steer(give, world)
                    await _plan(give, world)
                await _over_mcp(user.over_mcp, world, old)
        server.terminate()
        await asyncio.to_thread(server.wait)
    return {
        verb: {way: median(seen) for way, seen in ways.items()} for verb, ways in user.times.items()
    }


async def _steer(give, world):
    await give("start mend")
    loop = _newest(world)
    await world.signalled(loop.id)
    for text in ("say {} carefully", "pause {}", "stop {}", "rewind {} 1", "fork {}"):
        await give(text.format(loop.id))
        if text.startswith(("stop", "rewind")):
            await world.at_rest(loop)
    await give(f"resume {loop.id}")
    await give("halt")
    await give("unhalt")
    for one in (loop, _newest(world)):
        await _end(world, one)


async def _plan(give, world):
    for decision in ("approve", "reject"):
        await give("ask mend --plan")
        loop = await world.at_rest(_newest(world))
        await give(f"edit {loop.id} --max-ticks 3")
        await world.at_rest(loop)
        await give(f"{decision} {loop.id}")
        await _end(world, loop)


async def _over_mcp(call, world, old):
    await call("list")
    await call("list --all", all=True)
    await call("status", id=old.id)
    await call("start", goal="mend")
    loop = _newest(world)
    await world.signalled(loop.id)
    await call("say", id=loop.id, text="carefully")
    await call("stop", id=loop.id)


async def _end(world, loop):
    if not world.engine.find(loop.id).has_ended:
        await world.cli("stop", loop.id)


def _newest(world):
    with world.engine.store.read() as store:
        return newest_loops(store.connection, limit=1)[0]


class _User:
    def __init__(self, chat, client):
        self._chat, self._world, self._client = chat, chat.world, client
        self.times = defaultdict(lambda: defaultdict(list))

    async def in_a_terminal(self, text):
        began = time.perf_counter()
        process = self._world.spawn(*text.split())
        _, errors = await asyncio.to_thread(process.communicate)
        self._note(text, "terminal", began)
        # With 3, `ask` says that its plan waits for a person.
        assert process.returncode in (0, 3), errors

    async def in_slack(self, text):
        def sign():
            if text.startswith(_MAKE_A_LOOP):
                return _newest(self._world).id
            return sum(bool(one.only_for) for one in self._chat.slack.workspace.everything())

        before, began = sign(), time.perf_counter()
        await self._chat.slack.command(text)
        await until(lambda: sign() != before, every=_LOOK_EVERY_S)
        self._note(text, "Slack", began)

    async def over_mcp(self, verb, **arguments):
        began = time.perf_counter()
        result = await self._client.call_tool(verb.split()[0], arguments)
        self._note(verb, "MCP", began)
        assert not result.is_error, result.content

    def _note(self, text, way, began):
        verb = text if text == "list --all" else text.split()[0]
        self.times[verb][way].append(time.perf_counter() - began)
