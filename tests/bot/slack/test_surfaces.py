"""The form, the shortcut, App Home, and who may use them."""

import threading

import pytest
from slack_bolt.async_app import AsyncApp

from tests.harness.waiting import until
from tests.harness.world import CHECK
from treadle_bot.demo.slack_server.api import responses
from treadle_bot.slack.inbound.listeners import Listeners


@pytest.fixture(autouse=True)
def _agent(world):
    world.project()
    world.agent("fix")


async def test_a_bare_command_opens_a_form_that_validates_inline(world, chat):
    await chat.slack.command("")
    form = await until(chat.slack.modal)
    assert form.fields["project"] == "shop"
    assert "fix-tests" in form.options["file"]
    wrong = {
        "max_ticks": {"max_ticks": "many"},
        "max_cost": {"max_cost": "80"},
        "set": {"file": "upgrade"},
        "max_cost max_ticks": {"max_ticks": "many", "max_cost": "80"},
        "max_ticks set": {"file": "upgrade", "max_ticks": "many"},
    }

    for fields, values in wrong.items():
        await chat.slack.submit({"goal": "x", **values})
        assert sorted(chat.slack.modal().errors) == fields.split()
    await chat.slack.submit(
        {
            "goal": "Soon.",
            "file": "upgrade",
            "set": "package=six\n",
            "check": "grep “fixed” app.txt",
        }
    )

    loop = await chat.settled((await until(world.engine.latest))[0])
    assert loop.spec.goal.startswith("Upgrade six")
    assert (loop.spec.check, loop.budget.max_ticks) == ('grep "fixed" app.txt', 15)
    assert chat.card_now(loop).channel == chat.slack.general


@pytest.mark.parametrize("is_readable", [True, False])
async def test_the_shortcut_starts_a_loop_from_an_alert(world, chat, is_readable):
    channel = chat.slack.add_channel("alerts", private=not is_readable, bot_is_member=False)
    fired = [{"title": "Checkout 500s", "text": "KeyError: 'sku' ``` " + "é" * 4000}]
    alert = await chat.slack.say("", channel=channel, as_bot=True, attachments=fired)

    await chat.slack.shortcut("start_loop", alert)
    await until(chat.slack.modal)
    await chat.slack.submit({"goal": "fix this", "check": CHECK})

    loop = await chat.settled((await until(world.engine.latest))[0])
    assert "KeyError: 'sku'" in world.prompt(loop, 1).partition("# Quoted material")[2]
    assert loop.spec.goal == "fix this"
    assert chat.card_now(loop).thread_ts == (alert.ts if is_readable else None)


async def test_a_form_that_is_slow_to_judge_closes_in_time_and_is_refused_afterwards(
    world, chat, monkeypatch
):
    closed, plan = threading.Event(), world.engine.plan
    monkeypatch.setattr(world.engine, "plan", lambda asked: closed.wait(10) and plan(asked))
    monkeypatch.setattr("treadle_bot.slack.inbound.form._JUDGE_WITHIN_S", 0.01)
    await chat.slack.command("")
    await until(chat.slack.modal)

    await chat.slack.submit({"goal": "x", "max_cost": "80"})
    closed.set()

    assert chat.slack.modal() is None
    [refusal] = await until(chat.slack.ephemerals)
    assert "above the ceiling" in refusal.shown


@pytest.mark.parametrize("has_expired", [False, True])
@pytest.mark.parametrize("has_replies", [False, True])
async def test_the_answer_to_a_form_is_shown_however_long_it_was_open(
    world, chat, monkeypatch, has_replies, has_expired
):
    root = await chat.slack.say("the cart is broken")
    message = await chat.slack.say("yes", thread_ts=root.ts) if has_replies else root
    await chat.slack.shortcut("start_loop", message)
    await until(chat.slack.modal)
    world.engine.halt()
    if has_expired:
        monkeypatch.setattr(responses, "LIFETIME_SECONDS", 0)

    refusal = await chat.reply_to(chat.slack.submit({"goal": "fix this"}))

    assert "halted" in refusal.shown
    assert refusal.thread_ts == message.thread_ts


async def test_home_shows_operators_the_fleet_and_others_nothing(world, chat):
    world.agent("""report '{"cost_usd": 1.25}'; fix""")
    await chat.settled(await chat.start(f"the ended goal --check {CHECK}"))
    world.agent("await never", name="busy")
    world.agent("ask 'Which colour?'", name="curious")
    running = await chat.start("the running goal --agent busy")
    await chat.settled(await chat.start("the asking goal --agent curious"))

    for user in (chat.slack.operator, chat.slack.outsider):
        await chat.slack.open_home(user)

    home = await until(chat.slack.home)
    order = ["$1.25 of $100", "Needs you", "Which colour?", "the running goal", "the ended goal"]
    assert sorted(order, key=home.shown.index) == order
    public = await until(lambda: chat.slack.home(chat.slack.outsider))
    assert "goal" not in public.shown
    assert "$" not in public.shown
    await chat.slack.click(home, "pause")
    await until(lambda: "then a pause" in chat.slack.home().shown)
    assert world.engine.find(running.id).will_pause


async def test_members_of_a_listed_group_are_operators_for_as_long_as_they_are_members(world, chat):
    guest = chat.slack.outsider
    world.configure(operators=[chat.slack.add_group("oncall", [guest])])
    assert "No loop is live" in (await chat.ask("list", guest)).shown

    chat.slack.add_group("oncall", [chat.slack.operator])

    def lookups():
        return sum(call.method == "usergroups.users.list" for call in chat.slack.calls)

    before = lookups()
    await until(lambda: lookups() > before + 1)
    assert "Only Treadle's operators" in (await chat.ask("list", guest)).shown


async def test_every_registered_listener_refuses_a_non_operator(world, chat):
    slack, guest = chat.slack, chat.slack.outsider
    world.agent("ask 'A private question'")
    loop = await chat.settled(await chat.start("a private goal"))
    card = chat.card_now(loop)
    await slack.command("")
    form = await until(slack.modal)
    attempts = {
        "command": lambda: slack.command("start anything", user=guest),
        "action": lambda: slack.click(card, "stop", user=guest),
        "shortcut": lambda: slack.shortcut("start_loop", card, user=guest),
        "view": lambda: slack.submit({"goal": "anything"}, user=guest, view=form),
        "event app_mention": lambda: slack.say("@Treadle start anything", user=guest),
        "event message": lambda: slack.say("an answer", user=guest, thread_ts=card.ts),
        "event app_home_opened": lambda: slack.open_home(guest),
    }

    def shown_to_guest():
        seen = [*slack.ephemerals(guest), *slack.messages(slack.dm(guest)), slack.home(guest)]
        return [one.shown for one in seen if one]

    for route in registered_routes():
        before = len(shown_to_guest())
        await attempts[route]()
        await until(lambda before=before: len(shown_to_guest()) > before)

    assert all("Only" in text and "private" not in text for text in shown_to_guest())
    assert (world.engine.latest(), slack.modal(guest)) == ([loop], None)


def registered_routes():
    routes = []

    class Recorder:
        def __getattr__(self, kind):
            assert hasattr(AsyncApp, kind)
            return lambda name: (
                lambda _: routes.append(f"event {name}" if kind == "event" else kind)
            )

    class Anything:
        def __getattr__(self, _):
            return self

    Listeners.register(Anything(), Recorder())
    return routes
