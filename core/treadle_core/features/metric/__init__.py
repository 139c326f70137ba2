"""`--metric`: each tick is measured, and kept only if it is a gain."""

from treadle_core.features.feature import Feature
from .options import MetricOptions
from .rules import MetricRules
from .state import MetricSpec, MetricState

FEATURE = Feature(
    (MetricState, MetricSpec, MetricOptions), MetricRules(), f"{__name__}.job:MetricJobs"
)
