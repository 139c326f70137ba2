"""Runs an agent for one tiny request, so that a bad key is found before the first loop."""

from collections.abc import Iterator
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

from treadle_core.admin.dry_run import try_a_tick
from treadle_core.config.settings import Settings
from treadle_core.engine.projects import choose_agent
from treadle_core.jobs.job_input import AnyAgent
from treadle_core.loop.outcomes import (
    Crashed,
    Failed,
    Outage,
    OutOfMoney,
    RateLimited,
    Returned,
    Ticked,
)
from treadle_core.loop.spec import Spec
from treadle_core.units import usd
from .diagnosis import Diagnosis, failed, ok, skipped, warning

_GOAL = "This is only a test of the connection. Use no tool, answer OK, and end your turn."
# With this, the gateway lets one request through, and allows its reply a few words.
_MAX_COST = Decimal("0.001")
_TIME = timedelta(minutes=2)
_LOOK = "See what it printed, and correct its table in config.toml."


def try_out(name: str, agent: AnyAgent, settings: Settings) -> Iterator[Diagnosis]:
    """With each model that a project would give it."""
    config = settings.config
    projects = config.projects.values() or [None]
    models = dict.fromkeys(choose_agent(name, None, project, config)[1] for project in projects)
    for model in models:
        check = f"agent {name}" + f" with {model or 'its usual model'}" * (len(models) > 1)
        yield _try_model(check, name, model, agent, settings)


def _try_model(
    check: str, name: str, model: str | None, agent: AnyAgent, settings: Settings
) -> Diagnosis:
    if agent.command and not Path(agent.command[0]).is_absolute():
        return skipped(check, "It is part of a repository, so it is not tried with its provider.")
    spec = Spec(goal=_GOAL, agent=name, model=model, tick_timeout=_TIME)
    finished = try_a_tick(spec.sandboxed_as(settings.config.sandbox), settings, agent, _MAX_COST)
    outcome, cost = finished.outcome, finished.cost
    end, output = (outcome.end, outcome.output) if isinstance(outcome, Ticked) else (outcome, "")
    match end:
        case Failed(detail=detail):
            cause, _, advice = detail.replace(", then resume", "").partition(". ")
            return failed(check, f"{cause.rstrip('.')}.", advice or _LOOK, end.output or output)
        case RateLimited() | Outage():
            said = end.detail if isinstance(end, Outage) else "It is over its rate limit."
            return failed(check, "The provider gave no reply.", "Check its address, or wait.", said)
        case OutOfMoney(daily=True) if not (cost and cost.usd):
            return skipped(check, "Today's limit is spent, so it was not tried.")
        case _ if cost and cost.guessed_for:
            fix = f'Add [prices."{cost.guessed_for[0]}"] to config.toml.'
            return warning(check, "It works, but its model has no known price.", fix)
        case _ if cost and cost.usd and cost.metered:
            return ok(check, f"its provider answered, for {usd(cost.usd)}")
        case Returned() | OutOfMoney():
            return ok(check, "it ran to its end")
        case _:
            why = end.detail if isinstance(end, Crashed) else "It did not finish in time."
            return failed(check, why, _LOOK, output)
