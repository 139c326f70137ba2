"""Counts verdicts, for the digest and the alarms."""

from treadle_core.engine.hooks import Service
from treadle_core.loop.events import Event, Finished
from treadle_core.loop.model import Loop
from treadle_core.store.writer import Writer
from .state import Reviewed, ReviewState, level_of


class ReviewService(Service):
    def after_save(self, store: Writer, before: Loop, event: Event, after: Loop) -> None:
        if not (isinstance(event, Finished) and isinstance(event.outcome, Reviewed)):
            return
        verdict, review = event.outcome.verdict, before[ReviewState].last_round
        store.count(after, verdict.decision if verdict else "no_verdict")
        # Several reviewers may read one change, and the last of them settles it. A second reader
        # rightly accepts nearly all, so it is left out.
        if (
            verdict
            and level_of(before).is_required
            and review
            and (settled := review.but(verdicts=(*review.verdicts, verdict)).decision)
        ):
            store.count(after, "passed_review" if settled == "accept" else "failed_review")
