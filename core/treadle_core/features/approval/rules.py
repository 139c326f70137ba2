"""A change to protected paths waits for an operator, and Reject undoes just that change."""

from typing import ClassVar, Literal

from treadle_core.frozen import Frozen
from treadle_core.loop.events import Approve, Event, Reject
from treadle_core.loop.evidence import Proof
from treadle_core.loop.hooks import Rules
from treadle_core.loop.model import Approved, Loop, LoopPart
from treadle_core.loop.notes import Snapshot
from treadle_core.loop.outcomes import Outcome
from treadle_core.loop.states import Reason, Waiting
from treadle_core.loop.transitions import next_step, through_gates, wait


class Approval(Reason):
    kind: Literal["approval"] = "approval"
    is_always_posted = True
    can_be_resumed: ClassVar[bool] = False


class Rejected(Frozen):
    paths: tuple[str, ...]
    why: str


class ApprovalState(LoopPart):
    # Until a tick has been told.
    rejected: Rejected | None = None


def needs_approval(loop: Loop) -> bool:
    proof, approved = loop.proof, loop.approved
    if not (proof and proof.protected and proof.protected.needs_approval):
        return False
    return approved is None or approved.commit != proof.commit


class ApprovalRules(Rules):
    def gate(self, loop: Loop) -> Loop | None:
        return wait(loop, Approval()) if needs_approval(loop) else None

    def handle(self, loop: Loop, event: Event) -> Loop | None:
        match event, loop.state, loop.proof:
            case Approve(by=by), Waiting(reason=Approval()), Proof(commit=commit):
                return through_gates(loop.but(approved=Approved(commit=commit, by=by)))
            case Reject(why=why), Waiting(reason=Approval()), Proof(protected=change) if change:
                loop = loop.having(ApprovalState(rejected=Rejected(paths=change.paths, why=why)))
                loop = loop.with_mishap(f"An operator rejected changes to {change.paths[0]}.", why)
                undone = loop.but(checkpoint=change.undone, proof=None, check=None)
                return next_step(undone.counting(idle=0))
        return None

    def record(self, before: Loop, loop: Loop, outcome: Outcome) -> Loop:
        return loop.having(ApprovalState()) if loop.budget.ticks > before.budget.ticks else loop

    def rewind(self, loop: Loop, to: Snapshot) -> Loop:
        return loop.having(ApprovalState())
