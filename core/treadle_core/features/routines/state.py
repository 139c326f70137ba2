"""What a loop stores of the routine that started it, and of the issue or commit it is about."""

from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import Field

from treadle_core.forges.model import ShipTarget
from treadle_core.frozen import Frozen
from treadle_core.loop.model import Loop, LoopPart
from treadle_core.loop.outcomes import Failed, Outcome
from treadle_core.loop.spec import Heir, SpecPart
from treadle_core.loop.traits import Traits


class Issue(Frozen):
    kind: Literal["issue"] = "issue"
    target: ShipTarget
    number: int
    title: str
    # The comment that holds the lock on it.
    claim: int

    @property
    def key(self) -> str:
        """The same for any two loops that are about the same thing."""
        return issue_key(self.target.repository or "", self.number)


class PullReview(Frozen):
    """The loop runs one reviewer, and no tick."""

    kind: Literal["review"] = "review"
    target: ShipTarget
    number: int
    base: str
    head: str

    @property
    def key(self) -> str:
        return f"review {self.target.repository}#{self.number} {self.head}".lower()


class Audit(Frozen):
    """The loop runs set-up and the checks on one commit, and no agent."""

    kind: Literal["audit"] = "audit"
    of: str
    commit: str
    # Where to fetch the commit from, if the project's own repository may lack it.
    target: ShipTarget | None = None

    @property
    def key(self) -> str:
        return f"audit {self.of}"


RoutineSubject = Annotated[Issue | PullReview | Audit, Field(discriminator="kind")]


class RoutineLink(Frozen):
    routine: str
    daily_cost: Decimal
    timezone: str
    # A check that passes at the start then means that there is nothing to do.
    only_if_red: bool = False
    subject: RoutineSubject | None = Field(None, alias="matter")


def issue_key(github: str, number: int) -> str:
    return f"issue {github}#{number}".lower()


class RoutineSpec(SpecPart):
    link: RoutineLink | None = Field(None, alias="duty")

    def left_to(self, heir: Heir) -> Self:
        """A child or an attempt spends the routine's money, and has no other part in it."""
        link = self.link and self.link.but(only_if_red=False, subject=None)
        return self.but(link=None if heir.is_independent else link)


class RoutineTraits(LoopPart):
    def traits(self, loop: Loop, so_far: Traits) -> Traits:
        """A routine's loop gets a card when it turns out to have work, is stuck, or fails."""
        if (link := link_of(loop)) is None:
            return so_far
        is_looking = loop.baseline is None and not (
            loop.decisions or loop.is_asking or isinstance(loop.state, Failed)
        )
        is_quiet = so_far.is_quiet or is_looking or isinstance(link.subject, Audit)
        only_inspects = isinstance(link.subject, PullReview | Audit)
        return so_far._replace(is_quiet=is_quiet, only_inspects=only_inspects)


def link_of(loop: Loop) -> RoutineLink | None:
    return loop.spec[RoutineSpec].link


def subject_of(loop: Loop) -> RoutineSubject | None:
    return link.subject if (link := link_of(loop)) else None


class NothingToDo(Outcome):
    """The check passes already. The loop's files have been cleared away."""

    kind: Literal["nothing_to_do"] = "nothing_to_do"
