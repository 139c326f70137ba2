"""A project's memories, lessons, rules and guards."""

from treadle_core.features.feature import Feature
from treadle_core.features.learning.job import LearningInput, LearningJobs
from treadle_core.features.learning.rules import LearningRules
from treadle_core.features.learning.state import LearningState

FEATURE = Feature((LearningState, LearningInput), LearningRules(), LearningJobs())
