"""What a loop was asked to do. It is fixed at the start."""

from collections.abc import Mapping
from datetime import timedelta
from typing import NamedTuple, Self

from pydantic import Field

from treadle_core.effort import Effort
from treadle_core.frozen import Extensible, Frozen
from treadle_core.sandbox_level import SandboxLevel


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


class Identity(Frozen):
    name: str
    email: str

    def __str__(self) -> str:
        return f"{self.name} <{self.email}>"


class Heir(NamedTuple):
    """A loop that is made from the spec of another."""

    # Otherwise it works for that loop, and spends its money.
    is_independent: bool
    has_the_same_goal: bool
    # Whose gates it must pass. None if it leaves them to the other loop.
    gates_of: "Spec | None"


class SpecPart(Frozen):
    """What a feature adds to every spec."""

    @property
    def commands(self) -> tuple[str, ...]:
        """Those that it runs in a checkout. They are set up for and protected like the check."""
        return ()

    @property
    def checks(self) -> tuple[str, ...]:
        """Further commands that must pass."""
        return ()

    @property
    def agents(self) -> tuple[str, ...]:
        """Those that it runs beside the loop's own."""
        return ()

    def left_to(self, heir: Heir) -> Self:
        return self


class Spec(Extensible):
    parts: Mapping[type[Frozen], SpecPart] = Field(default_factory=dict, exclude=True)
    goal: str
    project: Project | None = None
    base: str | None = None
    check: str | None = None
    # None stands for what the project's files imply, and "" for no set-up at all.
    setup: str | None = None
    agent: str = "claude"
    model: str | None = None
    effort: Effort | None = None
    tick_timeout: timedelta = timedelta(minutes=30)
    sandboxed: bool = True
    # Whether the sandbox also gives it its own network and processes.
    has_namespaces: bool = False
    # The operator wrote the check for this goal, so its turning green can stand for "done".
    has_own_check: bool = False
    # An agent wrote some of its commands, so nothing that they leave is shared with other loops.
    is_drafted: bool = False
    # What was said where the loop was asked for, by anyone. It informs, and does not command.
    quoted: str = ""
    # Names in the loop's folder of attachments.
    files: tuple[str, ...] = ()
    # For every role but the worker's. With none, the loop's own serve, in a fresh context.
    reviewer: str | None = None
    reviewer_model: str | None = None
    # What git's settings said in the terminal where it was asked for.
    author: Identity | None = None

    @property
    def sandbox(self) -> SandboxLevel:
        return "full" if self.has_namespaces else "files" if self.sandboxed else "off"

    def sandboxed_as(self, level: SandboxLevel) -> Self:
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

    @property
    def commands(self) -> tuple[str, ...]:
        """All that judge a checkout, and that an agent can see."""
        added = (
            command for part in self.parts.values() for command in (*part.commands, *part.checks)
        )
        return (*filter(None, (self.check, self.second_check)), *added)

    def left_to(self, heir: Heir) -> Self:
        return self.having(*(part.left_to(heir) for part in self.parts.values()))
