"""Proves a sample of merged results again, with nothing left from the loops that made them."""

import random
from datetime import timedelta
from itertools import islice

from treadle_core.excerpts import one_line
from treadle_core.fleet.records import Alarm, Offer
from treadle_core.loop.budget import Budget
from treadle_core.loop.duties import Audit
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Failed
from treadle_core.loop.spec import Spec
from treadle_core.routines.outing import Found, Outing
from treadle_core.shipping.shapes import Pull

LOOKS_BACK = timedelta(days=30)


def find(outing: Outing) -> Found:
    with outing.engine.store.read() as store:
        ended = store.census.ended_as("done", outing.project[0], since=outing.now - LOOKS_BACK)
        results = [
            loop
            for loop in ended
            if _is_a_result(loop)
            and not store.census.states_about(Audit(of=loop.id, commit="").subject)
        ]
    random.shuffle(results)
    merged = ((loop, audit) for loop in results if (audit := _as_merged(outing, loop)))
    loops = tuple(_plan(outing, *pair) for pair in islice(merged, outing.routine.sample))
    return Found(loops=loops, why_not="no merged result is left to audit")


def alarm_for(audit: Loop, result: Loop) -> tuple[Alarm, Offer | None] | None:
    """None if the result has held."""
    assert isinstance(audit.matter, Audit)
    assert result.spec.project
    if not isinstance(failed := audit.state, Failed):
        return None
    request, what = result.pull_request, f"loop {result.id} (“{one_line(result.spec.goal, 80)}”)"
    if failed.cause != "audit":
        text = f"Whether {what} still holds is unknown: its audit could not run. {failed.detail}"
        return Alarm(wire="unknown", text=text, output=failed.output), None
    change = f"pull request #{request.number}" if request else f"the commits of {result.branch}"
    revert = Offer(
        key=f"revert-{result.id}",
        title=f"Revert {change}",
        why=failed.detail,
        goal=f"Revert {change}, which ends at commit {audit.matter.commit}. Change nothing else.",
        project=result.spec.project.name,
        ship=result.spec.ship is not None,
    )
    text = f"The merged result of {what} fails when it is proved again. {failed.detail}"
    return Alarm(wire="audit", text=text, output=failed.output), revert


def _is_a_result(loop: Loop) -> bool:
    return loop.has_a_change and loop.spec.check is not None and not loop.only_inspects


def _as_merged(outing: Outing, loop: Loop) -> Audit | None:
    assert loop.checkpoint
    assert loop.spec.project
    if (request := loop.pull_request) and (target := loop.spec.ship):
        path = f"/repos/{target.github}/pulls/{request.number}"
        landed = loop.is_merged and outing.ask(lambda api: api.get(Pull, path)).merge_commit_sha
        return Audit(of=loop.id, commit=landed, target=target) if landed else None
    project, commit = loop.spec.project, loop.checkpoint.commit
    is_in = ("merge-base", "--is-ancestor", commit, outing.project[1].base or "HEAD")
    if project.is_local and outing.engine.git.maybe("-C", project.repo, *is_in) is not None:
        return Audit(of=loop.id, commit=commit)
    return None


def _plan(outing: Outing, result: Loop, audit: Audit) -> tuple[Spec, Budget]:
    spec = Spec(
        goal=f"Audit loop {result.id}",
        project=result.spec.project,
        base=None if audit.target else audit.commit,
        check=result.spec.check,
        setup=result.spec.setup,
        duty=outing.routine.duty(audit),
    ).sandboxed_as(outing.settings.config.sandbox)
    return spec, Budget(max_ticks=1, max_cost=outing.routine.daily_cost)
