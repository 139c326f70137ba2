"""Lets a loop start whose check is made of its steps', which may name what is yet to be written."""

from treadle_core.engine.hooks import Service
from treadle_core.loop.model import Loop
from treadle_core.store.writer import Writer
from .state import PlanSpec


class PlanService(Service):
    def on_create(self, store: Writer, loop: Loop) -> Loop:
        return loop.but(goes_anyway=loop.goes_anyway or loop.spec[PlanSpec].has_a_joined_check)
