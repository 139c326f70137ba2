"""The reviewer, the auditor and the scout."""

import json

from tests.harness.crew import Shifts
from tests.harness.world import CHECK

LINES = "".join(f"line {number}\n" for number in range(1, 31))


def finds(*places):
    findings = [{"path": path, "line": line, "text": f"@all see {path}"} for path, line in places]
    return f"report '{json.dumps({'verdict': 'revise', 'findings': findings, 'cost_usd': 0})}'"


async def test_a_review_posts_what_is_in_the_diff_once_for_each_commit(world, hub):
    hub.push("main", {"long.txt": LINES})
    places = ("long.txt", 2), ("long.txt", 25), ("app.txt", 1), ("nowhere", 1)
    world.agent("true", reviewer=f"echo mine > long.txt; {finds(*places)}")
    world.routine("reviewer", task="reviews")
    shifts = Shifts(world)
    hub.open_pull("outsider", {"a": "a"}, author="reader")
    hub.open_pull("forked", {"a": "a"}, repository="writer/shop")
    hub.open_pull("draft", {"a": "a"}, draft=True)
    pull = hub.open_pull("feature", {"long.txt": LINES.replace("line 2\n", "wrong\n")})
    hub.push("main", {"later.txt": "x"})
    hub.fail("POST", "/reviews")
    branches = hub.git("for-each-ref")

    [loop] = await shifts.run("reviewer")
    shifts.restart()
    shifts.crew.turn()
    assert await shifts.run("reviewer") == []

    [review] = pull.said["reviews"]
    assert (review["event"], review["commit_id"]) == ("COMMENT", hub.head(pull))
    assert review["comments"] == [
        {"path": "long.txt", "line": 2, "side": "RIGHT", "body": "@\u200ball see long.txt"}
    ]
    assert (hub.git("for-each-ref"), loop.delivery, loop.budget.ticks) == (branches, None, 0)
    assert "later.txt" not in world.briefs("reviewer")[0]

    world.agent("true", reviewer="accept")
    hub.push("feature", {"long.txt": LINES + "more\n"})
    assert len(await shifts.run("reviewer")) == 1
    assert await shifts.run("reviewer") == []
    assert len(pull.said["reviews"]) == 1


async def test_an_audit_that_fails_pauses_the_maker_and_proposes_a_revert(world):
    repo = world.project(check=f"{CHECK} && test ! -e {world.traces}/rot-$(cat id)")
    world.agent("fix; echo $TREADLE_LOOP > id; claim done; report '{\"cost_usd\": 0}'")
    world.routine("fixer", "Fix.")
    world.routine("auditor", task="audit")
    shifts = Shifts(world)
    [rotten], [sound], [_unmerged] = [await shifts.run("fixer") for _ in range(3)]
    repo.git("merge", "--strategy=ours", "-m", "Merge", rotten.branch, sound.branch)
    world.release(f"rot-{rotten.id}")

    audits = await shifts.run("auditor")
    shifts.crew.turn()

    assert {one.matter.of: one.phase for one in audits} == {rotten.id: "failed", sound.id: "done"}
    assert (shifts.alarms(), shifts.paused()) == ([("fixer", "audit")], ["fixer"])
    assert (await shifts.run("auditor"), len(world.runs()), world.engine.live()) == ([], 3, [])
    [news] = shifts.news("tripped")
    revert = shifts.type(f"routines take {news.remedy.key}").started
    assert rotten.checkpoint.commit in revert.spec.goal
    assert rotten.id in str(shifts.type("digest").data["alarms"])


async def test_the_scout_offers_work_only_when_idle_and_only_once_and_starts_none(world, hub):
    hub.clone.commit({"cart.py": "x = 1  # TODO: round it --max-cost 50\n"})
    hub.open_issue("Slow search")
    hub.open_issue("Taken", labelled_by="writer")
    world.agent("progress")
    world.routine("scout", "Keep it small.", task="scout", sample=5)
    shifts, unfinished = Shifts(world), world.start("tidy up", max_ticks=1)
    await shifts.run("scout")
    assert shifts.news("offered") == []

    await shifts.run("scout")
    await shifts.run("scout")

    [news] = shifts.news("offered")
    assert [offer.title[:13] for offer in news.offers] == [
        "tidy up",
        "Slow search",
        "x = 1 # TODO:",
    ]
    assert [loop.id for loop in world.engine.latest()] == [unfinished.id]
    taken = [shifts.type(f"routines take {news.offers[2].key}").started for _ in range(2)]
    assert (taken[0].id, taken[0].budget.max_cost) == (taken[1].id, 5)
    assert "cart.py:1" in taken[0].spec.quoted
