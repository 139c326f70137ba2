"""What features tell the core about a loop, so that the core need not know them."""

from decimal import Decimal
from typing import NamedTuple

from .evidence import Checkpoint, Milestone
from .notes import Account


class Standing(NamedTuple):
    """A loop's state, as people and scripts know it."""

    phase: str
    reason: str | None
    needs_a_person: bool


class Traits(NamedTuple):
    """The ways in which a feature can make a loop differ from a plain one."""

    # It has no card, and leaves no branch.
    is_quiet: bool = False
    # It makes no change of its own.
    only_inspects: bool = False
    # It is a question, or a plan that nobody has agreed to yet.
    is_proposed: bool = False
    # Some steps of its plan failed at the start.
    has_red_steps: bool = False
    # Some have no check, or one that cannot tell whether they are done.
    has_steps_to_judge: bool = False
    # A tick's work stays off the branch until it has been measured.
    is_measured: bool = False
    # Its change leaves Treadle with no person's help.
    is_published: bool = False
    # Someone has asked for changes that are not made yet.
    is_sent_back: bool = False
    # A reviewer, or an operator in its place, has accepted the present commit.
    is_accepted: bool = False
    # Commits that others may have, so that its history can only be added to. The newest is last.
    kept_commits: tuple[str, ...] = ()
    milestones: tuple[Milestone, ...] = ()
    # Where the agent's last notes may be about work that was not kept.
    account: Account | None = None
    # The work that is off the branch.
    candidate: Checkpoint | None = None
    # While it is `Delegated`: the loop that speaks for it, and what the running jobs have spent.
    delegate: Standing | None = None
    spent_elsewhere: Decimal = Decimal(0)
