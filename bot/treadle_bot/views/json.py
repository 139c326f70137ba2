"""Loops and ticks as the JSON that scripts rely on."""

from decimal import Decimal

from pydantic import JsonValue

from treadle_core.features.assistant.state import AssistantState
from treadle_core.features.metric.state import MetricProgress, progress_of
from treadle_core.features.plan.state import PlanSpec
from treadle_core.features.race.state import RaceState, Standings
from treadle_core.features.review.state import level_of, was_accepted_by_reviewers
from treadle_core.features.routines.state import link_of
from treadle_core.features.shipping.state import AwaitingMerge, ShippingState
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Ticked
from treadle_core.loop.states import Question, Waiting
from treadle_core.store.reader import JobRecord
from .network import awaited_hosts
from .plan import steps_data
from .proof import proof_data


def loop_data(loop: Loop) -> dict[str, JsonValue]:
    reason = loop.state.reason if isinstance(loop.state, Waiting) else None
    shipping, race, progress = loop[ShippingState], loop[RaceState], progress_of(loop)
    request, foremost = shipping.pull_request, race.foremost
    asked = foremost.question if foremost else None
    return {
        "id": loop.id,
        "state": loop.phase,
        "reason": loop.reason,
        "goal": loop.spec.goal,
        "check": loop.spec.check,
        "project": loop.spec.project.name if loop.spec.project else None,
        "ticks": loop.budget.ticks,
        "max_ticks": loop.budget.max_ticks,
        "cost_usd": _float(loop.cost),
        "unpriced_models": [*loop.budget.guessed_for],
        "max_cost_usd": float(loop.budget.max_cost),
        "verified": loop.is_verified,
        "proof": proof_data(loop, is_verified=loop.is_verified or _is_shipped_as_verified(loop)),
        "steps": steps_data(loop),
        "acceptance_tests": [test.path for test in loop.spec[PlanSpec].acceptance_tests],
        "answer": loop[AssistantState].answer or None,
        "title": loop[ShippingState].first_title or loop.account.title,
        "reviewed": was_accepted_by_reviewers(loop),
        "branch": loop.branch,
        "commit": loop.commit if loop.checkpoint else None,
        "place": loop.delivery.place if loop.delivery else None,
        "question": reason.text if isinstance(reason, Question) else asked,
        "choices": list(reason.choices) if isinstance(reason, Question) else [],
        "refused_hosts": [*(awaited_hosts(loop) or loop.refused_hosts)],
        "ignored_files": _ignored_files(loop),
        "sandbox": loop.spec.sandbox,
        "parent": loop.parent,
        "routine": link.routine if (link := link_of(loop)) else None,
        "review_level": level_of(loop).name,
        "shipped_commit": shipping.pushed_commit,
        "pull_request": request.url if request else None,
        "metric": _metric_data(progress) if progress else None,
        "race": _race_data(race.standings) if race.standings else None,
        "messages": [
            {"sender": message.sender, "text": message.text, "read_in_tick": message.read_in_tick}
            for message in loop.messages
        ],
    }


def _ignored_files(loop: Loop) -> list[JsonValue]:
    return [f"{loop.ignored.place}/{name}" for name in loop.ignored.names] if loop.ignored else []


def _metric_data(progress: MetricProgress) -> dict[str, JsonValue]:
    return {
        "command": progress.metric.command,
        "direction": "minimize" if progress.metric.minimize else "maximize",
        "target": _float(progress.metric.target),
        "start": float(progress.start.value),
        "noise": float(progress.start.noise),
        "best": float(progress.best),
        "ticks": [
            {"tick": t.tick, "value": _float(t.value), "kept": t.is_kept, "why": t.why_dropped}
            for t in progress.trials
        ],
    }


def _race_data(race: Standings) -> dict[str, JsonValue]:
    attempts: list[JsonValue] = [
        {
            **row.model_dump(include={"id", "round", "state", "reason", "ticks"}),
            **row.entrant.model_dump(),
            "cost_usd": _float(row.cost),
            "proved": row.is_proved,
            "metric": _float(row.value),
        }
        for row in race.rows
    ]
    return {
        "round": race.round,
        "winner": race.leader if race.is_won else None,
        "attempts": attempts,
    }


def _float(value: Decimal | None) -> float | None:
    return None if value is None else float(value)


def tick_data(record: JobRecord, tick: Ticked) -> dict[str, JsonValue]:
    cost = record.finished.cost
    return {
        "tick": record.ticks_before + 1,
        "ended_at": record.at.isoformat(timespec="seconds"),
        "end": tick.end.kind,
        "status": tick.notes.status,
        "commit": tick.checkpoint.commit,
        "check_passed": tick.check.passed if tick.check else None,
        "failing_tests": tick.check.failing if tick.check else None,
        "cost_usd": float(cost.usd) if cost else None,
        "output": tick.output,
    }


def _is_shipped_as_verified(loop: Loop) -> bool:
    return loop.waits_for(AwaitingMerge) and loop[ShippingState].evidence == "verified"
