"""`--ship`: pushes a change, and follows its pull request until it is merged."""

from treadle_core.features.feature import Feature
from treadle_core.features.shipping.job import ShippingJobs
from treadle_core.features.shipping.options import ShippingOptions
from treadle_core.features.shipping.rules import ShippingRules
from treadle_core.features.shipping.state import ShippingSpec, ShippingState

FEATURE = Feature((ShippingState, ShippingSpec, ShippingOptions), ShippingRules(), ShippingJobs())
