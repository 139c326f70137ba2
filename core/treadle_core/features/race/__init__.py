"""`--race`: one loop to the outside, made of attempts that are loops of their own."""

from treadle_core.features.feature import Feature
from treadle_core.features.race.job import RaceJobs
from treadle_core.features.race.options import RaceOptions
from treadle_core.features.race.rules import RaceRules
from treadle_core.features.race.state import RaceSpec, RaceState

FEATURE = Feature((RaceState, RaceSpec, RaceOptions), RaceRules(), RaceJobs())
