"""A plan: steps with checks of their own, and acceptance tests that the worker cannot change."""

from treadle_core.features.feature import Feature
from .options import PlanOptions
from .rules import PlanRules
from .state import PlanSpec, PlanState

FEATURE = Feature((PlanState, PlanSpec, PlanOptions), PlanRules(), f"{__name__}.job:PlanJobs")
