"""The local Slack's page: who may open it, and how it behaves in a browser."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator

import aiohttp
import pytest
from playwright.async_api import Page, async_playwright, expect
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient
from yarl import URL

from treadle_bot.local.slack import LocalSlack

SCOPES = ["chat:write", "commands", "files:write", "reactions:write"]
GENERAL = LocalSlack.general


def plain(text):
    return {"type": "plain_text", "text": text}


def card(*lines, **button):
    stop = {"type": "button", "action_id": "stop", "value": "7", "text": plain("Stop"), **button}
    sections = [{"type": "section", "text": {"type": "mrkdwn", "text": line}} for line in lines]
    return {"text": "card", "blocks": [*sections, {"type": "actions", "elements": [stop]}]}


@pytest.fixture
async def slack() -> AsyncIterator[LocalSlack]:
    async with LocalSlack(SCOPES, banner="A scripted model.", rate_limits=False) as slack:
        yield slack


@pytest.fixture
def client(slack):
    return AsyncWebClient(slack.bot_token, base_url=slack.api_url)


@pytest.fixture
async def clicks(slack, client) -> AsyncIterator[asyncio.Queue]:
    app, clicks = AsyncApp(client=client, signing_secret=slack.signing_secret), asyncio.Queue()

    @app.command("/loop")
    async def start(ack, say, command):
        await ack("Starting.")
        posted = await say(**card(f"*Running* {command['text']}"))
        await say("Tick 1", thread_ts=posted["ts"])

    @app.action("stop")
    async def stop(ack, action):
        await ack()
        clicks.put_nowait(action["value"])

    handler = AsyncSocketModeHandler(app, slack.app_token)
    await handler.connect_async()
    await slack.connected()
    yield clicks
    await handler.close_async()


@pytest.fixture
async def page(slack, tmp_path) -> AsyncIterator[Page]:
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("Chromium is not installed")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=chromium,
            args=["--disable-background-networking", "--disable-component-update"],
            env={"HOME": str(tmp_path), "PATH": os.defpath},
        )
        page = await browser.new_page(viewport={"width": 1280, "height": 720})
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        await page.goto(slack.page_url)
        await expect(page.get_by_text("A scripted model.")).to_be_visible()
        yield page
        await browser.close()
    assert errors == []


async def send(page, composer, text):
    textbox = page.get_by_role("textbox", name=composer)
    await textbox.fill(text)
    await textbox.press("Enter")


@pytest.mark.parametrize("route", ["", "static/app.js", "feed", "files/F1", "send", "click"])
async def test_no_route_answers_without_the_secret(slack, route):
    url = URL(slack.page_url).with_path(f"/page/{'0' * 32}/{route}")
    method = "POST" if route in ("send", "click") else "GET"
    async with aiohttp.request(method, url, json={"channel": GENERAL, "text": "hi"}) as response:
        assert response.status == 404
        assert "does not open the page" in await response.text()
    assert slack.messages() == []


async def test_the_page_is_served_under_its_own_host_name_only(slack):
    async with aiohttp.request("GET", slack.page_url) as response:
        assert "default-src 'none'" in response.headers["Content-Security-Policy"]
        assert response.headers["Referrer-Policy"] == "no-referrer"
        assert not response.cookies
    async with aiohttp.request("GET", slack.page_url, headers={"Host": "other.test"}) as response:
        assert response.status == 403


async def test_the_page_is_told_only_what_the_operator_may_see(slack, client):
    await client.chat_postEphemeral(channel=GENERAL, user=slack.outsider, text="theirs")
    await client.chat_postMessage(channel=slack.outsider, text="theirs")
    message = await slack.say("everyone's")
    async with aiohttp.ClientSession() as web, web.ws_connect(f"{slack.page_url}feed") as feed:
        news = await feed.receive_json()
        assert [shown["ts"] for shown in news["messages"]] == [message.ts]
        assert [channel["name"] for channel in news["channels"]] == ["general", "Treadle"]
        slack.delete(message)
        assert (await feed.receive_json())["deleted"] == [message.ts]


async def test_a_person_runs_a_command_and_works_with_its_card(slack, client, clicks, page):
    channel, thread = page.get_by_role("main"), page.get_by_role("complementary", name="Thread")
    await send(page, "Message", "/loop <img src=x> && more")
    await expect(channel).to_contain_text("Running <img src=x> && more")
    await expect(channel.get_by_role("article").filter(has_text="Starting.")).to_contain_text(
        "Only visible to you"
    )
    await expect(thread).to_contain_text("Tick 1")
    [posted] = slack.messages()

    await send(page, "Reply", "/loop stop")
    await expect(thread.get_by_role("alert")).to_contain_text("does not work in threads")
    await send(page, "Reply", "try the cache")
    await expect(channel.get_by_role("button", name="2 replies")).to_be_visible()
    assert slack.thread(posted)[-1].user == slack.operator

    await client.files_upload_v2(
        filename="a.md", content="<b>", channel=GENERAL, thread_ts=posted.ts
    )
    await expect(thread.get_by_role("figure")).to_contain_text("<b>")
    async with page.expect_download() as download:
        await thread.get_by_role("link", name="a.md").click()
    assert (await (await download.value).path()).read_text() == "<b>"

    confirm = {key: plain(key) for key in ("title", "text", "confirm", "deny")}
    await client.chat_update(channel=GENERAL, ts=posted.ts, **card("Waiting", confirm=confirm))
    await expect(channel).to_contain_text("Waiting")
    for answer in ("deny", "confirm"):
        await page.get_by_role("button", name="Stop").click()
        await page.get_by_role("dialog").get_by_role("button", name=answer).click()
    assert await clicks.get() == "7"
    assert clicks.empty()

    await page.set_viewport_size({"width": 375, "height": 700})
    await expect(channel).to_be_hidden()
    await page.get_by_role("button", name="Close thread").click()
    await expect(channel).to_be_visible()
    assert await page.evaluate("document.documentElement.scrollWidth") == 375


async def test_updates_disturb_no_scroll_position_selection_or_click(slack, client, clicks, page):
    ts = (await client.chat_postMessage(channel=GENERAL, **card("The goal", "Tick 1")))["ts"]
    for number in range(30):
        await slack.say(f"chatter {number}")
    await expect(page.get_by_text("chatter 29")).to_be_in_viewport()
    log = page.get_by_role("log", name="History")
    await log.evaluate("log => log.scrollTo(0, 0)")
    await page.get_by_text("The goal").select_text()

    await slack.say("one more")
    await client.chat_update(channel=GENERAL, ts=ts, **card("The goal", "Tick 2"))
    await expect(log).to_contain_text("Tick 2")
    assert await log.evaluate("log => log.scrollTop") == 0
    assert await page.evaluate("getSelection().toString()") == "The goal"

    await page.get_by_role("button", name="Stop").hover()
    await page.mouse.down()
    await client.chat_update(channel=GENERAL, ts=ts, **card("The goal", "Tick 3", "Two\nlines"))
    await page.evaluate("new Promise(requestAnimationFrame)")
    await page.mouse.up()
    assert await clicks.get() == "7"
    await expect(log).to_contain_text("Tick 3")
