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
        MinReviewLevel | None,
        Option(
            "review",
            "none|light|full",
            "No reviewer unless something calls for one, at least one, or three",
            one_of("none", "light", "full"),
        ),
    ] = None

    def plan(self, spec: Spec, planning: Planning) -> Spec:
        usual = planning.project.review if planning.project else None
        part = ReviewSpec(
            critique_every=self.critique_every,
            min_level=higher(self.review or "none", usual or "none"),
            second_reader=(self.review or usual) != "none",
        )
        return spec.having(part)
