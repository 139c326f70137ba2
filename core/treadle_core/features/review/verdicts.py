"""What reviewers and critics say."""

from typing import Literal

from treadle_core.frozen import Frozen

Decision = Literal["accept", "revise", "reject"]

ATTEMPTS_PER_REVIEWER = 2


class Finding(Frozen):
    path: str
    line: int
    text: str


class Verdict(Frozen):
    decision: Decision
    findings: tuple[Finding, ...] = ()
    # What a reviewer that accepts has said about code which the change did not touch.
    notes: tuple[Finding, ...] = ()


class Round(Frozen):
    """The review of one commit. A new commit gets a new round."""

    commit: str
    number: int
    reviewers: int
    verdicts: tuple[Verdict, ...] = ()
    # Why the latest reviewer's attempts gave no verdict.
    troubles: tuple[str, ...] = ()
    has_an_objection: bool = False
    # The day's limit left no money for it.
    is_unpaid: bool = False
    # An operator's decision, which stands in for the reviewers'.
    overruled: Literal["accept", "revise"] | None = None
    overruled_by: str | None = None
    remark: str = ""

    @property
    def decision(self) -> Decision | None:
        """None until it is settled. More than half must accept, and none may reject."""
        decisions = [verdict.decision for verdict in self.verdicts]
        if self.overruled or "reject" in decisions:
            return self.overruled or "reject"
        if len(decisions) < self.reviewers:
            return None
        return "accept" if 2 * decisions.count("accept") > self.reviewers else "revise"

    @property
    def findings(self) -> list[Finding]:
        return [finding for verdict in self.verdicts for finding in verdict.findings]


class Advice(Frozen):
    # The last tick that the critic saw.
    tick: int
    text: str = ""
    # Written to the result file, and not merely printed. Only that can put off a stall.
    is_explicit: bool = False
    question: str | None = None
