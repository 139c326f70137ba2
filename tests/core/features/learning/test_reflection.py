import json
import shlex

import pytest

from tests.harness.processes import is_alive
from tests.harness.waiting import until
from tests.harness.world import CHECK
from treadle_core.features.learning.state import LearningState
from treadle_core.loop.events import Say, Stop

WORK = "fix; claim done"


@pytest.fixture(autouse=True)
def _project(world):
    world.project(check=CHECK)


def teaching(*lessons, **more):
    return f"report {shlex.quote(json.dumps({'lessons': lessons, **more}))}"


async def corrected(world, text="use tabs, not spaces", by="operator", **options):
    loop = world.start(**options)
    world.engine.control(loop.id, Say(by=by, text=text))
    return await world.drive(loop)


async def test_a_correction_becomes_a_lesson_and_the_reflector_is_charged(world):
    secret = {"text": "Deploy with ghp_" + "a" * 36}
    world.agent(WORK, reflector=teaching({"text": "Indent with tabs"}, secret, 7, cost_usd=0.1))

    loop = await corrected(world)

    [lesson] = await world.json("rules", "list")
    assert (lesson["text"], lesson["stage"], lesson["source_loop"]) == (
        "Indent with tabs",
        "lesson",
        loop.id,
    )
    assert (loop.is_verified, float(loop.cost)) == (True, 0.1)
    assert "ghp_" not in repr(world.engine.history(loop))
    assert "use tabs, not spaces" in world.briefs("reflector")[0]
    assert "Learned R1  Indent with tabs" in (await world.cli("status", loop.id)).stdout


@pytest.mark.parametrize("cause", ["chatter", "no money"])
async def test_with_nothing_to_teach_or_to_spend_only_the_memory_is_stored(world, cause):
    world.agent(f"""{WORK}; report '{{"cost_usd": {5 if cause == "no money" else 0}}}'""")

    await corrected(world, "thanks, looks good!" if cause == "chatter" else "use tabs")

    assert world.briefs("reflector") == []
    assert world.start()[LearningState].recalled.memories


async def test_a_revise_is_something_to_teach(world):
    reviewer = "[ $RUN = 1 ] && object revise 'Mind the gap' || accept"
    world.agent(f"progress; {WORK}", reviewer=reviewer)

    await world.run(review="light")

    assert "Mind the gap" in world.briefs("reflector")[0]


@pytest.mark.parametrize("reflector", ["exit 1", "report junk", "rm app.txt; claim blocked"])
async def test_a_reflector_cannot_change_the_ending(world, reflector):
    world.agent(WORK, reflector=reflector)

    assert (await corrected(world)).is_verified
    assert len(world.briefs("reflector")) == 1


@pytest.mark.parametrize("stopped", [False, True])
async def test_a_reflector_survives_a_restart_and_stop_only_ends_the_reflector(world, stopped):
    world.agent(WORK, reflector=f"signal thinking; await go; {teaching({'text': 'Use tabs'})}")
    loop = world.start()
    world.engine.control(loop.id, Say(by="operator", text="tabs, please"))
    async with world.driving():
        reflector = await world.signalled("thinking")

    world.engine.control(loop.id, Stop(by="operator")) if stopped else world.release("go")

    assert (await world.drive(loop)).is_verified
    assert (len(await world.json("rules", "list")), is_alive(reflector)) == (
        int(not stopped),
        False,
    )
    assert len(world.briefs("reflector")) == 1


async def test_a_near_duplicate_strengthens_the_lesson_that_exists(world):
    for text in ("Indent files with tabs", "Always indent the files with tabs!"):
        world.agent(WORK, reflector=teaching({"text": text}))
        await corrected(world, goal="something else")

    [lesson] = await world.json("rules", "list")
    assert (lesson["evidence"]["repeats"], lesson["confidence"]) == (1, 0.5)


@pytest.mark.parametrize(("sender", "stage"), [("operator", "lesson"), ("mcp:operator", "rule")])
async def test_only_an_operators_correction_makes_a_rule_fall(world, sender, stage):
    await world.cli("rules", "add", "Indent files with tabs")
    world.agent(WORK, reflector=teaching({"text": "Never indent files with tabs"}))

    await corrected(world, "spaces from now on", by=sender)

    [rule] = await world.json("rules", "list")
    assert (rule["stage"], rule["text"]) == (stage, "Indent files with tabs")
    assert rule["proposal"]["kind"] == "contradiction"


