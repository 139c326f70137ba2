"""The product as a person meets it: `treadle serve --local` and `treadle demo`, in a browser."""

import asyncio

from playwright.async_api import expect

from tests.harness.browser import open_page, send
from tests.harness.world import CHECK, is_alive


async def link_printed_by(process):
    return (await asyncio.to_thread(process.stdout.readline)).split()[-1]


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
    assert not is_alive(await world.signalled("agent"))
    assert repo.read(world.engine.latest()[0].branch, "work.txt") == "tick 1"


async def test_the_demo_says_that_it_is_scripted_and_catches_a_false_done(world):
    demo = world.spawn("demo", "--no-browser")

    async with open_page(await link_printed_by(demo)) as page:
        await expect(page.get_by_text("The model is a fixed script")).to_be_visible()
        thread = page.get_by_role("complementary")
        await expect(thread).to_contain_text("the agent said done after tick 2")
        await expect(thread).to_contain_text("Sent back by review")
        await expect(thread).to_contain_text("Done · verified")
        await expect(page.get_by_role("main")).to_contain_text("failing tests 5 → 3 → 1 → 0")

    demo.terminate()
    assert await asyncio.to_thread(demo.wait) == 0
