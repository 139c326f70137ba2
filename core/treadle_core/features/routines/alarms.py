"""Posts each alarm once, and pauses the routine that it concerns."""

from collections.abc import Sequence

from treadle_core.features.routines.channel_notices import ChannelNotice, Tripped
from treadle_core.features.routines.routine_state import Alarm, Offer, RoutineState
from treadle_core.features.routines.store import RoutineStore
from treadle_core.store.job_stats import PEOPLE
from treadle_core.store.writer import Writer

TRIPWIRE = "a tripwire"


def update_alarms(store: Writer, name: str, alarms: Sequence[Alarm], channel: str | None) -> None:
    """One that has paused its routine stands until a resume. Any other clears with its cause."""
    record = RoutineStore(store).record(name, store.now)
    wires = {alarm.wire for alarm in alarms}
    standing = tuple(old for old in record.alarms if old.wire in wires or record.paused_by)
    RoutineStore(store).save(record.but(alarms=standing))
    for alarm in alarms:
        if alarm.wire not in {old.wire for old in standing}:
            raise_alarm(store, name, alarm, channel)


def has_changed(record: RoutineState, alarms: Sequence[Alarm]) -> bool:
    now, before = {alarm.wire for alarm in alarms}, {alarm.wire for alarm in record.alarms}
    return not now <= before if record.paused_by else now != before


def raise_alarm(
    store: Writer,
    name: str,
    alarm: Alarm,
    channel: str | None,
    remedy: Offer | None = None,
) -> None:
    """What is merely unknown stops nothing, or an agent that reports no cost could never run."""
    record = RoutineStore(store).record(name, store.now)
    pauses = name != PEOPLE and alarm.wire != "unknown"
    paused_by = record.paused_by or (TRIPWIRE if pauses else None)
    RoutineStore(store).save(record.but(alarms=(*record.alarms, alarm), paused_by=paused_by))
    news = Tripped(routine=name or None, alarm=alarm, has_paused=pauses, remedy=remedy)
    RoutineStore(store).post(ChannelNotice(channel=channel, news=news))
