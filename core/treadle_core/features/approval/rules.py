"""A change that breaks old tests, or alters settings, waits for an operator. Reject undoes it."""

from typing import ClassVar, Literal

from treadle_core.frozen import Frozen
from treadle_core.loop.events import Approve, Event, Reject
from treadle_core.loop.evidence import Proof
from treadle_core.loop.hooks import Rules
from treadle_core.loop.model import Loop, LoopPart
from treadle_core.loop.notes import Snapshot
from treadle_core.loop.outcomes import Outcome
from treadle_core.loop.records import Approved
from treadle_core.loop.states import Reason, Waiting
from treadle_core.loop.transitions import next_step, through_gates, wait


class Approval(Reason):
    kind: Literal["approval"] = "approval"
    is_always_posted = True
    can_be_resumed: ClassVar[bool] = False


class Rejected(Frozen):
    paths: tuple[str, ...]
    tests: tuple[str, ...] = ()
    why: str


class ApprovalState(LoopPart):
    # Until a tick has been told.
    rejected: Rejected | None = None


def needs_approval(loop: Loop) -> bool:
    proof, approved = loop.proof, loop.approved
    if not (proof and proof.has_a_question):
        return False
    return approved is None or approved.commit != proof.commit


class ApprovalRules(Rules):
    def gate(self, loop: Loop) -> Loop | None:
        return wait(loop, Approval()) if needs_approval(loop) else None

    def handle(self, loop: Loop, event: Event) -> Loop | None:
        tests = loop.proof.tests if loop.proof else None
        at_stake = (*tests.broken, *tests.missing) if tests else ()
        match event, loop.state, loop.proof:
            case Approve(by=by), Waiting(reason=Approval()), Proof(commit=commit):
                return through_gates(
                    loop.but(approved=Approved(commit=commit, by=by, tests=at_stake))
                )
            case Reject(why=why), Waiting(reason=Approval()), Proof(protected=change) if change:
                rejected = Rejected(paths=change.paths, tests=at_stake, why=why)
                mishap = (
                    f"An operator rejected changes to {(*change.paths, *at_stake, 'tests')[0]}."
                )
                loop = loop.having(ApprovalState(rejected=rejected)).with_mishap(mishap, why)
                undone = loop.but(checkpoint=change.undone, proof=None, check=None)
                return next_step(undone.counting(idle=0))
        return None

    def record(self, before: Loop, loop: Loop, outcome: Outcome) -> Loop:
        return loop.having(ApprovalState()) if loop.budget.ticks > before.budget.ticks else loop

    def rewind(self, loop: Loop, to: Snapshot) -> Loop:
        return loop.having(ApprovalState())
