"""A loop's jobs, one after the other."""

from typing import assert_never

from treadle_bot.views.reports import diffstat
from treadle_core.loop.evidence import CheckRun
from treadle_core.loop.outcomes import (
    AgentEnd,
    Crashed,
    Failed,
    HandedOver,
    Interrupted,
    Prepared,
    Proved,
    Ticked,
    WentBack,
)
from treadle_core.store.reader import JobRecord
from treadle_core.units import usd

_ENDS = {
    "timed_out": "ran out of time",
    "interrupted": "interrupted",
    "out_of_money": "cut off by the budget",
    "rate_limited": "rate-limited, so not counted",
    "outage": "the provider was down, so not counted",
}


def job_line(record: JobRecord) -> str | None:
    """None for a job that is mere housekeeping."""
    match outcome := record.finished.outcome:
        case Prepared(baseline=baseline):
            return f"Start · base {baseline.start.commit[:10]} · {_check(baseline.check)}"
        case Ticked():
            cost = record.finished.cost
            facts = (
                f"Tick {record.ticks_before + 1}",
                _end(outcome.end),
                None if outcome.notes.status == "in-progress" else f"says {outcome.notes.status}",
                _check(outcome.check) if outcome.check else None,
                f"{outcome.checkpoint.commit[:10]} ({diffstat(outcome.checkpoint.stat)})",
                usd(cost.usd) if cost else "cost unknown",
            )
            return " · ".join(filter(None, facts))
        case Proved(proof=proof):
            return f"Proof of {proof.commit[:10]} · {_check(proof.run)}"
        case WentBack(checkpoint=checkpoint):
            return f"Went back · {checkpoint.commit[:10]} ({diffstat(checkpoint.stat)})"
        case Interrupted():
            return "Interrupted"
        case Failed(detail=detail):
            return f"Failed · {detail}"
        case HandedOver():
            return None
        case _:
            assert_never(outcome)


def _end(end: AgentEnd) -> str | None:
    return f"failed: {end.detail}" if isinstance(end, Crashed | Failed) else _ENDS.get(end.kind)


def _check(run: CheckRun | None) -> str:
    if run is None:
        return "no check"
    return f"check {run.result}" + (f", {run.failing} failing" if run.failing else "")
