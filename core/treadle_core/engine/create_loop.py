"""What every new loop starts with, whoever asked for it."""

import secrets

from treadle_core.jobs.state_file import first_notes
from treadle_core.loop.budget import Budget
from treadle_core.loop.model import Loop
from treadle_core.loop.spec import Spec
from treadle_core.origin import Origin
from treadle_core.store.writer import Writer

# Letters and digits in turn, so that an id is never a word or a number.
_ID_ALPHABETS = ("abcdefghjkmnpqrstuvwxyz", "23456789") * 3


def new_loop(store: Writer, origin: Origin, spec: Spec, budget: Budget) -> Loop:
    while store.ids_starting_with(loop_id := "".join(map(secrets.choice, _ID_ALPHABETS))):
        pass
    notes, now = first_notes(spec.goal), store.now
    loop = Loop(
        id=loop_id, origin=origin, spec=spec, budget=budget, notes=notes, created_at=now, since=now
    )
    for hooks in store.hooks:
        loop = hooks.on_create(store, loop)
    return loop
