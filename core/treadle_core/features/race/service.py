"""Keeps a race and its attempts in step, within the transaction that changes any of them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from treadle_core.config.settings import LiveSettings, Settings
from treadle_core.engine.hooks import Service
from treadle_core.loop.events import Approve, Control, Edited, Event, Reject
from treadle_core.loop.model import Loop, root_id
from treadle_core.loop.states import Delegated
from treadle_core.store.reader import IS_LISTED, Active, Reader, newest_loops
from treadle_core.store.tables import loops
from treadle_core.store.writer import Writer
from .attempts import has_no_price, report_of_attempt
from .referee import STOP, awaiting_a_decision, next_race_step, passed_on
from .state import RaceSpec, RaceState, Standings, with_standings

if TYPE_CHECKING:
    from treadle_core.jobs.job_input import JobInput


class RaceService(Service):
    def __init__(self, settings: LiveSettings) -> None:
        self._settings = settings

    def columns(self, loop: Loop) -> dict[str, object]:
        state = loop[RaceState]
        kind = "attempt" if state.attempt else "race" if state.standings else None
        return {"kind": kind} if kind and not loop.traits.is_proposed else {}

    def on_create(self, store: Writer, loop: Loop) -> Loop:
        return with_standings(loop, Standings()) if loop.spec[RaceSpec].plan else loop

    def has_room(self, store: Writer, row: Active, running: Sequence[Active]) -> bool:
        """Agents that cannot be cut off run one at a time, until a tick has shown their price."""
        race = root_id(row.id)
        beside = {other.id for other in running if root_id(other.id) == race and other.spends}
        if race == row.id or not (beside and row.spends):
            return True
        from treadle_core.engine.build_agent import is_metered

        attempts, settings = attempts_of(store, race), self._settings.last_good()
        unpriced = {
            one.id
            for one in attempts
            if has_no_price(one, attempts) and not is_metered(one.spec.agent, settings)
        }
        return row.id not in unpriced or unpriced.isdisjoint(beside)

    def add_to_input(self, store: Reader, job_input: "JobInput", settings: Settings) -> "JobInput":
        info, ceiling = job_input.loop[RaceState].attempt, job_input.ceiling
        if info is None:
            return job_input
        return job_input.but(ceiling=ceiling and ceiling / info.of, shares_a_limit=True)

    def redirect(self, store: Writer, loop: Loop, event: Event) -> str | None:
        is_for_an_attempt = isinstance(loop.state, Delegated) and isinstance(
            event, Approve | Reject
        )
        return awaiting_a_decision(loop, attempts_of(store, loop.id)) if is_for_an_attempt else None

    def after_save(self, store: Writer, before: Loop, event: Event, after: Loop) -> None:
        if after[RaceState].attempt:
            store.pass_on([(root_id(after.id), report_of_attempt(after))])
        elif after[RaceState].standings and after.has_ended and not before.has_ended:
            store.pass_on((one.id, STOP) for one in attempts_of(store, after.id))

    def after_event(self, store: Writer, loop: Loop, event: Event) -> None:
        if not (event.is_news and (loop[RaceState].standings or loop[RaceState].attempt)):
            return
        race_id = root_id(loop.id)
        if isinstance(loop.state, Delegated) and isinstance(event, Control | Edited):
            store.pass_on(passed_on(loop, attempts_of(store, race_id), event))
        with store.failing_on_error(race_id):
            self._referee(store, race_id)

    def _referee(self, store: Writer, race_id: str) -> None:
        while step := next_race_step(store.loop(race_id), attempts_of(store, race_id), store.now):
            revision = store.revision()
            if isinstance(step, list):
                for attempt in step:
                    store.add(attempt)
                    store.step(race_id, report_of_attempt(attempt))
            else:
                store.step(*step)
            if store.revision() == revision:
                raise RuntimeError(f"The referee's step changed nothing: {step}")


def attempts_of(store: Reader, race_id: str) -> list[Loop]:
    """In the order in which they were entered."""
    found = newest_loops(store.connection, loops.c.parent == race_id, ~IS_LISTED)
    return sorted(found, key=lambda attempt: (len(attempt.id), attempt.id))
