"""What every new loop starts with, whoever asked for it."""

import secrets
from datetime import datetime
from decimal import Decimal

from treadle_core.engine.admission import HALT
from treadle_core.loop.budget import Budget
from treadle_core.loop.model import Loop
from treadle_core.loop.race.attempts import entrant_of
from treadle_core.loop.race.field import Field, Race
from treadle_core.loop.spec import Spec
from treadle_core.origin import Origin
from treadle_core.refusal import Refused
from treadle_core.store.library.recall import recall
from treadle_core.store.reader import Reader
from treadle_core.store.writer import Writer
from treadle_core.tick.state_file import first_notes

# Letters and digits in turn, so that an id is never a word or a number.
_ID_ALPHABETS = ("abcdefghjkmnpqrstuvwxyz", "23456789") * 3
_LOOPS_LOOKED_AT = 50


def refuse_if_halted(store: Reader, now: datetime) -> None:
    if HALT in store.holds(now):
        raise Refused("Treadle is halted, and starts no loop until someone says `unhalt`.")


def new_loop(store: Writer, origin: Origin, spec: Spec, budget: Budget) -> Loop:
    while store.ids_starting_with(loop_id := "".join(map(secrets.choice, _ID_ALPHABETS))):
        pass
    return Loop(
        id=loop_id,
        origin=origin,
        spec=spec.but(field=_with_tick_costs(store, spec.field)) if spec.field else spec,
        race=Race() if spec.field else None,
        budget=budget,
        notes=first_notes(spec.goal),
        recalled=recall(store.memories, store.lessons, spec, store.now),
        created_at=store.now,
        since=store.now,
    )


def _with_tick_costs(store: Reader, field: Field) -> Field:
    """All attempts start at once, so their price cannot be learned from the first."""
    lately = reversed(store.all_loops(_LOOPS_LOOKED_AT))
    costs = {entrant_of(loop): loop.budget.expected for loop in lately if loop.budget.expected}
    return field.but(tick_costs=tuple(costs.get(entrant, Decimal(0)) for entrant in field.entrants))
