"""Loops that start by themselves, and the alarms and digest that watch over all loops."""

from treadle_core.features.feature import Feature
from .rules import RoutineRules
from .state import RoutineSpec, RoutineTraits

FEATURE = Feature((RoutineTraits, RoutineSpec), RoutineRules(), f"{__name__}.job:RoutineJobs")
