"""What a loop was asked to do. It is fixed at the start."""

from datetime import timedelta
from typing import Literal, Self

from treadle_core.frozen import Frozen
from treadle_core.loop.duties import Duty
from treadle_core.loop.levels import Floor
from treadle_core.loop.metrics import Metric
from treadle_core.loop.race.field import Field
from treadle_core.loop.shipments import Target

Level = Literal["full", "files", "off"]


class Project(Frozen):
    name: str
    repo: str
    # What its memories and lessons are filed under.
    scope: str = ""
    check: str | None = None
    protect: tuple[str, ...] = ()
    release: tuple[str, ...] = ()
    copied: tuple[str, ...] = ()
    workdir: str = "."
    sensitive: tuple[str, ...] = ()
    hidden_check: str | None = None

    @property
    def is_local(self) -> bool:
        return self.repo.startswith("/")


class Spec(Frozen):
    goal: str
    project: Project | None = None
    base: str | None = None
    check: str | None = None
    # None stands for what the project's files imply, and "" for no set-up at all.
    setup: str | None = None
    agent: str = "claude"
    model: str | None = None
    tick_timeout: timedelta = timedelta(minutes=30)
    sandboxed: bool = True
    # Whether the sandbox also gives it its own network and processes.
    has_namespaces: bool = False
    # The operator wrote the check for this goal, so its turning green can stand for "done".
    has_own_check: bool = False
    # What was said where the loop was asked for, by anyone. It informs, and does not command.
    quoted: str = ""
    # Names in the loop's folder of attachments.
    files: tuple[str, ...] = ()
    critique_every: int | None = None
    review: Floor = "none"
    # These two also play the critic. With none, the loop's own do, in a fresh context.
    reviewer: str | None = None
    reviewer_model: str | None = None
    ship: Target | None = None
    metric: Metric | None = None
    field: Field | None = None
    duty: Duty | None = None

    @property
    def sandbox(self) -> Level:
        return "full" if self.has_namespaces else "files" if self.sandboxed else "off"

    def sandboxed_as(self, level: Level) -> Self:
        return self.but(sandboxed=level != "off", has_namespaces=level == "full")

    @property
    def repo(self) -> str | None:
        return self.project.repo if self.project else None

    @property
    def workdir(self) -> str:
        return self.project.workdir if self.project else "."

    @property
    def second_check(self) -> str | None:
        """The project's check, where this loop runs a different one."""
        usual = self.project.check if self.project else None
        return usual if self.check and usual != self.check else None
