"""`--review` and `--critique-every`: reviewers judge a change, and critics advise."""

from treadle_core.features.feature import Feature
from .options import ReviewOptions
from .rules import ReviewRules
from .state import ReviewSpec, ReviewState

FEATURE = Feature(
    (ReviewState, ReviewSpec, ReviewOptions), ReviewRules(), f"{__name__}.job:ReviewJobs"
)