async def test_new_wording_is_proposed_with_a_button_and_one_command_reverts_it(world, chat):
    better = teaching({"text": "Indent with tabs, also in YAML", "rewords": "R1"})
    world.agent(f"await go; {WORK}", reflector=better)
    await chat.ask("rules add Indent with tabs")
    loop = await chat.start("fix it")
    await chat.slack.say("the YAML has spaces", thread_ts=(await chat.card(loop)).ts)
    await world.until(loop, lambda now: now.messages)
    world.release("go")

    ending = await chat.post(loop, "Needs your decision")

    assert "- Indent with tabs\n+ Indent with tabs, also in YAML" in ending.shown
    assert "the YAML has spaces" in ending.shown
    assert (await world.json("rules", "show", "r1"))["text"] == "Indent with tabs"
    await chat.slack.click(ending, "rules")
    await until(lambda: any("reworded" in reply.shown for reply in chat.slack.ephemerals()))
    await chat.slack.click(ending, "rules_2")
    await until(
        lambda: any("has changed since" in reply.shown for reply in chat.slack.ephemerals())
    )
    assert (await world.json("rules", "revert", "R1"))["text"] == "Indent with tabs"


async def test_remember_makes_a_rule_at_once_and_home_shows_it(world, chat):
    world.agent("progress; signal tick-$TICK; await go-$TICK")
    loop = await chat.start("fix it")
    await world.signalled("tick-1")
    root = (await chat.card(loop)).ts

    reply = await chat.reply_to(chat.slack.say("Remember: no <blink> tags", thread_ts=root))

    assert "now rule R1" in reply.shown
    world.release("go-1")
    await world.signalled("tick-2")
    assert "- no <blink> tags" in world.prompt(loop, 2).partition("# The project's rules")[2]
    assert (
        f"from loop {loop.id}"
        in (await chat.reply_to(chat.slack.say("rules list", thread_ts=root))).shown
    )
    await chat.slack.open_home()
    assert "no <blink> tags" in (await until(chat.slack.home)).shown


@pytest.mark.parametrize(("stopped", "ending"), [(True, "stopped"), (False, "done")])
async def test_a_message_to_the_reflector_undoes_neither_a_stop_nor_a_last_tick(
    world, stopped, ending
):
    world.agent(WORK, reflector="signal thinking; await go")
    loop = world.start(max_ticks=5 if stopped else 1)
    world.engine.control(loop.id, Say(by="operator", text="tabs, please"))
    async with world.driving():
        await world.signalled("thinking")

    world.engine.control(loop.id, Say(by="operator", text="hm, wait"))
    world.engine.control(loop.id, Stop(by="operator")) if stopped else world.release("go")

    loop = await world.drive(loop)
    assert (loop.state.kind, loop.budget.ticks) == (ending, 1)


async def test_keeping_the_old_words_brings_a_fallen_rule_back(world):
    await world.cli("rules", "add", "Indent files with tabs")
    world.agent(WORK, reflector=teaching({"text": "Use spaces", "contradicts": "R1"}))
    await corrected(world, "the YAML looks odd")

    assert (await world.json("rules", "dismiss", "R1"))["stage"] == "rule"


@pytest.mark.parametrize(("answer", "is_vouched"), [("Use tabs", False), ("Use spaces", True)])
async def test_picking_an_agents_choice_does_not_vouch_for_its_words(world, answer, is_vouched):
    header = r"1a question: Which?\nchoices: [Use tabs]"
    asking = f"""sed -i '{header}' "$TREADLE_STATE_FILE"; claim blocked"""
    world.agent(
        f"if [ $TICK = 1 ]; then {asking}; else {WORK}; fi", reflector=teaching({"text": answer})
    )
    loop = await world.run()
    assert loop.notes.choices == ("Use tabs",)

    world.engine.control(loop.id, Say(by="operator", text=answer))

    [news] = (await world.drive(loop))[LearningState].learned
    assert news.lesson.form.vouched == is_vouched


async def test_remember_leaves_a_waiting_loop_as_it_is(world, chat):
    world.agent(WORK, reviewer="object reject No")
    loop = await world.at_rest(await chat.start("fix it --review light"))
    root = (await chat.card(loop)).ts

    await chat.reply_to(chat.slack.say("remember: use UTC", thread_ts=root))
    await world.cli("approve", loop.id)

    loop = await world.until(loop, lambda now: now.has_ended)
    assert (loop.state.kind, loop.budget.ticks, loop.messages) == ("done", 1, ())
