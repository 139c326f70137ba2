"""Loops that start by themselves, and the alarms and digest that watch over all loops."""

from treadle_core.features.feature import Feature
from treadle_core.features.routines.job import RoutineJobs
from treadle_core.features.routines.rules import RoutineRules
from treadle_core.features.routines.state import RoutineSpec, RoutineTraits

FEATURE = Feature((RoutineTraits, RoutineSpec), RoutineRules(), RoutineJobs())
