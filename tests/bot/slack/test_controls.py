"""Questions and buttons. A stale button or a double click does no harm."""

import asyncio
from datetime import timedelta

import pytest

from tests.harness.waiting import until
from tests.harness.world import CHECK
from treadle_core.loop import model

START = f"fix it --check {CHECK}"
ASK = r"""ask 'Which colour?\nchoices: [Red, "Blue \& <green>"]'"""


@pytest.fixture
def repo(world):
    return world.project()


async def twice(chat, message, button):
    await asyncio.gather(chat.slack.click(message, button), chat.slack.click(message, button))


async def test_a_question_has_buttons_for_its_choices_and_wakes_on_one(world, repo, workspace):
    chat = workspace
    world.agent(f"if [ $TICK = 1 ]; then {ASK}; else fix; fi")
    async with chat.serving():
        loop = await chat.start(START)
        question = await chat.post(loop, "Which colour?")

    async with chat.serving():
        await twice(chat, question, "say_2")

        loop = await world.until(loop, lambda now: now.has_ended)
    assert [message.text for message in loop.messages] == ["Blue & <green>"]
    assert question.pings == [chat.slack.operator]


async def test_an_unanswered_question_is_reminded_of_once(world, repo, chat, monkeypatch):
    monkeypatch.setattr(model, "REMIND_AFTER", timedelta(seconds=0.1))
    world.agent(ASK)
    loop = await chat.start(START)

    reminder = await chat.post(loop, "Still waiting")

    loop = await chat.settled(loop)
    assert (loop.reminds_at, len(chat.posts(loop)), len(world.runs())) == (None, 2, 1)
    assert "say" in reminder.buttons


async def test_pause_holds_the_loop_after_its_tick_and_resume_goes_on(world, repo, chat):
    world.agent("progress; signal agent; await go; [ $TICK = 2 ] && fix; true")
    loop = await chat.start(START)
    await world.signalled("agent")

    await twice(chat, await chat.card(loop, "Running"), "pause")
    await chat.card(loop, "then a pause")
    world.release("go")

    paused = await chat.settled(loop)
    assert (paused.state.kind, paused.budget.ticks) == ("paused", 1)
    assert repo.read(loop.branch, "work.txt") == "tick 1"
    assert (await world.cli("watch", loop.id)).returncode == 3
    await twice(chat, chat.card_now(loop), "resume")
    assert (await world.until(loop, lambda now: now.has_ended)).is_verified


@pytest.mark.parametrize(
    ("limit", "label", "totals"),
    [("--max-ticks 1", "5 more ticks", (6, 5)), ("--max-cost 1", "$5 more", (20, 6))],
)
async def test_one_click_gives_more_budget_once(world, repo, chat, limit, label, totals):
    world.agent("""report '{"cost_usd": 1}'; progress; [ $TICK = 2 ] && fix; true""")
    loop = await chat.start(f"{START} {limit}")
    ending = await chat.post(loop, label)

    await twice(chat, ending, "resume")

    loop = await world.until(loop, lambda now: now.state.kind == "done")
    assert (loop.budget.max_ticks, loop.budget.max_cost) == totals
    await chat.settled(loop)
    await chat.slack.click(ending, "resume")
    await until(lambda: any("moved on" in reply.shown for reply in chat.slack.ephemerals()))
    assert world.engine.find(loop.id) == loop


async def test_the_card_shows_the_diff_goes_back_and_forks(world, repo, chat):
    world.agent("progress")
    loop = await chat.settled(await chat.start(f"{START} --max-ticks 2"))
    card = chat.card_now(loop)

    assert "+tick 2" in (await chat.reply_to(chat.slack.click(card, "diff"))).shown
    await twice(chat, card, "fork")
    fork = await chat.settled((await until(lambda: world.engine.latest()[:-1]))[0])
    await twice(chat, card, "rewind")

    loop = await chat.settled(await world.until(loop, lambda now: now.rewound_to == 1))
    assert repo.read(loop.branch, "work.txt") == "tick 1"
    assert "went back to tick 1" in chat.card_now(loop).shown
    hint = await chat.reply_to(chat.slack.say("try again", thread_ts=card.ts))
    await until(lambda: any("says resume" in one.shown for one in chat.slack.ephemerals()))
    assert hint.only_for == chat.slack.operator
    assert len(world.engine.latest()) == 2
    assert f"fork of {loop.id} at tick 2" in chat.card_now(fork).shown
