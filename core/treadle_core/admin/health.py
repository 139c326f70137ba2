"""What a monitor may know of a server: counts and amounts, and no text that anyone wrote."""

from dataclasses import dataclass
from decimal import Decimal
from typing import get_args

from sqlalchemy import func, select

from treadle_core.engine.engine import Engine
from treadle_core.loop.states import Reason, State
from treadle_core.store.reader import Reader
from treadle_core.store.tables import loops, posts

_WAITING = (
    select(loops.c.reason, func.count()).where(loops.c.state == "waiting").group_by(loops.c.reason)
)
_OWED = select(func.count()).select_from(posts)


@dataclass(frozen=True)
class Health:
    loops: dict[str, int]
    waiting: dict[str, int]
    spent_today: Decimal
    daily_limit: Decimal
    posts_owed: int
    is_halted: bool
    workers: int


def read_health(engine: Engine) -> Health:
    engine.store.database.probe()
    with engine.store.database.reading() as connection:
        store = Reader(connection)
        # Every kind is listed, because an alert cannot compare a series that is absent.
        return Health(
            loops=dict.fromkeys(_state_kinds(), 0) | store.count_by_state(),
            waiting=dict.fromkeys(Reason.kinds, 0) | dict(connection.execute(_WAITING).all()),
            spent_today=engine.spent_today(store),
            daily_limit=engine.settings.last_good().config.limits.daily_cost,
            posts_owed=connection.execute(_OWED).scalar_one(),
            is_halted=engine.is_halted,
            workers=sum(not member.has_expired for member in engine.workers()),
        )


def _state_kinds() -> list[str]:
    members = get_args(get_args(State)[0])
    return [kind for member in members for kind in get_args(member.model_fields["kind"].annotation)]
