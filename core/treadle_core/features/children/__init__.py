"""Child loops, which an agent starts for parts of its goal."""

from treadle_core.features.feature import Feature
from .rules import ChildrenRules
from .state import ChildrenState

FEATURE = Feature((ChildrenState,), ChildrenRules(), f"{__name__}.job:ChildrenJobs")
