"""What a monitor may know of a server: counts and amounts, and no text that anyone wrote."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal
from typing import get_args

from sqlalchemy import func, select

from treadle_core.engine.engine import Engine
from treadle_core.loop.states import Reason, State
from treadle_core.store.database import StoreUnavailable
from treadle_core.store.reader import Reader
from treadle_core.store.tables import loops, posts
from treadle_core.tick.tally import Tally

_WAITING = (
    select(loops.c.reason, func.count()).where(loops.c.state == "waiting").group_by(loops.c.reason)
)
_OWED = select(func.count()).select_from(posts)


@dataclass(frozen=True)
class Vitals:
    loops: dict[str, int]
    waiting: dict[str, int]
    spent_today: Decimal
    daily_limit: Decimal
    posts_owed: int
    is_halted: bool


def require_readable_store(engine: Engine) -> None:
    """On a new connection: one from the pool answers from its cache after the file has gone."""
    address = f"{engine.home.database.as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(address, uri=True)) as connection:
            connection.execute(f"SELECT 1 FROM {loops.name} LIMIT 1").fetchall()
    except sqlite3.Error as error:
        raise StoreUnavailable(f"The database cannot be read: {error}.") from None


def read_vitals(engine: Engine) -> Vitals:
    require_readable_store(engine)
    with engine.store.database.reading() as connection:
        return Vitals(
            loops=_zeros(State) | Reader(connection).count_by_state(),
            waiting=_zeros(Reason) | dict(connection.execute(_WAITING).all()),
            spent_today=Tally(engine.home.spend).total(),
            daily_limit=engine.settings.last_good().config.limits.daily_cost,
            posts_owed=connection.execute(_OWED).scalar_one(),
            is_halted=engine.is_halted,
        )


def _zeros(tagged_union: object) -> dict[str, int]:
    """Every kind, because an alert cannot compare a series that is absent."""
    members = get_args(get_args(tagged_union)[0])
    tags = (member.model_fields["kind"].annotation for member in members)
    return {kind: 0 for tag in tags for kind in get_args(tag)}
