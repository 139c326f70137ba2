"""`--ship`: pushes a change, and follows its pull request until it is merged."""

from treadle_core.features.feature import Feature
from .options import ShippingOptions
from .rules import ShippingRules
from .state import ShippingSpec, ShippingState

FEATURE = Feature(
    (ShippingState, ShippingSpec, ShippingOptions), ShippingRules(), f"{__name__}.job:ShippingJobs"
)
