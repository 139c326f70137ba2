"""The options that ask for reviewers and critics."""

from typing import Annotated

from treadle_core.engine.request import Planning, RequestPart
from treadle_core.loop.spec import Spec
from treadle_core.options import Option, one_of
from treadle_core.units import parse_count
from .levels import MinReviewLevel, higher
from .state import ReviewSpec


class ReviewOptions(RequestPart):
    critique_every: Annotated[
        int | None,
        Option("critique-every", "N", "Have a critic read the work every N ticks", parse_count),
    ] = None
    review: Annotated[
        MinReviewLevel,
        Option("review", "light|full", "At least one reviewer, or three", one_of("light", "full")),
    ] = "none"

    def plan(self, spec: Spec, planning: Planning) -> Spec:
        level = higher(self.review, planning.project.review if planning.project else "none")
        return spec.having(ReviewSpec(critique_every=self.critique_every, min_level=level))
