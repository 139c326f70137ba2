"""How hard an agent's model is asked to think."""

from typing import Literal

Effort = Literal["low", "medium", "high", "xhigh", "max"]
