"""What features add to a job's input. It stands apart so that they need not import the rest."""

from treadle_core.frozen import Frozen


class InputPart(Frozen):
    """What a feature adds to every job's input."""


# Set once, from the list of features.
INPUT_PARTS: list[type[Frozen]] = []
