"""What only Claude Code can do in mid-tick: get mail, report, ask, and start child loops."""

import re
from decimal import Decimal

import pytest

from tests.harness.processes import identity, is_alive
from tests.harness.waiting import until
from tests.harness.world import CHECK
from treadle_bot.demo.scripted_model import Error, Reply, ScriptedModel, bash, by_tick
from treadle_core.loop.events import Say

FIX = bash("echo fixed > app.txt")


@pytest.fixture
async def model(world):
    async with ScriptedModel(by_tick([])) as model:
        world.use_model(model)
        yield model


@pytest.fixture
def repo(world):
    return world.project()


def tool(name, **arguments):
    return Reply("", f"mcp__treadle__{name}", arguments)


def gate(world, name):
    file = world.traces / name
    signal = f"echo {identity()} > {file}.part; mv {file}.part {file}"
    return bash(f"{signal}; until [ -e {world.traces}/go ]; do sleep 0.05; done")


def family(parent, child):
    return lambda asked: (child if "# Goal\n\nthe part" in asked.text else parent)(asked)


async def test_a_message_reaches_the_very_next_model_call_even_with_no_server(world, repo, model):
    model.script = by_tick([[gate(world, "working"), FIX]])
    async with world.driving():
        loop = world.start(check=CHECK)
        await world.signalled("working")

    await world.cli("say", loop.id, "Use tabs @app.txt")
    world.release("go")

    loop = await world.drive(loop)
    assert [asked.text.count("Use tabs @app.txt") for asked in [*model.requests][:3]] == [0, 1, 1]
    assert (loop.is_verified, loop.budget.ticks, loop.messages[0].read_in_tick) == (True, 1, 1)


async def test_a_message_during_the_last_reply_gets_a_turn_of_its_own(world, repo, model):
    loop = world.start(check=CHECK)

    def script(asked):
        if (asked.tick, asked.turn) == (1, 0):
            world.engine.control(loop.id, Say(by="operator", text="Now fix it"))
        return FIX if asked.turn == 1 and "Now fix it" in asked.text else Reply("Finished.")

    model.script = script

    loop = await world.drive(loop)
    assert (loop.is_verified, loop.budget.ticks, loop.messages[0].read_in_tick) == (True, 1, 1)


async def test_a_message_that_the_model_never_took_stays_unread(world, repo, model):
    model.script = lambda _: Error(401, "authentication_error", "invalid x-api-key")
    loop = world.start(check=CHECK)
    world.engine.control(loop.id, Say(by="operator", text="Use tabs"))

    assert (await world.drive(loop)).messages[0].read_in_tick is None


async def test_a_progress_report_shows_as_the_activity(world, repo, model):
    model.script = by_tick([[tool("report_progress", text="Halfway\nthere"), Reply(hangs=True)]])
    async with world.driving():
        loop = world.start(check=CHECK)

        assert await until(lambda: "activity='Halfway there'" in repr(world.engine.find(loop.id)))


async def test_asking_ends_the_tick_even_if_the_agent_would_go_on(world, repo, model):
    ask = tool("ask", question="Which colour?", choices=["Red", "Blue"])
    model.script = by_tick([[ask, *[bash("true")] * 50], [FIX]])

    loop = await world.run(check=CHECK)

    assert (loop.state.reason.text, loop.state.reason.choices) == ("Which colour?", ("Red", "Blue"))
    assert len(model.requests) < 10
    world.engine.control(loop.id, Say(by="operator", text="Blue"))
    assert (await world.drive(loop)).is_verified


async def test_a_child_spends_from_its_parent_and_hands_its_change_back(world, repo, model, chat):
    def parent(asked):
        if patch := re.search(r"Its change is in (\S+),", asked.text):
            return bash(f"git apply {patch[1]}") if asked.turn == 0 else Reply("Merged.")
        asks = [tool("start_child", goal="the part", check=CHECK, max_cost=usd) for usd in (9, 2)]
        return by_tick([asks])(asked)

    done = bash(
        r"echo fixed db://app:app@localhost > app.txt; printf '\0' > blob; "
        'sed -i s/in-progress/done/ "$TREADLE_STATE_FILE"'
    )
    model.script = family(parent, by_tick([[done]]))
    world.configure(projects={"shop": {"hidden_check": "true"}})

    loop = await world.until(await chat.start(f"the whole --check {CHECK}"), lambda x: x.has_ended)

    child, _ = world.engine.latest()
    assert (loop.is_verified, loop.budget.ticks, child.is_verified) == (True, 2, True)
    assert "less than the $4.9" in model.requests[1].text
    assert (child.parent, child.budget.max_cost, child.origin.user) == (
        loop.id,
        2,
        loop.origin.user,
    )
    assert loop.checkpoint.tree == child.checkpoint.tree
    each = child.cost / 2
    assert (loop.cost, loop.budget.lent) == (len(model.requests) * each, Decimal(0))
    assert (await chat.card(child)).thread_ts == chat.card_now(loop).ts
    status = await chat.reply_to(chat.slack.say("status", thread_ts=chat.card_now(loop).ts))
    assert "the whole" in status.shown
    forked = world.engine.find((await world.json("fork", child.id))["id"])
    assert (child.spec.project.hidden_check, forked.spec.project.hidden_check) == (None, "true")
    offered = {
        tuple(t["name"].rpartition("__")[2] for t in asked.body["tools"] if "treadle" in t["name"])
        for asked in model.requests
    }
    assert offered == {("ask", "report_progress", "start_child"), ("ask", "report_progress")}


async def test_a_child_stops_with_its_parent(world, repo, model):
    start = tool("start_child", goal="the part", max_cost=1)
    model.script = family(by_tick([[start, gate(world, "parent")]]), lambda _: gate(world, "child"))
    async with world.driving():
        loop = world.start(check=CHECK)
        processes = [await world.signalled(name) for name in ("parent", "child")]

    await world.cli("stop", loop.id)

    child, loop = world.engine.latest()
    assert (child.state.kind, loop.state.kind, loop.budget.lent) == ("stopped", "stopped", 0)
    assert not any(map(is_alive, processes))
    assert loop.cost == 3 * child.cost


async def test_a_terminal_hears_when_a_child_needs_a_person(world, repo, model):
    start = tool("start_child", goal="the part", max_cost=1)
    model.script = family(by_tick([[start]]), by_tick([[tool("ask", question="Which part?")]]))

    done = await world.cli("run", "the whole", "--check", CHECK)

    assert done.returncode == 3
    assert "Which part?" in done.stdout
