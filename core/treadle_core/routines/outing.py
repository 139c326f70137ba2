"""One run of a routine, while it looks for work."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from treadle_core.config.schema import ProjectConfig
from treadle_core.config.settings import Settings
from treadle_core.engine.engine import Engine
from treadle_core.engine.projects import choose_project
from treadle_core.fleet.bulletins import News
from treadle_core.loop.budget import Budget
from treadle_core.loop.duties import Matter
from treadle_core.loop.shipments import Target
from treadle_core.loop.spec import Spec
from treadle_core.refusal import Refused
from treadle_core.routines.routine import Routine
from treadle_core.shipping.access import Access
from treadle_core.shipping.target import github_target

if TYPE_CHECKING:
    from treadle_core.shipping.api import Api, Cache

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Found:
    loops: tuple[tuple[Spec, Budget], ...] = ()
    news: News | None = None
    # Why there is neither.
    why_not: str = ""


@dataclass
class Outing:
    engine: Engine
    routine: Routine
    now: datetime
    # GitHub's earlier answers. Asking again about one that still holds is free of its rate limit.
    pages: "Cache"

    @cached_property
    def settings(self) -> Settings:
        return self.engine.settings.strict()

    @cached_property
    def project(self) -> tuple[str, ProjectConfig]:
        routine = self.routine
        if found := choose_project(
            routine.request, self.settings.config, routine.channel, self.engine.git
        ):
            return found
        raise Refused(f"`task: {routine.task}` needs a project. Add `project:` to the file.")

    @cached_property
    def target(self) -> Target | None:
        """None for a project that is not on GitHub."""
        return github_target(self.project[1], self.engine.git, Access.find(self.settings))

    def require_github(self) -> tuple[Target, str]:
        if self.target is None or self.target.github is None:
            raise Refused(f"`task: {self.routine.task}` needs a project that is on GitHub.")
        return self.target, self.target.github

    def ask(self, question: "Callable[[Api], Awaitable[Answer]]") -> Answer:
        return Access.find(self.settings).ask(question, self.pages)

    def plan(self, matter: Matter | None = None, **changes: object) -> tuple[Spec, Budget]:
        """The file's own loop, with these changes to what it asks for."""
        spec, budget = self.engine.plan(self.routine.request.but(**changes))
        limit = min(budget.max_cost, self.routine.daily_cost)
        return spec.but(duty=self.routine.duty(matter)), budget.but(max_cost=limit)
