from datetime import timedelta
from decimal import Decimal
from pathlib import Path

from treadle_core.frozen import Frozen
from treadle_core.loop.levels import Floor

MAX_ATTACHMENTS = 5
MAX_ATTACHMENT_BYTES = 5_000_000


class Attachment(Frozen):
    name: str
    content: bytes


class Request(Frozen):
    """A loop as an operator asked for it. None means that the option was not given."""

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
    base: str | None = None
    critique_every: int | None = None
    review: Floor = "none"
    ship: bool = False
    metric: str | None = None
    minimize: bool = False
    maximize: bool = False
    target: Decimal | None = None
    race: int | None = None
    rounds: int | None = None
    # Where the operator stands. Only a front end on this machine may say.
    folder: Path | None = None
    quoted: str = ""
    attachments: tuple[Attachment, ...] = ()
