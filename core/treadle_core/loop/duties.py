"""Why a routine started a loop."""

from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import Field

from treadle_core.frozen import Frozen
from treadle_core.loop.shipments import Target


class Issue(Frozen):
    kind: Literal["issue"] = "issue"
    target: Target
    number: int
    title: str
    # The comment that holds the lock on it.
    claim: int

    @property
    def subject(self) -> str:
        """The same for any two loops that are about the same thing."""
        return issue_subject(self.target.github or "", self.number)


class PullReview(Frozen):
    """The loop runs one reviewer, and no tick."""

    kind: Literal["review"] = "review"
    target: Target
    number: int
    base: str
    head: str

    @property
    def subject(self) -> str:
        return f"review {self.target.github}#{self.number} {self.head}".lower()


class Audit(Frozen):
    """The loop runs set-up and the checks on one commit, and no agent."""

    kind: Literal["audit"] = "audit"
    of: str
    commit: str
    # Where to fetch the commit from, if the project's own repository may lack it.
    target: Target | None = None

    @property
    def subject(self) -> str:
        return f"audit {self.of}"


Matter = Annotated[Issue | PullReview | Audit, Field(discriminator="kind")]


class Duty(Frozen):
    routine: str
    daily_cost: Decimal
    timezone: str
    # A check that passes at the start then means that there is nothing to do.
    only_if_red: bool = False
    matter: Matter | None = None

    @property
    def handed_down(self) -> "Duty":
        """For a child or an attempt, which spends the routine's money and has no other part."""
        return self.but(only_if_red=False, matter=None)


def issue_subject(github: str, number: int) -> str:
    return f"issue {github}#{number}".lower()


def midnight(now: datetime, timezone: str, days_on: int = 0) -> datetime:
    zone = ZoneInfo(timezone)
    return datetime.combine(now.astimezone(zone).date() + timedelta(days=days_on), time(), zone)
