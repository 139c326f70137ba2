"""Routines and races, through a real server."""

from decimal import Decimal

from tests.harness.processes import is_alive
from tests.harness.waiting import until
from tests.harness.world import CHECK
from treadle_bot.demo.slack_server.workspace import GENERAL
from treadle_core.features.race.state import RaceState
from treadle_core.features.routines.state import subject_of

EVERY_SECOND = "* * * * * *"


def in_channel(chat, words):
    return [one for one in chat.slack.messages() if words in one.shown]


async def test_an_issue_goes_from_label_to_merged_pull_request(world, hub, workspace):
    world.configure(projects={"shop": {"auto_merge": True}})
    world.agent("fix; claim done; report '{\"cost_usd\": 0.1}'")
    world.routine("worker", task="issues", schedule=EVERY_SECOND, channel=GENERAL)
    async with workspace.serving():
        issue = hub.open_issue("The app is broken", labelled_by="writer")
        await until(lambda: "agent-review" in issue.labels)
        [pull] = hub.pulls
        hub.check(hub.head(pull), "success")
        await until(lambda: issue.labels == ["agent-done"])
        [loop] = world.engine.latest()
        await workspace.card(loop, "Merged · verified")

        world.routine("auditor", task="audit", channel=GENERAL)
        await workspace.ask("routines run auditor")
        audit = await world.at_rest((await world.json("routines"))[0]["last_run"]["loops"][0])

    assert (issue.state, hub.git("show", "main:app.txt")) == ("closed", "fixed")
    assert (subject_of(audit).commit, audit.phase) == (hub.tip("main"), "done")
    [lock] = issue.said["comments"]
    assert lock["body"].endswith(f"`{loop.id}` has had its pull request merged.")


async def test_the_channel_hears_once_of_the_third_failure_and_gets_its_digest(world, workspace):
    world.project(check=CHECK, setup="false")
    world.agent("true")
    slack = workspace.slack
    world.routine("nightly", "Fix.", schedule=EVERY_SECOND, channel=GENERAL)
    world.routine("weekly", task="digest", channel=GENERAL)
    async with workspace.serving():
        [alarm] = await until(lambda: in_channel(workspace, "It keeps failing"))
        assert len(world.engine.latest()) == 3
        slack.faults.lose_reply("chat.postMessage")
        await workspace.ask("routines run weekly")
        [chart] = await until(lambda: [f for m in slack.messages() for f in m.files])
        await workspace.reply_to(slack.click(alarm, "routines"))
        await until(lambda: len(world.engine.latest()) > 3)

    [digest] = in_channel(workspace, "Digest of all loops")
    assert "3 failed" in digest.shown
    assert "nightly is paused" in digest.shown.replace("`", "")
    assert chart.image_type == "image/png"


async def test_a_race_of_four_keeps_its_budget_survives_a_kill_and_leaves_nothing(world, workspace):
    repo = world.project()
    world.agent("""
        (trap '' TERM; me=$BASHPID
        signal child-$TREADLE_ATTEMPT-$TICK $(identify $me); exec setsid sleep 600) &
        await child-$TREADLE_ATTEMPT-$TICK; progress; report '{"cost_usd": 0.4}'
        case $TREADLE_ATTEMPT/$TICK in
            */1) ;;
            3/2) await restarted; for n in 1 2 4; do await child-$n-2; done; fix;;
            *) sleep 600;;
        esac""")
    server = await workspace.spawn_server()
    race = await workspace.start(f"fix it --check {CHECK} --race 4 --max-cost 4")
    await until(lambda: len(world.runs()) == 8)
    server.kill()
    server.wait()
    world.release("restarted")
    await workspace.spawn_server()

    race = await workspace.settled(race)

    assert (race.is_verified, race[RaceState].standings.leader) == (True, f"{race.id}-3")
    assert race.cost == len(world.runs()) * Decimal("0.4") == Decimal("3.2")
    assert repo.read(race.branch, "work.txt") == "tick 1\ntick 2"
    children = [file.read_text() for file in world.traces.glob("child-?-?")]
    assert (len(children), any(map(is_alive, children))) == (8, False)
    [card] = workspace.slack.messages()
    assert (card.shown.count("stopped"), card.shown.count("won")) == (3, 1)
