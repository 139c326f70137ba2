"""When a loop counts as stuck."""

from .model import Loop

IDLE_TICKS = 3
IDLE_TICKS_WITH_NEW_NOTES = 6


def is_stalled(loop: Loop) -> bool:
    is_learning = loop.last_tick is not None and loop.last_tick.added_notes
    return loop.streaks.idle >= (IDLE_TICKS_WITH_NEW_NOTES if is_learning else IDLE_TICKS)
