"""What people are shown, as plain data. Slack and the terminal each draw it their own way."""

# Each of these registers how its kinds of job, wait and outcome are shown.
from . import (  # noqa: F401
    approval,
    assistant,
    children,
    decisions,
    history,
    learning,
    metric,
    race,
    review,
    routines,
    shipping,
    waits,
)
