"""Every feature, in the order in which each is asked. So this is also the order of the gates."""

from . import (
    approval,
    assistant,
    children,
    learning,
    metric,
    plan,
    race,
    review,
    routines,
    shipping,
)
from .feature import install

FEATURES = (
    assistant.FEATURE,
    routines.FEATURE,
    plan.FEATURE,
    race.FEATURE,
    metric.FEATURE,
    children.FEATURE,
    # The gates that a proved commit passes: reviewers, an operator, the pull request.
    review.FEATURE,
    approval.FEATURE,
    shipping.FEATURE,
    learning.FEATURE,
)
install(FEATURES)
