"""What every new loop starts with, whoever asked for it."""

import secrets
from datetime import datetime

from treadle_core.engine.admission import HALT
from treadle_core.loop.budget import Budget
from treadle_core.loop.model import Loop
from treadle_core.loop.race.field import Race
from treadle_core.loop.spec import Spec
from treadle_core.origin import Origin
from treadle_core.refusal import Refused
from treadle_core.store.library.recall import recall
from treadle_core.store.reader import Reader
from treadle_core.store.writer import Writer
from treadle_core.tick.state_file import first_notes

# Letters and digits in turn, so that an id is never a word or a number.
_ID_ALPHABETS = ("abcdefghjkmnpqrstuvwxyz", "23456789") * 3


def refuse_if_halted(store: Reader, now: datetime) -> None:
    if HALT in store.holds(now):
        raise Refused("Treadle is halted, and starts no loop until someone says `unhalt`.")


def new_loop(store: Writer, origin: Origin, spec: Spec, budget: Budget) -> Loop:
    while store.ids_starting_with(loop_id := "".join(map(secrets.choice, _ID_ALPHABETS))):
        pass
    return Loop(
        id=loop_id,
        origin=origin,
        spec=spec,
        race=Race() if spec.field else None,
        budget=budget,
        notes=first_notes(spec.goal),
        recalled=recall(store.memories, store.lessons, spec, store.now),
        created_at=store.now,
        since=store.now,
    )
