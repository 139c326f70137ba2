"""`--race`: one loop to the outside, made of attempts that are loops of their own."""

from treadle_core.features.feature import Feature
from .options import RaceOptions
from .rules import RaceRules
from .state import RaceSpec, RaceState

FEATURE = Feature((RaceState, RaceSpec, RaceOptions), RaceRules(), f"{__name__}.job:RaceJobs")
