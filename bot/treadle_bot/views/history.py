"""A loop's jobs, one after the other."""

from typing import assert_never

from treadle_bot.views.climbs import fate_of
from treadle_core.excerpts import one_line
from treadle_core.loop.evidence import CheckRun, Proof
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import (
    Advised,
    AgentEnd,
    Chosen,
    Crashed,
    Failed,
    HandedOver,
    Interrupted,
    NothingToDo,
    NotShipped,
    Obstructed,
    OverLimit,
    Prepared,
    Proved,
    Reflected,
    Refreshed,
    Reviewed,
    Shipped,
    Ticked,
    Weighed,
    WentBack,
)
from treadle_core.loop.shipments import Shipment
from treadle_core.store.reader import JobRecord
from treadle_core.units import count, number, usd

_ENDS = {
    "timed_out": "ran out of time",
    "interrupted": "interrupted",
    "out_of_money": "cut off by the budget",
    "rate_limited": "rate-limited, so not counted",
    "over_limit": "ended at a limit, so not counted",
    "outage": "the provider was down, so not counted",
}


def job_line(record: JobRecord, loop: Loop) -> str | None:
    """None for a job that is mere housekeeping."""
    match outcome := record.finished.outcome:
        case Prepared(baseline=baseline):
            start = f"Start · base {baseline.start.commit[:10]} · {_check(baseline.check)}"
            if reading := baseline.reading:
                return f"{start} · metric {number(reading.value)}, noise {number(reading.noise)}"
            return start
        case Obstructed(run=run, hosts=hosts):
            why = f"refused {', '.join(hosts)}" if hosts else "it lacks something"
            return f"Start · {one_line(run.command, 60)} {run.result} · {why}"
        case OverLimit(limit=limit):
            return f"Ended at the limit on {limit}"
        case Ticked():
            facts = (
                f"Tick {record.ticks_before + 1}",
                _end(outcome.end),
                None if outcome.notes.status == "in-progress" else f"says {outcome.notes.status}",
                f"breaks {count(len(outcome.breaches), 'guard')}" if outcome.breaches else None,
                _check(outcome.check) if outcome.check else None,
                f"{outcome.checkpoint.commit[:10]} ({outcome.checkpoint.stat} so far)",
                _cost(record),
                None if outcome.is_worth_weighing else _fate(loop, record.ticks_before + 1),
            )
            return " · ".join(filter(None, facts))
        case Proved(proof=proof):
            passed = proof.hidden_check_passed
            hidden = "" if passed is None else f" · hidden check {'passed' if passed else 'failed'}"
            return f"Proof of {proof.commit[:10]} · {_check(proof.run)}{hidden}{_value(proof)}"
        case Weighed():
            tick = record.ticks_before
            return f"Tick {tick} on a fresh checkout · {_fate(loop, tick) or 'not judged'}"
        case Reviewed(verdict=verdict, trouble=trouble):
            said = verdict.decision if verdict else f"no verdict: {trouble}"
            return f"Review · {said} · {_cost(record)}"
        case Advised(advice=advice):
            return f"Critique · {one_line(advice.text, 200) or 'no advice'} · {_cost(record)}"
        case Chosen(attempt=attempt, why=why):
            said = f"{attempt}: {one_line(why, 200)}" if attempt else "none made"
            return f"Choice between equals · {said} · {_cost(record)}"
        case Reflected(drafts=drafts):
            return f"Reflection · {count(len(drafts), 'lesson')} · {_cost(record)}"
        case Shipped(shipment=Shipment(pull_request=request)) if (
            request and request.state != "open"
        ):
            return f"Nothing pushed · the pull request is {request.state}"
        case Shipped(shipment=shipment):
            return f"Pushed {shipment.commit[:10]}"
        case NotShipped(detail=detail):
            return f"Not shipped · {detail}"
        case Refreshed(base=base, conflicts=conflicts):
            return f"Merged in {base.commit[:10]} · {count(len(conflicts), 'conflict')}"
        case WentBack(checkpoint=checkpoint):
            return f"Went back · {checkpoint.commit[:10]} ({checkpoint.stat})"
        case NothingToDo():
            return "Start · the check passes, so there is nothing to do"
        case Interrupted():
            return "Interrupted"
        case Failed(detail=detail):
            return f"Failed · {detail}"
        case HandedOver():
            return None
        case _:
            assert_never(outcome)


def _fate(loop: Loop, tick: int) -> str | None:
    trials = loop.climb.trials if loop.climb else ()
    return next((fate_of(trial) for trial in trials if trial.tick == tick), None)


def _value(proof: Proof) -> str:
    return "" if proof.value is None else f" · metric {number(proof.value)}"


def _cost(record: JobRecord) -> str:
    return usd(record.finished.cost.usd) if record.finished.cost else "cost unknown"


def _end(end: AgentEnd) -> str | None:
    return f"failed: {end.detail}" if isinstance(end, Crashed | Failed) else _ENDS.get(end.kind)


def _check(run: CheckRun | None) -> str:
    if run is None:
        return "no check"
    return f"check {run.result}" + (f", {run.failing} failing" if run.failing else "")
