"""When a new guard calls for another proof, and when a loop that ends has something to teach."""

from treadle_core.loop.events import Event
from treadle_core.loop.evidence import Proof
from treadle_core.loop.hooks import Rules
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Failed, Outcome, Proved, Ticked
from treadle_core.loop.states import Done, Exhausted, GateJob, IdleState, Prove, Queued
from treadle_core.loop.transitions import queue, run, through_gates
from .state import GuardAdded, LearningState, Reflect, ReflectionCursor, corrections

LONG_STRUGGLE_TICKS = 8


class LearningRules(Rules):
    def handle(self, loop: Loop, event: Event) -> Loop | None:
        if not isinstance(event, GuardAdded):
            return None
        loop = loop.having(loop[LearningState].but(guard_added_after=loop.jobs))
        is_at_a_gate = isinstance(loop.state, Queued) and isinstance(loop.state.job, GateJob)
        return through_gates(loop) if is_at_a_gate else loop

    def veto(self, loop: Loop) -> Loop | None:
        return None if loop[LearningState].guard_added_after is None else queue(loop, Prove())

    def record(self, before: Loop, loop: Loop, outcome: Outcome) -> Loop:
        state = loop[LearningState]
        if isinstance(outcome, Proved) and loop.jobs > (state.guard_added_after or 0):
            loop = loop.having(state := state.but(guard_added_after=None))
        match outcome:
            case _ if isinstance(loop.next_job, Reflect):
                cursor = ReflectionCursor(ticks=loop.budget.ticks, message=loop.messages_ever)
                return loop.having(state.but(reflected_after=cursor)).but(has_new_mishaps=False)
            case Ticked(lessons_used=used):
                every = tuple(dict.fromkeys((*state.lessons_used, *used)))
                return loop.having(state.but(lessons_used=every))
            case Proved(proof=Proof(run=run)) if run and not run.passed and _passed_at_home(before):
                return loop.with_mishap("The check failed on a fresh checkout.", run.output)
            case Proved(proof=Proof(hidden_check_passed=False)):
                return loop.with_mishap("The visible check passed, and the hidden one failed.")
        return loop

    def before_rest(self, loop: Loop, state: IdleState) -> Loop | None:
        return run(loop, Reflect(then=state)) if _wants_reflection(loop, state) else None


def _wants_reflection(loop: Loop, ending: IdleState) -> bool:
    """Not after Stop, which leaves no process running, nor when the agent cannot run."""
    can_run = isinstance(ending, Done | Exhausted) or (
        isinstance(ending, Failed) and ending.cause == "agent"
    )
    budget = loop.budget
    can_pay = budget.left > 0 and max(budget.expected, budget.expected_of_review) <= budget.left
    was_long = budget.ticks - loop[LearningState].reflected_after.ticks >= LONG_STRUGGLE_TICKS
    has_a_lesson = bool(corrections(loop)) or loop.has_new_mishaps or was_long
    return (
        can_run and can_pay and has_a_lesson and loop.spec.project is not None and loop.leaves_work
    )


def _passed_at_home(loop: Loop) -> bool:
    """Or may have, where the check was left to the proof."""
    return loop.check.passed if loop.check else loop.ignored is not None
