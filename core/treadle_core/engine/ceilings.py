"""Notes the configuration's ceilings in a loop at rest, so that no button offers more."""

from treadle_core.config.settings import LiveSettings
from treadle_core.loop.events import Event
from treadle_core.loop.model import Loop
from treadle_core.store.writer import StoreHooks, Writer


class Ceilings(StoreHooks):
    def __init__(self, settings: LiveSettings) -> None:
        self._settings = settings

    def before_save(self, store: Writer, before: Loop, event: Event, after: Loop) -> Loop:
        if not after.is_at_rest:
            return after
        limits = self._settings.last_good().config.limits
        budget = after.budget.but(
            ceiling_of_ticks=limits.max_ticks, ceiling_of_cost=limits.max_cost
        )
        return after.but(budget=budget)
