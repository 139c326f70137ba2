"""`ask` and `--plan`: an assistant answers, or proposes a plan that an operator must agree to."""

from treadle_core.features.feature import Feature
from .job_input import AssistantInput
from .options import AssistantOptions
from .rules import AssistantRules
from .state import AssistantSpec, AssistantState

_PARTS = (AssistantState, AssistantSpec, AssistantOptions, AssistantInput)
FEATURE = Feature(_PARTS, AssistantRules(), f"{__name__}.job:AssistantJobs")
