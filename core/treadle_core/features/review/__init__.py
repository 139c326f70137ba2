"""`--review` and `--critique-every`: reviewers judge a change, and critics advise."""

from treadle_core.features.feature import Feature
from treadle_core.features.review.job import ReviewJobs
from treadle_core.features.review.options import ReviewOptions
from treadle_core.features.review.rules import ReviewRules
from treadle_core.features.review.state import ReviewSpec, ReviewState

FEATURE = Feature((ReviewState, ReviewSpec, ReviewOptions), ReviewRules(), ReviewJobs())
