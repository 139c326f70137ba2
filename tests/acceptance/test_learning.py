"""One correction, followed through real loops of the real Claude Code program."""

import json

from tests.harness.waiting import until
from tests.harness.world import CHECK
from treadle_bot.demo.scripted_model import Reply, ScriptedModel, bash, by_tick

LESSON = "Install packages with pnpm, never with npm"
DRAFT = {
    "text": LESSON,
    "guard": {"kind": "command", "command": "npm install"},
    "bad": "npm install left-pad",
    "good": "pnpm install left-pad",
}
FIX = bash("echo fixed > app.txt")


async def test_a_correction_becomes_a_lesson_a_rule_and_a_guard_and_can_be_taken_back(
    world, workspace
):
    chat = workspace
    repo = world.project()

    def script(ticks):
        reflect = bash(f"echo '{json.dumps({'lessons': [DRAFT]})}' > $TREADLE_RESULT_FILE")
        return lambda asked: (
            by_tick(ticks)(asked) if asked.tick else [reflect, Reply("Done.")][asked.turn]
        )

    async def run(goal, *ticks):
        model.script = script(ticks)
        model.requests.clear()
        return await chat.settled(await chat.start(f"{goal} --check {CHECK}"))

    async def press(loop, label, stage):
        await chat.slack.click(await chat.post(loop, label), "rules")
        await until(
            lambda: any(f"made a {stage}" in reply.shown for reply in chat.slack.ephemerals())
        )

    async with ScriptedModel(script([])) as model:
        world.use_model(model)
        async with chat.serving():
            first = await run(
                "add a package", [Reply("", "mcp__treadle__ask", {"question": "How?"})], [FIX]
            )
            await chat.slack.say("we use pnpm here, not npm", thread_ts=chat.card_now(first).ts)
            assert LESSON in (await chat.post(first, "Learned")).shown

            for _ in range(3):
                loop = await run("install another package", [FIX])
                assert LESSON in model.requests[0].text.partition("# Lessons that may apply")[2]
            await press(loop, "Has proved useful", "rule")

            loop = await run("paint the shed", *([bash(f"echo {n} > n")] for n in range(6)), [FIX])
            as_a_rule = json.dumps(model.requests[0].body["system"])
            assert LESSON in as_a_rule
            await press(loop, "Make it a guard", "guard")

            loop = await run("weed the garden", [bash("touch ran; npm install left-pad"), FIX])
            as_a_guard = json.dumps(model.requests[0].body["system"])
            assert LESSON not in as_a_guard
            assert len(as_a_guard) < len(as_a_rule)
            assert f"That command breaks the rule “{LESSON}”" in model.requests[1].text
            assert "ran" not in repo.files(loop.branch)

            await chat.ask("rules demote R1")
            await run("mow the lawn", [FIX])
            assert LESSON in model.requests[0].text
            assert "must stand until" in (await chat.ask("rules promote R1")).shown
