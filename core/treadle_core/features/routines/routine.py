"""A routine as its file defines it."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Literal

from treadle_core.engine.request import Request
from treadle_core.features.metric.options import MetricOptions
from treadle_core.frozen import Frozen
from treadle_core.origin import Origin
from .schedule import Schedule
from .state import RoutineLink, RoutineSubject

Task = Literal["goal", "issues", "reviews", "audit", "scout", "digest"]


class Routine(Frozen):
    name: str
    schedule: Schedule
    channel: str
    task: Task = "goal"
    daily_cost: Decimal = Decimal(10)
    when: Literal["red", "always"] = "red"
    # How many pull requests, results or offers one run takes on at most.
    sample: int = 3
    request: Request

    @property
    def origin(self) -> Origin:
        return Origin(user=f"routine {self.name}", channel=self.channel)

    def link(self, subject: RoutineSubject | None = None) -> RoutineLink:
        return RoutineLink(
            routine=self.name,
            daily_cost=self.daily_cost,
            timezone=self.schedule.timezone,
            only_if_red=self.task == "goal"
            and self.when == "red"
            and not self.request[MetricOptions].metric,
            subject=subject,
        )


class BadFile(Frozen):
    name: str
    problem: str
    channel: str | None = None


# Reads the files as they stand now.
RoutineFiles = Callable[[], Sequence[Routine | BadFile]]
