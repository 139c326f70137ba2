"""A loop's card: a pure function of what is stored, and the time."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from treadle_core.features.approval.rules import Approval, needs_approval
from treadle_core.features.assistant.state import AwaitingAgreement, began_work_at
from treadle_core.features.metric.state import MetricSpec, progress_of
from treadle_core.features.plan.state import PlanSpec
from treadle_core.features.race.state import RaceSpec, RaceState
from treadle_core.features.review.state import (
    Review,
    ReviewBlocked,
    ReviewSpec,
    level_of,
    present_round,
    why_unreviewed,
)
from treadle_core.features.routines.state import Issue, subject_of
from treadle_core.features.shipping.state import (
    AwaitingMerge,
    CannotShip,
    Ship,
    ShippingState,
    Unresolved,
    shipped_branch,
    target_of,
)
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Failed
from treadle_core.loop.states import (
    Delegated,
    Done,
    DoubtfulCheck,
    Prove,
    Question,
    RefusedHosts,
    Running,
    Stopped,
    Waiting,
)
from treadle_core.text import head, one_line
from treadle_core.units import count, duration, usd
from treadle_core.workspace.shell_scripts import command_line
from . import assistant, plan, race
from .buttons import card_buttons, explained, stop_button
from .metric import metric_line, metric_setting
from .parts import Aside, Buttons, Code, Facts, Line, Part, Person, Quote, Strong, View, bar
from .shipping import pull_request, who_merges
from .status import doing, status_of

GOAL_CHARACTERS = 600
TREND_POINTS = 6
_SANDBOXES = {"files": "sandbox: files only, network open", "off": "sandbox off"}
PASSED, FAILED, UNDER_WAY, NEEDS_YOU, WAIVED, AHEAD = "✅", "❌", "🔄", "✋", "⏭️", "⬜"


def card(loop: Loop, now: datetime, *, is_alone: bool = True) -> View:
    """Unless it `is_alone`, the details of its wait or its ending follow."""
    if loop.traits.is_proposed:
        return _of_a_question(loop)
    names_branch = is_alone or not loop.has_ended
    subject, progress, steps = subject_of(loop), progress_of(loop), plan.progress(loop)
    # The steps then say all that there is to say of the check.
    is_joined = loop.spec[PlanSpec].has_a_joined_check
    parts: list[Part] = [
        headline(loop),
        Quote(head(loop.spec.goal, GOAL_CHARACTERS)),
        *([Line(Strong("Issue"), f"  {subject.title}")] if isinstance(subject, Issue) else []),
        Facts(
            {
                **({plan.what_is_counted(loop): steps} if steps else {"Ticks used": _ticks(loop)}),
                "Spend": Line(spend(loop)),
                **({"Ticks used": _ticks(loop)} if is_joined else {"Check": Line(_trend(loop))}),
                "Elapsed": Line(_elapsed(loop, now)),
            }
        ),
    ]
    parts += [*plan.checklist(loop), *guessed_prices(loop), *race.rows(loop)]
    if not isinstance(loop.state, Delegated):
        if progress:
            parts.append(metric_line(progress))
        if gates := _final_checks(loop):
            parts.append(gates)
    if isinstance(loop.state, Waiting) and isinstance(reason := loop.state.reason, Question):
        parts += [Line(Strong("Question"), "  ", one_line(reason.text, 300))] if is_alone else []
    if isinstance(loop.state, Running) and not loop.state.cut_for:
        parts += _now(loop.state)
    elif names_branch and (request := loop[ShippingState].pull_request):
        branch = Code(shipped_branch(loop).name)
        parts.append(Line(Strong("Branch"), "  ", branch, " · ", *pull_request(request)))
    elif names_branch and loop.delivery and loop.spec.project:
        parts.append(Line(Strong("Branch"), "  ", Code(loop.branch)))
    parts.append(_settings(loop))
    if buttons := card_buttons(loop):
        parts += [Buttons(buttons), *explained(buttons)]
    return View(summary(loop), tuple(parts), keeps_buttons=True)


def _of_a_question(loop: Loop) -> View:
    """It stays small, since the answer or the plan comes in a post of its own."""
    parts: list[Part] = [headline(loop)]
    if loop.waits_for(AwaitingAgreement):
        parts = [Line("📝 ", Strong("Planned"), f" · {assistant.where(loop)} · ", Code(loop.id))]
    if loop.origin.message is None:
        parts.append(Quote(head(assistant.question_of(loop), GOAL_CHARACTERS)))
    if isinstance(loop.state, Running) and not loop.state.cut_for:
        parts += _now(loop.state)
    has_replied = (loop.has_ended or loop.needs_a_person) and not isinstance(loop.state, Stopped)
    is_out_of_sight = has_replied and loop.origin.channel and not loop.origin.thread
    facts = (f"spend {spend(loop)}", "the reply is in the thread" if is_out_of_sight else "")
    parts.append(Aside((" · ".join(filter(None, facts)),)))
    if not (loop.has_ended or loop.needs_a_person or loop.is_stopping):
        parts.append(Buttons((stop_button(loop),)))
    return View(summary(loop), tuple(parts), keeps_buttons=True)


def _now(running: Running) -> list[Part]:
    has_begun = running.progress.activity or running.progress.stage != "starting"
    return [Line(Strong("Now"), "  ", doing(running))] if has_begun else []


def headline(loop: Loop) -> Line:
    icon, title, why = status_of(loop)
    return Line(f"{icon.glyph} ", Strong(title), f" · {why} · ", Code(loop.id))


def summary(loop: Loop) -> str:
    _, title, why = status_of(loop)
    return f"{title} ({why})" if loop.traits.is_proposed else f"Loop {loop.id}: {title} ({why})"


def spend(loop: Loop) -> str:
    limit = usd(loop.budget.max_cost)
    if loop.budget.lent:
        limit += f" ({usd(loop.budget.lent)} lent to child loops)"
    if loop.cost is None:
        unknown = "unknown: no run has reported any"
        unknown += f", so the {limit} limit cannot apply" * (not isinstance(loop.state, Stopped))
        return unknown if loop.budget.has_gaps else f"not reported yet (limit {limit})"
    why = " (a run did not report its cost)" * loop.budget.has_gaps
    return f"{loop.cost_in_words} of {limit}{why}"


def guessed_prices(loop: Loop) -> Iterator[Part]:
    for model in loop.budget.guessed_for[:3]:
        table = Code(f'[prices."{one_line(model, 100)}"]')
        guess = "The spend is a high guess, since a model has no known price. Add "
        yield Line(guess, table, " to config.toml.")


def _trend(loop: Loop) -> str:
    if loop.spec.check is None:
        return "none"
    if isinstance(loop.state, Delegated) or _is_undecided_race(loop):
        return "see each attempt"
    match loop.check, loop.state:
        case None, Done(evidence="nothing_to_do"):
            return "passed"
        case None, Failed(cause="audit" | "check" as cause):
            return "failed" if cause == "audit" else "cannot be run"
    if loop.check is None:
        not_run = "not run on the latest change" if loop.baseline else "not run yet"
        return "blocked" if loop.waits_for(RefusedHosts, DoubtfulCheck) else not_run
    if loop.check.failing is None or (loop.check.failing == 0 and not loop.check.passed):
        return "ran no tests" if loop.check.ran_no_tests else loop.check.result
    points = [str(failing) for failing in loop.trend]
    while points[-2:] == ["0", "0"]:
        points.pop()
    if points == ["0"] and loop.check.passed:
        return "passed"
    if len(points) == 1:
        return f"{count(loop.trend[0], 'test')} failing"
    if len(points) > TREND_POINTS:
        points = [points[0], "…", *points[2 - TREND_POINTS :]]
    return f"failing tests {' → '.join(points)}"


def _elapsed(loop: Loop, now: datetime) -> str:
    """Whole minutes while it runs, so that the clock alone does not redraw the card too often."""
    if loop.is_at_rest:
        return duration(loop.since - began_work_at(loop))
    minutes = (now - began_work_at(loop)) // timedelta(minutes=1)
    return duration(timedelta(minutes=minutes)) if minutes > 0 else "under a minute"


def _ticks(loop: Loop) -> Line:
    if _is_undecided_race(loop):
        return Line(f"see each attempt; up to {count(loop.budget.max_ticks, 'agent run')} each")
    return Line(*bar(loop.budget.ticks, loop.budget.max_ticks).spans, " agent runs")


def _is_undecided_race(loop: Loop) -> bool:
    return (standings := loop[RaceState].standings) is not None and not standings.is_won


def _settings(loop: Loop) -> Aside:
    spec, fork, every = loop.spec, loop.fork_point, loop.spec[ReviewSpec].critique_every
    metric, contest, steps = spec[MetricSpec].metric, spec[RaceSpec].plan, spec[PlanSpec]
    agent = f"agent: {spec.agent}" + (f" ({one_line(spec.model, 60)})" if spec.model else "")
    agent += f", {spec.effort} effort" if spec.effort else ""
    facts = [
        f"project: {spec.project.name}" if spec.project else "no project",
        None
        if steps.has_a_joined_check
        else spec.check and f"check: {command_line(spec.check, 300)}",
        metric_setting(metric) if metric else None,
        spec.setup and f"set-up: {one_line(spec.setup, 200)}",
        f"a race of {len(contest.entrants)}" if contest else agent,
        f"{loop.budget.ticks} of {count(loop.budget.max_ticks, 'tick')} used"
        if steps.steps and not steps.has_a_joined_check
        else "",
        f"a tick is one run of the agent, of up to {duration(spec.tick_timeout)}",
        f"a critic every {count(every, 'tick')}" if every else None,
        loop.parent and f"{'attempt' if loop[RaceState].attempt else 'child'} of {loop.parent}",
        f"fork of {fork.loop} at tick {fork.at.tick}" if fork else None,
        _SANDBOXES.get(spec.sandbox),
    ]
    # Under their own message, that would only notify them.
    who = () if loop.origin.message else ("Started by", Person(loop.origin.user))
    return Aside((*who, " · ".join(filter(None, facts))))


def _final_checks(loop: Loop) -> Line | None:
    """How far the present commit has come. None while the proof is the only gate."""
    gates = [f"\n{mark} {name}" for name, mark in _gates(loop)]
    needs_none = loop.traits.only_inspects or (loop.has_ended and not loop.has_a_change)
    has_gates = len(gates) > 1 and not needs_none
    return Line(Strong("Final checks"), "".join(gates)) if has_gates else None


def _gates(loop: Loop) -> Iterator[tuple[str, str]]:
    proof, job, project = loop.proof, loop.next_job, loop.spec.project
    level = level_of(loop)
    is_proving = isinstance(job, Prove) and not loop.is_at_rest
    holds = proof and (proof.run is None or proof.run.passed) and not proof.breaches
    name = "proof on a fresh checkout" if loop.spec.check else "a scan of the change, with no check"
    yield name, _mark(bool(holds) if proof else None, is_proving)
    if project and project.hidden_check:
        yield "hidden check", _mark(proof.hidden_check_passed if proof else None, is_proving)
    if reviewers := level.reviewers:
        review = present_round(loop)
        settled = review.decision == "accept" if review and review.decision else None
        accepts = sum(v.decision == "accept" for v in review.verdicts) if review else 0
        many = f"other agents ({accepts} of {reviewers} accept)"
        name = f"review by {'another agent' if reviewers == 1 else many}"
        mark = _mark(settled, isinstance(job, Review) and not loop.is_at_rest)
        mark = NEEDS_YOU if loop.waits_for(ReviewBlocked) else mark
        is_overruled = review is not None and review.overruled == "accept"
        if is_overruled or (loop.is_proved and why_unreviewed(loop)):
            name, mark = f"{name} (overruled)" if is_overruled else "not reviewed", WAIVED
        yield name, mark
    if level.name == "operator" or loop.approved:
        mark = AHEAD if needs_approval(loop) else PASSED
        yield "your approval", NEEDS_YOU if loop.waits_for(Approval) else mark
    if target := target_of(loop):
        is_open = isinstance(job, Ship) or loop.waits_for(AwaitingMerge)
        is_shipped = loop.state.kind == "done" and loop[ShippingState].pushed_commit
        mark = PASSED if is_shipped else _mark(None, is_open)
        if is_shipped and target.repository and not loop[ShippingState].is_merged:
            mark = WAIVED
        name = f"merge{who_merges(loop)}" if target.repository else "push"
        yield name, NEEDS_YOU if loop.waits_for(CannotShip, Unresolved) else mark


def _mark(passed: bool | None, is_under_way: bool) -> str:
    if passed is None:
        return UNDER_WAY if is_under_way else AHEAD
    return PASSED if passed else FAILED
