"""The product as a person meets it: `treadle serve --local` and `treadle demo`, in a browser."""

import asyncio
import os
import signal

import pytest
from playwright.async_api import expect

from tests.harness.browser import open_page, send
from tests.harness.processes import is_alive
from tests.harness.world import CHECK
from treadle_bot.demo.scripted_model import Reply, ScriptedModel, bash
from treadle_core.jobs.folder import JobFolder


async def link_printed_by(process):
    return (await asyncio.to_thread(process.stdout.readline)).split()[-1]


@pytest.mark.on("sqlite")
async def test_a_loop_is_started_on_the_page_and_stopped_with_its_button(world):
    repo = world.project()
    world.agent("progress; echo Sanding the edges; signal agent; await never")
    server = world.spawn("serve", "--local", "--no-browser")

    async with open_page(await link_printed_by(server)) as page:
        await send(page, f'/loop start fix the app --check "{CHECK}"')
        card = page.get_by_role("main").get_by_role("article").first
        await expect(card).to_contain_text("Sanding the edges")

        await card.get_by_role("button", name="Stop").click()

        await expect(card).to_contain_text("Stopped")
        await expect(card.get_by_role("button", name="Stop")).to_have_count(0)
        await expect(page.get_by_role("complementary")).to_contain_text("Stopped by @you")

        await page.get_by_role("button", name="Home").click()
        await page.get_by_role("link", name="Open").click()
        await expect(page.get_by_role("complementary")).to_contain_text("Stopped by @you")
    assert not is_alive(await world.signalled("agent"))
    assert repo.read(world.engine.latest()[0].branch, "work.txt") == "tick 1"


@pytest.mark.on("sqlite")
async def test_the_demo_says_that_it_is_scripted_and_catches_a_false_done(world):
    demo = world.spawn("demo", "--no-browser")

    async with open_page(await link_printed_by(demo)) as page:
        await expect(page.get_by_text("The model is a fixed script")).to_be_visible()
        thread = page.get_by_role("complementary")
        await expect(thread).to_contain_text("three bugs")
        await thread.get_by_role("button", name="Start").click()
        await expect(thread).to_contain_text("1 of 3")
        await expect(thread).to_contain_text("the agent said done after tick 2")
        await expect(thread).to_contain_text("Sent back by review")
        await expect(thread).to_contain_text("Discounts round down")
        await expect(thread).to_contain_text("Done · verified")

    demo.terminate()
    assert await asyncio.to_thread(demo.wait) == 0


CONVERSATION = r"""
progress
case $TICK in
    1) echo Looking around; await steered ;;
    2) ask 'Which colour?\nchoices: [Red, Blue]' ;;
    4) echo A wrong turn > mess.txt; echo Making a mess; await pausing ;;
    5) fix; claim done ;;
esac
"""


async def test_a_whole_conversation_from_the_form_to_done(world, chat):
    repo = world.project()
    world.agent(CONVERSATION)

    async with open_page(chat.slack.page_url) as page:
        card = page.get_by_role("main").get_by_role("article").first
        thread, form = page.get_by_role("complementary"), page.get_by_role("dialog")
        await send(page, "/loop")
        await form.get_by_label("Goal").fill("paint the app")
        await form.get_by_label("Check").first.fill(CHECK)
        await form.get_by_label("How many times").fill("lots")
        await form.get_by_role("button", name="Start").click()
        await expect(form.get_by_role("alert")).to_contain_text("needs a whole number")
        await form.get_by_label("How many times").fill("3")
        await form.get_by_role("button", name="Start").click()
        await expect(card).to_contain_text("Looking around")

        await card.hover()
        await card.get_by_role("button", name="Reply in thread").click()
        await send(page, "use a wide brush", box="Reply")
        reply = thread.get_by_role("article").filter(has_text="use a wide brush")
        await expect(reply).to_contain_text("📥")
        world.release("steered")
        await expect(reply).to_contain_text("👀")

        await thread.get_by_role("button", name="Blue").click()
        await expect(card).to_contain_text("Out of ticks")
        await thread.get_by_role("button", name="5 more ticks").click()
        await expect(card).to_contain_text("Making a mess")
        await card.get_by_role("button", name="Pause").click()
        await expect(card).to_contain_text("then a pause")
        world.release("pausing")
        await card.get_by_role("button", name="Back to tick 3").click()
        await expect(card).to_contain_text("went back to tick 3")
        await card.get_by_role("button", name="Resume").click()

        await expect(card).to_contain_text("Done · verified")
    [loop] = world.engine.latest()
    assert repo.files(loop.branch) == {"app.txt", "work.txt"}
    assert all(told in world.prompt(loop, 5) for told in ("use a wide brush", "Blue"))


def _propose(*files):
    steps = [{"title": f"Make {name}", "check": f"test -f {name}"} for name in files]
    return Reply("", "mcp__treadle__propose", {"goal": "Make the files", "steps": steps})


def _with_pauses(traces):
    """Each stage tells the test that it has begun, and waits to be let go."""

    def script(asked):
        message = asked.text.rpartition("# The operator's message")[2].split("\n#")[0]
        if asked.is_for_the_assistant and "?" in message:
            stage, rest = "answer", [Reply("It says **broken**.")]
        elif asked.is_for_the_assistant and "b too" in asked.text:
            stage, rest = "revision", [_propose("a", "b")]
        elif asked.is_for_the_assistant:
            stage, rest = "plan", [_propose("a")]
        else:
            stage, rest = f"tick-{asked.tick}", [bash(f"touch {'ab'[asked.tick > 1]}")]
        pause = f"touch {traces}/{stage}; until [ -e {traces}/go-{stage} ]; do sleep 0.1; done"
        return [bash(pause), *rest, Reply("That is all.")][min(asked.turn, 2)]

    return script


@pytest.mark.on("sqlite")
async def test_claude_code_answers_plans_and_works_through_a_kill_at_each_stage(world, workspace):
    repo, slack = world.project(), workspace.slack
    async with (
        ScriptedModel(_with_pauses(world.traces)) as model,
        open_page(slack.page_url) as page,
    ):
        world.use_model(model)
        server, thread = await workspace.spawn_server(), page.get_by_role("complementary")

        async def restart(stage=None, *, with_its_job=False):
            nonlocal server
            await (world.signalled(stage) if stage else asyncio.sleep(0))
            server.kill()
            if with_its_job:
                [loop] = world.engine.live()
                job = JobFolder(world.engine.workspace(loop.id).job(loop.jobs))
                os.kill(job.started().pid, signal.SIGKILL)
            server = await workspace.spawn_server()
            world.release(f"go-{stage}")

        await send(page, "@Treadle what does the app say?")
        await restart("answer", with_its_job=True)
        await expect(thread).to_contain_text("It says broken.")
        await send(page, "make a file a", box="Reply")
        await restart("plan")
        await expect(thread).to_contain_text("1. Make a")
        await send(page, "b too", box="Reply")
        await restart("revision", with_its_job=True)
        await expect(thread).to_contain_text("2. Make b")
        await restart()
        await thread.get_by_role("button", name="Start").click()
        await restart("tick-1")
        await expect(thread).to_contain_text("1 of 2")
        await restart("tick-2")

        await expect(thread.get_by_role("button", name="Notes")).to_be_visible()
        await expect(thread.get_by_text("Here is a plan · in")).to_have_count(2)
    [loop] = world.engine.latest()
    assert (loop.is_verified, loop.budget.ticks) == (True, 2)
    assert repo.files(loop.branch) == {"app.txt", "a", "b"}
