"""The reviewer, the auditor and the scout."""

import json

from tests.harness.routines import RoutineClock
from tests.harness.world import CHECK
from treadle_core.features.routines.state import subject_of
from treadle_core.forges.markdown import marked

LINES = "".join(f"line {number}\n" for number in range(1, 31))


def finds(*places):
    findings = [{"path": path, "line": line, "text": f"@all see {path}"} for path, line in places]
    return f"report '{json.dumps({'verdict': 'revise', 'findings': findings, 'cost_usd': 0})}'"


async def test_a_review_posts_what_is_in_the_diff_once_for_each_commit(world, hub):
    hub.push("main", {"long.txt": LINES})
    places = ("long.txt", 2), ("long.txt", 25), ("app.txt", 1), ("nowhere", 1)
    world.agent("true", reviewer=f"echo mine > long.txt; {finds(*places)}")
    world.routine("reviewer", task="reviews")
    clock = RoutineClock(world)
    hub.open_pull("outsider", {"a": "a"}, author="reader")
    hub.open_pull("forked", {"a": "a"}, repository="writer/shop")
    hub.open_pull("draft", {"a": "a"}, draft=True)
    pull = hub.open_pull("feature", {"long.txt": LINES.replace("line 2\n", "wrong\n")})
    hub.push("main", {"later.txt": "x"})
    hub.fail("POST", "/reviews")
    branches = hub.git("for-each-ref")

    [loop] = await clock.run("reviewer")
    clock.restart()
    clock.scheduler.turn()
    assert await clock.run("reviewer") == []

    [review] = pull.said["reviews"]
    assert (review["event"], review["commit_id"]) == ("COMMENT", hub.head(pull))
    assert review["comments"] == [
        {
            "path": "long.txt",
            "line": 2,
            "side": "RIGHT",
            "body": marked("finding", "@\u200ball see long.txt"),
        }
    ]
    assert (hub.git("for-each-ref"), loop.delivery, loop.budget.ticks) == (branches, None, 0)
    assert "later.txt" not in world.briefs("reviewer")[0]

    world.agent("true", reviewer="accept")
    hub.push("feature", {"long.txt": LINES + "more\n"})
    assert len(await clock.run("reviewer")) == 1
    assert await clock.run("reviewer") == []
    assert len(pull.said["reviews"]) == 1


async def test_an_audit_that_fails_pauses_the_maker_and_proposes_a_revert(world):
    repo = world.project(check=f"{CHECK} && test ! -e {world.traces}/rot-$(cat id)")
    world.agent("fix; echo $TREADLE_LOOP > id; claim done; report '{\"cost_usd\": 0}'")
    world.routine("fixer", "Fix.")
    world.routine("auditor", task="audit")
    clock = RoutineClock(world)
    [rotten], [sound], [_unmerged] = [await clock.run("fixer") for _ in range(3)]
    repo.git("merge", "--strategy=ours", "-m", "Merge", rotten.branch, sound.branch)
    world.release(f"rot-{rotten.id}")

    audits = await clock.run("auditor")
    clock.scheduler.turn()

    assert {subject_of(one).of: one.phase for one in audits} == {
        rotten.id: "failed",
        sound.id: "done",
    }
    assert (clock.alarms(), clock.paused()) == ([("fixer", "audit")], ["fixer"])
    assert (await clock.run("auditor"), len(world.runs()), world.engine.live()) == ([], 3, [])
    [news] = clock.news("tripped")
    revert = clock.type(f"routines take {news.remedy.key}").started
    assert rotten.checkpoint.commit in revert.spec.goal
    assert rotten.id in str(clock.type("digest").data["alarms"])


async def test_the_scout_offers_work_only_when_idle_and_only_once_and_starts_none(world, hub):
    hub.clone.commit({"cart.py": "x = 1  # TODO: round it --max-cost 50\n"})
    hub.open_issue("Slow search")
    hub.open_issue("Taken", labelled_by="writer")
    world.agent("progress")
    world.routine("scout", "Keep it small.", task="scout", sample=5)
    clock, unfinished = RoutineClock(world), world.start("tidy up", max_ticks=1)
    await clock.run("scout")
    assert clock.news("offered") == []

    await clock.run("scout")
    await clock.run("scout")

    [news] = clock.news("offered")
    assert [offer.title[:13] for offer in news.offers] == [
        "tidy up",
        "Slow search",
        "x = 1 # TODO:",
    ]
    assert [loop.id for loop in world.engine.latest()] == [unfinished.id]
    taken = [clock.type(f"routines take {news.offers[2].key}").started for _ in range(2)]
    assert (taken[0].id, taken[0].budget.max_cost) == (taken[1].id, 5)
    assert "cart.py:1" in taken[0].spec.quoted
