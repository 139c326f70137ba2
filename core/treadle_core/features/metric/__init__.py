"""`--metric`: each tick is measured, and kept only if it is a gain."""

from treadle_core.features.feature import Feature
from treadle_core.features.metric.job import MetricJobs
from treadle_core.features.metric.options import MetricOptions
from treadle_core.features.metric.rules import MetricRules
from treadle_core.features.metric.state import MetricSpec, MetricState

FEATURE = Feature((MetricState, MetricSpec, MetricOptions), MetricRules(), MetricJobs())
