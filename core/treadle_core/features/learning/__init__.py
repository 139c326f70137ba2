"""A project's memories, lessons, rules and guards."""

from treadle_core.features.feature import Feature
from .job import LearningInput, LearningJobs
from .rules import LearningRules
from .state import LearningState

FEATURE = Feature((LearningState, LearningInput), LearningRules(), LearningJobs())
