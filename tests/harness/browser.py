from contextlib import asynccontextmanager

from playwright.async_api import async_playwright, expect

from tests.harness.programs import need

expect.set_options(timeout=60_000)


@asynccontextmanager
async def open_page(url, *, width=1280, height=900):
    quiet = ["--disable-background-networking", "--disable-component-update"]
    chromium = need("chromium")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=quiet)
        page = await browser.new_page(viewport={"width": width, "height": height})
        await page.goto(url)
        yield page
        await browser.close()


async def send(page, text, box="Message"):
    await page.get_by_role("textbox", name=box).fill(text)
    await page.keyboard.press("Enter")
