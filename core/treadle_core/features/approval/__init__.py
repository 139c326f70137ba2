"""An operator approves or rejects a change to protected paths."""

from treadle_core.features.approval.prompts import ApprovalJobs
from treadle_core.features.approval.rules import ApprovalRules, ApprovalState
from treadle_core.features.feature import Feature

FEATURE = Feature((ApprovalState,), ApprovalRules(), ApprovalJobs())
