"""The local Slack's page: who may open it, and how it behaves in a browser."""

import asyncio
import os
from collections.abc import AsyncIterator

import aiohttp
import pytest
from playwright.async_api import Page, async_playwright, expect
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient
from yarl import URL

from tests.harness.programs import need
from tests.harness.slack import DrivenSlack

SCOPES = ["chat:write", "commands", "files:write", "reactions:write"]
GENERAL = DrivenSlack.general
GESTURES = ["send", "edit", "delete", "click", "shortcut", "submit", "dismiss", "home"]


def plain(text):
    return {"type": "plain_text", "text": text}


def card(*lines, **button):
    stop = {"type": "button", "action_id": "stop", "value": "7", "text": plain("Stop"), **button}
    sections = [{"type": "section", "text": {"type": "mrkdwn", "text": line}} for line in lines]
    return {"text": "card", "blocks": [*sections, {"type": "actions", "elements": [stop]}]}


def form(goal):
    options = [{"text": plain(name.title()), "value": name} for name in ("one", "two")]
    elements = {
        "Goal": {"type": "plain_text_input", "multiline": True, "initial_value": goal},
        "Agent": {"type": "static_select", "options": options},
    }
    blocks = [
        {
            "type": "input",
            "block_id": name,
            "label": plain(name),
            "element": {"action_id": "value", **element},
        }
        for name, element in elements.items()
    ]
    frame = {"type": "modal", "callback_id": "new", "title": plain("New loop")}
    return {**frame, "submit": plain("Submit"), "blocks": blocks}


def home(line):
    return {"type": "home", "blocks": card(line)["blocks"]}


@pytest.fixture
async def slack() -> AsyncIterator[DrivenSlack]:
    async with DrivenSlack(
        SCOPES,
        ["app_home_opened"],
        shortcuts={"start": "Start a loop"},
        banner="A scripted model.",
        rate_limits=False,
    ) as slack:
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

    @app.shortcut("start")
    async def offer_form(ack, shortcut):
        await ack()
        await client.views_open(
            trigger_id=shortcut["trigger_id"], view=form(shortcut["message"]["text"])
        )

    @app.view("new")
    async def take_form(ack, view):
        values = view["state"]["values"]
        goal, agent = values["Goal"]["value"], values["Agent"]["value"]["selected_option"]
        if goal["value"] == "fix":
            await ack(response_action="errors", errors={"Goal": "Fix <i>what</i>?"})
        else:
            await ack()
            clicks.put_nowait((goal["value"], agent["value"]))

    @app.event("app_home_opened")
    async def publish(event):
        await client.views_publish(user_id=event["user"], view=home("One loop runs"))

    handler = AsyncSocketModeHandler(app, slack.app_token)
    await handler.connect_async()
    await slack.connected()
    yield clicks
    await handler.close_async()


@pytest.fixture
async def page(slack, tmp_path) -> AsyncIterator[Page]:
    chromium = need("chromium")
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


async def choose(page, text, item):
    article = page.get_by_role("article").filter(has_text=text)
    await article.get_by_role("button", name="Message actions").click()
    await page.get_by_role("menuitem", name=item).click()


@pytest.mark.parametrize("route", ["", "static/app.js", "feed", "files/F1", *GESTURES])
async def test_no_route_answers_without_the_secret(slack, route):
    url = URL(slack.page_url).with_path(f"/page/{'0' * 32}/{route}")
    method = "POST" if route in GESTURES else "GET"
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


async def test_a_shortcut_opens_a_form_that_shows_its_errors_inline(slack, clicks, page):
    await slack.say("fix", as_bot=True)
    dialog = page.get_by_role("dialog", name="New loop")
    goal, submit = dialog.get_by_label("Goal"), dialog.get_by_role("button", name="Submit")
    for leave in (dialog.get_by_role("button", name="Cancel").click, lambda: goal.press("Escape")):
        await choose(page, "fix", "Start a loop")
        await expect(goal).to_have_value("fix")
        async with page.expect_response("**/dismiss"):
            await leave()
        assert slack.modal() is None

    await choose(page, "fix", "Start a loop")
    await submit.click()
    await expect(dialog.get_by_role("alert")).to_contain_text("required field")
    await dialog.get_by_label("Agent").select_option("Two")
    await submit.click()
    await expect(goal).to_have_accessible_description("Fix <i>what</i>?")
    await goal.fill("fix\nthe disk")
    await submit.click()
    assert await clicks.get() == ("fix\nthe disk", "two")
    await expect(dialog).to_be_hidden()


async def test_the_home_tab_is_live_and_its_buttons_work(slack, client, clicks, page):
    await page.get_by_role("button", name="Home").click()
    tab = page.get_by_role("main", name="Home")
    await expect(tab).to_contain_text("One loop runs")
    await client.views_publish(user_id=slack.operator, view=home("Two loops run"))
    await client.views_publish(user_id=slack.outsider, view=home("Theirs"))
    await expect(tab).to_contain_text("Two loops run")
    await tab.get_by_role("button", name="Stop").click()
    assert await clicks.get() == "7"
    await page.get_by_role("button", name="general").click()
    await expect(tab).to_be_hidden()


async def test_a_person_edits_and_deletes_their_own_messages_alone(slack, page):
    theirs = await slack.say("theirs", user=slack.outsider)
    async with aiohttp.request(
        "POST", f"{slack.page_url}delete", json={"key": theirs.ts}
    ) as answer:
        assert "only your own" in await answer.text()
    await send(page, "Message", "// *a* < @Treadle")
    await choose(page, "// a", "Edit")
    text = page.get_by_role("dialog", name="Edit message").get_by_role("textbox")
    await expect(text).to_have_value("// *a* < @Treadle")
    await text.fill("better")
    await text.press("Enter")
    await expect(page.get_by_role("article").last).to_contain_text("(edited)better")
    await choose(page, "better", "Delete")
    await page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    await expect(page.get_by_role("article")).to_have_count(1)
    assert slack.messages() == [theirs]
    await page.get_by_role("button", name="Message actions").click()
    await expect(page.get_by_role("menuitem")).to_have_text(["Start a loop"])


async def test_attached_images_are_previewed_and_markup_never_is(slack, page):
    svg = b"<svg xmlns='http://www.w3.org/2000/svg'/>"
    files = {"shot.png": await page.screenshot(), "a.svg": svg, "lie.png": svg, "empty.txt": b""}
    async with page.expect_file_chooser() as chooser:
        await page.get_by_role("button", name="Attach a file").click()
    await (await chooser.value).set_files(
        [{"name": name, "mimeType": "", "buffer": content} for name, content in files.items()]
    )
    await page.get_by_role("button", name="Send").click()
    await expect(page.get_by_role("figure").get_by_role("img")).to_have_js_property(
        "naturalWidth", 1280
    )
    [message] = slack.messages()
    assert {file.name: file.content for file in message.files} == files
    for file in message.files[1:]:
        async with aiohttp.request("GET", f"{slack.page_url}files/{file.id}") as response:
            assert response.content_type == "application/octet-stream"
            assert response.headers["X-Content-Type-Options"] == "nosniff"
