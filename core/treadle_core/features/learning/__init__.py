"""A project's memories, lessons, rules and guards."""

from treadle_core.features.feature import Feature
from .job_input import LearningInput
from .rules import LearningRules
from .state import LearningState

FEATURE = Feature((LearningState, LearningInput), LearningRules(), f"{__name__}.job:LearningJobs")
