"""What a job is given of all that its project has learned."""

from treadle_core.jobs.input_parts import InputPart
from .state import Knowledge


class LearningInput(InputPart):
    knowledge: Knowledge = Knowledge()
