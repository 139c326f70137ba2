"""A loop as an operator asked for it."""

from collections.abc import Mapping
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from treadle_core.config.schema import Config, ProjectConfig
from treadle_core.config.settings import Settings
from treadle_core.effort import Effort
from treadle_core.frozen import Extensible, Frozen
from treadle_core.loop.spec import Spec
from treadle_core.workspace.git import Git

MAX_ATTACHMENTS = 5
MAX_ATTACHMENT_BYTES = 5_000_000


class Attachment(Frozen):
    name: str
    content: bytes


class Planning(NamedTuple):
    request: "Request"
    settings: Settings
    project: ProjectConfig | None
    git: Git


class RequestPart(Frozen):
    """A feature's options. Each field has its `Option` in an annotation."""

    @property
    def names_a_base(self) -> bool:
        return False

    def check(self, request: "Request", config: Config) -> None:
        """Raises what can be refused with no look at a repository."""

    def plan(self, spec: Spec, planning: Planning) -> Spec:
        return spec


class Request(Extensible):
    """None means that the option was not given."""

    parts: Mapping[type[Frozen], RequestPart] = Field(default_factory=dict, exclude=True)
    goal: str
    project: str | None = None
    check: str | None = None
    setup: str | None = None
    channel: str | None = None
    thread: str | None = None
    max_ticks: int | None = None
    max_cost: Decimal | None = None
    tick_timeout: timedelta | None = None
    agent: str | None = None
    model: str | None = None
    effort: Effort | None = None
    base: str | None = None
    # Where the operator stands. Only a front end on this machine may say.
    folder: Path | None = None
    quoted: str = ""
    attachments: tuple[Attachment, ...] = ()


def names_in(option: str | None) -> list[str | None]:
    return [name.strip() or None for name in (option or "").split(",")]
