"""The line that each of a loop's jobs has in its log."""

from typing import assert_never

from treadle_core.features.assistant.state import AssistantState
from treadle_core.features.metric.rules import is_worth_measuring
from treadle_core.features.plan.state import PlanSpec
from treadle_core.loop.evidence import CheckRun, Proof, StepsRun
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import (
    AgentEnd,
    Crashed,
    Failed,
    HandedOver,
    Interrupted,
    Obstructed,
    OverLimit,
    Prepared,
    Proved,
    Ticked,
    WentBack,
)
from treadle_core.store.reader import JobRecord
from treadle_core.text import one_line
from treadle_core.units import count, number
from .hooks import cost_of, describe_outcome
from .metric import result_of_tick

_ENDS = {
    "timed_out": "ran out of time",
    "interrupted": "interrupted",
    "out_of_money": "cut off by the budget",
    "rate_limited": "rate-limited, so not counted",
    "over_limit": "ended at a limit, so not counted",
    "outage": "the provider was down, so not counted",
}


_CoreOutcome = (
    Prepared
    | Obstructed
    | OverLimit
    | Ticked
    | Proved
    | WentBack
    | Interrupted
    | Failed
    | HandedOver
)


def job_line(record: JobRecord, loop: Loop) -> str | None:
    return describe_outcome(record.finished.outcome, record, loop)


@describe_outcome.register
def _(outcome: _CoreOutcome, record: JobRecord, loop: Loop) -> str | None:
    match outcome:
        case Prepared(baseline=baseline, check_of_given=given):
            base = f"base {baseline.start.commit[:10]}"
            if outcome.steps and (loop.traits.is_proposed or loop[AssistantState].agreed_by):
                return f"Plan tried on {base} · before any work, {_steps(outcome.steps)}"
            has_no_other = outcome.steps and loop.spec[PlanSpec].has_a_joined_check
            start = f"Start · {base}" + f" · {_check(given or baseline.check)}" * (not has_no_other)
            start += f" · {_steps(outcome.steps)}" if outcome.steps else ""
            if reading := baseline.reading:
                return f"{start} · metric {number(reading.value)}, noise {number(reading.noise)}"
            return start
        case Obstructed(run=run, hosts=hosts, detail=detail):
            why = f"refused {', '.join(hosts)}" if hosts else detail
            return f"Start · {one_line(run.command, 60)} {run.result} · {why}"
        case OverLimit(limit=limit):
            return f"Ended at the limit on {limit}"
        case Ticked():
            tick = record.ticks_before + 1
            facts = (
                f"Tick {tick}",
                _end(outcome.end),
                None if outcome.notes.status == "in-progress" else f"says {outcome.notes.status}",
                one_line(outcome.breaches[0], 100) if outcome.breaches else None,
                _check(outcome.check) if outcome.check else None,
                _steps(outcome.steps) if outcome.steps else None,
                f"{outcome.checkpoint.commit[:10]} ({outcome.checkpoint.stat} so far)",
                cost_of(record),
                None if is_worth_measuring(outcome) else result_of_tick(loop, tick),
            )
            return " · ".join(filter(None, facts))
        case Proved(proof=proof):
            passed = proof.hidden_check_passed
            concerns = f" · {count(len(proof.concerns), 'concern')}" if proof.concerns else ""
            hidden = "" if passed is None else f" · hidden check {'passed' if passed else 'failed'}"
            check = "failed" if proof.breaches and not proof.run else _check(proof.run)
            found = f"{check}{hidden}{_value(proof)}{concerns}"
            found += f" · {_steps(proof.steps)}" if proof.steps else ""
            found += f" · {one_line(proof.breaches[0], 100)}" if proof.breaches else ""
            return f"Proof of {proof.commit[:10]} · {found}"
        case WentBack(checkpoint=checkpoint):
            return f"Went back · {checkpoint.commit[:10]} ({checkpoint.stat})"
        case Interrupted():
            return "Interrupted"
        case Failed(detail=detail):
            return f"Failed · {detail}"
        case HandedOver():
            return None
        case _:
            assert_never(outcome)


def _steps(steps: StepsRun) -> str:
    checked = [run.passed for run in steps.runs if run]
    passing = f"{sum(checked)} of {len(checked)} pass" if checked else "none"
    return f"steps' checks: {passing}"


def _value(proof: Proof) -> str:
    return "" if proof.value is None else f" · metric {number(proof.value)}"


def _end(end: AgentEnd) -> str | None:
    return f"failed: {end.detail}" if isinstance(end, Crashed | Failed) else _ENDS.get(end.kind)


def _check(run: CheckRun | None) -> str:
    if run is None:
        return "no check"
    return f"check {run.result}" + (
        f", {run.failing} failing" if run.failing and run.exit_code else ""
    )
