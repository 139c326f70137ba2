"""Proves a sample of merged results again, with nothing left from the loops that made them."""

import random
from datetime import timedelta
from itertools import islice

from treadle_core.features.routines.records import Alarm, Offer
from treadle_core.features.routines.run_context import Found, RunContext
from treadle_core.features.routines.state import Audit, RoutineSpec, subject_of
from treadle_core.features.routines.store import RoutineStore
from treadle_core.features.shipping.state import ShippingState, target_of
from treadle_core.forges.github.models import Pull
from treadle_core.loop.budget import Budget
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Failed
from treadle_core.loop.spec import Spec
from treadle_core.text import one_line

LOOKS_BACK = timedelta(days=30)


def find(context: RunContext) -> Found:
    with context.engine.store.read() as store:
        routines = RoutineStore(store)
        ended = routines.ended_as("done", context.project[0], since=context.now - LOOKS_BACK)
        results = [
            loop
            for loop in ended
            if _is_a_result(loop) and not routines.states_about(Audit(of=loop.id, commit="").key)
        ]
    random.shuffle(results)
    merged = ((loop, audit) for loop in results if (audit := _as_merged(context, loop)))
    loops = tuple(_plan(context, *pair) for pair in islice(merged, context.routine.sample))
    return Found(loops=loops, why_not="no merged result is left to audit")


def alarm_for(audit: Loop, result: Loop) -> tuple[Alarm, Offer | None] | None:
    """None if the result has held."""
    subject = subject_of(audit)
    assert isinstance(subject, Audit)
    assert result.spec.project
    if not isinstance(failed := audit.state, Failed):
        return None
    request = result[ShippingState].pull_request
    what = f"loop {result.id} (“{one_line(result.spec.goal, 80)}”)"
    if failed.cause != "audit":
        text = f"Whether {what} still holds is unknown: its audit could not run. {failed.detail}"
        return Alarm(wire="unknown", text=text, output=failed.output), None
    change = f"pull request #{request.number}" if request else f"the commits of {result.branch}"
    revert = Offer(
        key=f"revert-{result.id}",
        title=f"Revert {change}",
        why=failed.detail,
        goal=f"Revert {change}, which ends at commit {subject.commit}. Change nothing else.",
        project=result.spec.project.name,
        ship=target_of(result) is not None,
    )
    text = f"The merged result of {what} fails when it is proved again. {failed.detail}"
    return Alarm(wire="audit", text=text, output=failed.output), revert


def _is_a_result(loop: Loop) -> bool:
    return loop.has_a_change and loop.spec.check is not None and not loop.traits.only_inspects


def _as_merged(context: RunContext, loop: Loop) -> Audit | None:
    assert loop.spec.project
    shipping = loop[ShippingState]
    if (request := shipping.pull_request) and (target := target_of(loop)):
        if not shipping.is_merged:
            return None
        path = f"/repos/{target.repository}/pulls/{request.number}"
        landed = context.ask(lambda api: api.get(Pull, path)).merge_commit_sha
        return Audit(of=loop.id, commit=landed, target=target) if landed else None
    project, commit = loop.spec.project, loop.commit
    is_in = ("merge-base", "--is-ancestor", commit, context.project[1].base or "HEAD")
    if project.is_local and context.engine.git.maybe("-C", project.repo, *is_in) is not None:
        return Audit(of=loop.id, commit=commit)
    return None


def _plan(context: RunContext, result: Loop, audit: Audit) -> tuple[Spec, Budget]:
    spec = Spec(
        goal=f"Audit loop {result.id}",
        project=result.spec.project,
        base=None if audit.target else audit.commit,
        check=result.spec.check,
        setup=result.spec.setup,
    ).sandboxed_as(context.settings.config.sandbox)
    spec = spec.having(RoutineSpec(link=context.routine.link(audit)))
    return spec, Budget(max_ticks=1, max_cost=context.routine.daily_cost)
