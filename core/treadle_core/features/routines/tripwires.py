"""The signs that something has gone wrong without anyone noticing."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

from treadle_core.features.routines.routine_state import Alarm
from treadle_core.units import duration, usd

FAILURES = 3
SILENCE = timedelta(hours=6)
VERDICTS = 20
MOST_ACCEPTED = Decimal("0.95")
USUAL_DAYS = 14
FEWEST_USUAL_DAYS = 3
TIMES_THE_USUAL = 3
# Less than this is not worth a night's pause, however many times the usual it is.
LEAST_EXCESS = Decimal(1)


@dataclass(frozen=True)
class AlarmInputs:
    """Of one routine, or of the loops that people started. Lists have the newest first."""

    # For each run that has come out one way or the other: why it failed, or None.
    failures: Sequence[str | None] = ()
    # For how long a slot has been owed with nothing moving, and what is in its way.
    silence: tuple[timedelta, str] | None = None
    # For each change that was reviewed: whether it was accepted.
    verdicts: Sequence[bool] = ()
    spent_today: Decimal = Decimal(0)
    spent_before: Sequence[Decimal] = ()
    has_unpriced_work: bool = False

    @property
    def usual_spend(self) -> Decimal | None:
        """The median of the days on which anything was spent."""
        days = self.spent_before
        return statistics.median(days) if len(days) >= FEWEST_USUAL_DAYS else None


def tripped(signs: AlarmInputs) -> Iterator[Alarm]:
    last = signs.failures[:FAILURES]
    if len(last) == FAILURES and all(last):
        yield Alarm(
            wire="failures", text=f"{FAILURES} runs in a row have failed. The last: {last[0]}"
        )
    if signs.silence and signs.silence[0] >= SILENCE:
        span, why = signs.silence
        yield Alarm(
            wire="silent", text=f"It has been due for {duration(span)}, and has not run. {why}"
        )
    accepted = sum(signs.verdicts[:VERDICTS])
    if len(signs.verdicts) >= VERDICTS and accepted > MOST_ACCEPTED * VERDICTS:
        text = f"Reviewers accepted {accepted} of the last {VERDICTS} changes. Can they refuse one?"
        yield Alarm(wire="reviewers", text=text)
    usual, today = signs.usual_spend, signs.spent_today
    if usual is not None and today > max(TIMES_THE_USUAL * usual, usual + LEAST_EXCESS):
        yield Alarm(
            wire="spend", text=f"It has spent {usd(today)} today. The usual is {usd(usual)}."
        )
    if signs.has_unpriced_work:
        text = (
            "Spend is unknown: an agent ran without saying what it cost, so no budget can hold it."
        )
        yield Alarm(wire="unknown", text=text)
