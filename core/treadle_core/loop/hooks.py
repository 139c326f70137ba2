"""Where a feature's rules meet those of every loop."""

from collections.abc import Callable, Iterable
from datetime import datetime

from .events import Event
from .model import Loop
from .notes import Snapshot
from .outcomes import Outcome
from .states import IdleState, QueuedJob, Stopped

Notice = str


class Rules:
    """Features are asked in turn. Where a hook may return None, the first answer stands."""

    def handle(self, loop: Loop, event: Event) -> Loop | None:
        """Takes the feature's own events, and decisions on its waits. It may raise `Refused`."""
        return None

    def record(self, before: Loop, loop: Loop, outcome: Outcome) -> Loop:
        """Takes in what a job has brought, whatever is then decided."""
        return loop

    def after_job(self, loop: Loop, job: QueuedJob, outcome: Outcome, now: datetime) -> Loop | None:
        """What follows from a job that was not cut short."""
        return None

    def before_start(self, loop: Loop) -> Loop | None:
        """What must be settled before any work is done."""
        return None

    def next_step(self, loop: Loop) -> Loop | None:
        """Work that comes before the budget is looked at."""
        return None

    def before_tick(self, loop: Loop) -> Loop | None:
        """Work that takes the place of a tick which the budget has room for."""
        return None

    def veto(self, loop: Loop) -> Loop | None:
        """Keeps a proved commit from the gates, whatever new messages there are."""
        return None

    def gate(self, loop: Loop) -> Loop | None:
        """The job or wait that the proved commit needs. None once it has passed this gate."""
        return None

    def before_rest(self, loop: Loop, state: IdleState) -> Loop | None:
        """What must happen before the loop waits or ends."""
        return None

    def before_stop(self, loop: Loop, stopped: Stopped) -> Loop | None:
        """What must happen before its work is handed over."""
        return None

    def snapshot(self, loop: Loop, snapshot: Snapshot, *, is_present: bool) -> Snapshot:
        """Completes what a rewind or a fork starts from: a tick, or the loop as it stands."""
        return snapshot

    def rewind(self, loop: Loop, to: Snapshot) -> Loop:
        """Forgets what belonged to the ticks that are dropped."""
        return loop

    def notices(self, before: Loop, after: Loop) -> Iterable[Notice]:
        """The posts that a change calls for."""
        return ()


# Filled once, from the list of features.
RULES: list[Rules] = []


def first_answer(ask: Callable[[Rules], Loop | None]) -> Loop | None:
    return next(filter(None, map(ask, RULES)), None)
