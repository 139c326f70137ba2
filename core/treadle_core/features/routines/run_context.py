"""What a routine's task is given while it looks for work, and what it returns."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TypeVar

from treadle_core.config.schema import ProjectConfig
from treadle_core.config.settings import Settings
from treadle_core.engine.engine import Engine
from treadle_core.engine.projects import choose_project
from treadle_core.engine.request import Request
from treadle_core.errors import Refused
from treadle_core.features.shipping.options import from_the_remotes_base
from treadle_core.forges.github.api import Api, Cache
from treadle_core.forges.github.forge import GitHub
from treadle_core.forges.model import ShipTarget
from treadle_core.forges.target import hosted_target
from treadle_core.loop.budget import Budget
from treadle_core.loop.spec import Spec
from .records import NoticeContent
from .routine import Routine, RoutineFiles
from .state import PullReview, RoutineSpec, RoutineSubject

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Found:
    loops: tuple[tuple[Spec, Budget], ...] = ()
    news: NoticeContent | None = None
    # Why there is neither.
    why_not: str = ""


@dataclass
class RunContext:
    engine: Engine
    routine_files: RoutineFiles
    routine: Routine
    now: datetime
    # GitHub's earlier answers. Asking again about one that still holds is free of its rate limit.
    pages: Cache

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
    def target(self) -> ShipTarget | None:
        """None for a project that is not on GitHub."""
        return hosted_target(self.project[1], self.engine.git, GitHub.find(self.settings))

    def require_github(self) -> tuple[ShipTarget, str]:
        if self.target is None or self.target.repository is None:
            raise Refused(f"`task: {self.routine.task}` needs a project that is on GitHub.")
        return self.target, self.target.repository

    def ask(self, question: Callable[[Api], Awaitable[Answer]]) -> Answer:
        repository = self.target.repository if self.target else None
        return GitHub.find(self.settings).ask(repository, question, self.pages)

    def plan(self, subject: RoutineSubject | None = None, **changes: object) -> tuple[Spec, Budget]:
        """The file's own loop, with these changes to what it asks for."""
        asked = Request.model_validate(self.routine.request.model_dump() | changes)
        spec, budget = self.engine.plan(asked)
        if spec.project and spec.project.is_local and not isinstance(subject, PullReview):
            spec = from_the_remotes_base(spec, self.settings, self.engine.git)
        limit = min(budget.max_cost, self.routine.daily_cost)
        return spec.having(RoutineSpec(link=self.routine.link(subject))), budget.but(max_cost=limit)
