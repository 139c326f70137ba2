"""Loops that only inspect someone else's change, where any verdict is the result."""

from datetime import datetime

from treadle_core.errors import Refused
from treadle_core.features.review.state import Review, present_round, with_round
from treadle_core.features.review.verdicts import ATTEMPTS_PER_REVIEWER
from treadle_core.loop.events import Event, Rewind, Say
from treadle_core.loop.hooks import Rules
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Failed, Outcome
from treadle_core.loop.states import Done, Exhausted, QueuedJob
from treadle_core.loop.transitions import queue, rest
from .state import NothingToDo


class RoutineRules(Rules):
    def handle(self, loop: Loop, event: Event) -> Loop | None:
        is_steering = isinstance(event, Rewind) or (isinstance(event, Say) and not loop.has_ended)
        if is_steering and loop.traits.only_inspects:
            lacks = "tick to go back to" if isinstance(event, Rewind) else "agent to steer"
            raise Refused(f"Loop {loop.id} only inspects a change, and has no {lacks}.")
        return None

    def after_job(self, loop: Loop, job: QueuedJob, outcome: Outcome, now: datetime) -> Loop | None:
        is_done = isinstance(outcome, NothingToDo)
        return rest(loop, Done(evidence="nothing_to_do")) if is_done else None

    def next_step(self, loop: Loop) -> Loop | None:
        if not (loop.traits.only_inspects and (review := present_round(loop))):
            return None
        if review.verdicts:
            return rest(loop, Done(evidence="reviewed"))
        if len(review.troubles) >= ATTEMPTS_PER_REVIEWER:
            failed = Failed(
                cause="agent", detail=f"The reviewer gave no verdict. {review.troubles[-1]}"
            )
            return rest(with_round(loop, review.but(troubles=())), failed)
        if not loop.budget.affords_a_review:
            return rest(loop, Exhausted(limit="cost"))
        return queue(loop, Review())

    def veto(self, loop: Loop) -> Loop | None:
        return self.next_step(loop)
