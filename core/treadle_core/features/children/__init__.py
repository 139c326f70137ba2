"""Child loops, which an agent starts for parts of its goal."""

from treadle_core.features.children.job import ChildrenJobs
from treadle_core.features.children.rules import ChildrenRules
from treadle_core.features.children.state import ChildrenState
from treadle_core.features.feature import Feature

FEATURE = Feature((ChildrenState,), ChildrenRules(), ChildrenJobs())
