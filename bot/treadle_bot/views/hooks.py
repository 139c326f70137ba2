"""How each kind of job, wait and outcome is shown. A feature's view registers its own kinds."""

from collections.abc import Callable, Iterable
from functools import singledispatch
from typing import NamedTuple

from treadle_core.loop.hooks import Notice
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Outcome
from treadle_core.loop.states import Job, Reason
from treadle_core.store.reader import JobRecord
from treadle_core.units import usd
from .parts import Button, Part, View


class Icon(NamedTuple):
    glyph: str
    # As Slack spells it in a reaction.
    name: str


HOURGLASS = Icon("⏳", "hourglass_flowing_sand")
ARROWS = Icon("🔄", "arrows_counterclockwise")
HAND = Icon("✋", "raised_hand")
ASLEEP = Icon("💤", "zzz")
PAUSE_SIGN = Icon("⏸️", "double_vertical_bar")
VERIFIED = Icon("✅", "white_check_mark")
TICKED = Icon("☑️", "ballot_box_with_check")
STOP_SIGN = Icon("🛑", "octagonal_sign")
FLAG = Icon("🏁", "checkered_flag")
SPEECH = Icon("💬", "speech_balloon")
CROSS = Icon("❌", "x")


class Status(NamedTuple):
    icon: Icon
    title: str
    why: str


class WaitView(NamedTuple):
    status: Status
    details: Iterable[Part]
    buttons: tuple[Button, ...] = ()
    # For a terminal that can ask.
    prompt: str | None = None


@singledispatch
def describe_job(job: Job, loop: Loop) -> tuple[str, str]:
    """The title of a card while it runs, and a few words more."""
    raise NotImplementedError(job.kind)


@singledispatch
def describe_wait(reason: Reason, loop: Loop) -> WaitView:
    raise NotImplementedError(reason.kind)


@singledispatch
def describe_outcome(outcome: Outcome, record: JobRecord, loop: Loop) -> str | None:
    """Its line in the log. None for a job that is mere housekeeping."""
    raise NotImplementedError(outcome.kind)


# The post for each kind of notice.
NOTICES: dict[Notice, Callable[[Loop], View]] = {}


def cost_of(record: JobRecord) -> str:
    return usd(record.finished.cost.usd) if record.finished.cost else "cost unknown"


def needs_a_decision(why: str) -> Status:
    return Status(HAND, "Needs a decision", why)
