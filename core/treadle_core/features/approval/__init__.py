"""An operator approves or rejects a change to protected paths."""

from treadle_core.features.feature import Feature
from .rules import ApprovalRules, ApprovalState

FEATURE = Feature((ApprovalState,), ApprovalRules(), f"{__name__}.prompts:ApprovalJobs")
