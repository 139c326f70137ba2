"""Changes to the store, within one transaction."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from sqlalchemy import Connection, bindparam, delete, insert, update

from treadle_core.loop.events import Approve, Control, Edited, Event, Glimpse, Reject
from treadle_core.loop.facts import facts_of
from treadle_core.loop.family import consequences, report_of
from treadle_core.loop.hosts import hosts_settled
from treadle_core.loop.model import Loop
from treadle_core.loop.race import referee
from treadle_core.loop.race.field import root_id
from treadle_core.loop.rules import advance, notices
from treadle_core.loop.states import Done, Hold, Queued, Racing, Running
from treadle_core.masking import Masker
from treadle_core.refusal import Refused
from treadle_core.store.library.study import Study
from treadle_core.store.outbox import open_card, queue_post
from treadle_core.store.reader import Reader
from treadle_core.store.tables import cards, events, heard, holds, loops

_SAVE = update(loops).where(loops.c.id == bindparam("loop"), loops.c.revision == bindparam("seen"))
_APPEND = insert(events)


class Writer(Reader):
    def __init__(
        self, connection: Connection, now: datetime, mask: Masker, *, is_shared: bool
    ) -> None:
        super().__init__(connection)
        self._is_shared = is_shared
        self.now = now
        self._mask = mask
        # The loops that changed in ways that others should hear of at once.
        self.news: dict[str, Loop] = {}

    def add(self, loop: Loop) -> None:
        first = {"id": loop.id, "created_at": self.now.timestamp()}
        self.connection.execute(insert(loops), {**first, **self._row(loop)})
        open_card(self.connection, loop)
        self.news[loop.id] = loop

    def hear(self, key: str | None, loop_id: str | None) -> bool:
        if is_new := key is not None and not self.has_heard(key):
            self.connection.execute(insert(heard), {"key": key, "loop_id": loop_id})
        return is_new

    def apply(self, loop_id: str, event: Event) -> Loop:
        """Run the rules, and store the new loop, the event, and all that follows from it."""
        after = self._step(loop_id, event)
        if isinstance(event, Glimpse) or not (after.race or after.lane):
            return after
        self._referee(root_id(loop_id))
        return self.loop(loop_id)

    def _step(self, loop_id: str, event: Event) -> Loop:
        before, revision = self.versioned(loop_id)
        if isinstance(before.state, Racing) and isinstance(event, Approve | Reject):
            self._step(referee.awaiting_a_decision(before, self.attempts(loop_id)), event)
            return self.loop(loop_id)
        after = advance(before, event, self.now)
        if after != before:
            after = self._store(before, revision, event, after)
        if isinstance(after.state, Racing) and isinstance(event, Control | Edited):
            self._pass_on(referee.passed_on(after, self.attempts(loop_id), event))
        return after

    def _store(self, before: Loop, revision: int, event: Event, after: Loop) -> Loop:
        is_news = not isinstance(event, Glimpse)
        if after.spec.project and is_news:
            study = Study(
                self.memories, self.lessons, self._mask, self.now, after.spec.project.scope
            )
            after = study.of(before, event, after)
        guard = {"loop": after.id, "seen": revision}
        if self.connection.execute(_SAVE, {**guard, **self._row(after)}).rowcount != 1:
            raise RuntimeError(f"Loop {after.id} changed inside another's transaction.")
        if is_news:
            self._append(before, event)
            self.news[after.id] = after
        if self._is_shared and after.jobs != before.jobs:
            self.dispatch(after)
        for fact in facts_of(before, event, after):
            self.tallies.add(after, fact, self.now)
        self.hosts.add(after.scope, hosts_settled(before, event))
        if before.is_quiet:
            open_card(self.connection, after)
        for notice in notices(before, after):
            queue_post(self.connection, after, notice)
        self._pass_on(consequences(before, after))
        return self.news[after.id] if is_news else after

    def _pass_on(self, calls: Iterable[tuple[str, Event]]) -> None:
        for loop_id, event in calls:
            # The other loop may have ended in this very transaction.
            with suppress(Refused):
                self._step(loop_id, event)

    def _referee(self, race_id: str) -> None:
        while call := referee.next_call(self.loop(race_id), self.attempts(race_id), self.now):
            if isinstance(call, list):
                for attempt in call:
                    self.add(attempt)
                    self._step(race_id, report_of(attempt))
            else:
                self._step(*call)

    def dispatch(self, loop: Loop) -> None:
        """Put its job in its worker's queue. One that has no worker waits to be adopted."""
        # Imported here, because only the extra `postgres` brings what it needs.
        from treadle_core.store.dispatch import enqueue

        if isinstance(loop.state, Running) and (worker := self.roll.worker_of(loop.id)):
            enqueue(self.connection, worker, loop.id, loop.jobs)

    def prompt(self, loop_id: str) -> None:
        prompted = update(loops).where(loops.c.id == loop_id)
        self.connection.execute(prompted, {"prompted_at": self.now.timestamp()})

    def lose_card(self, loop_id: str, message: str) -> None:
        """The new revision is what brings this to the notice of whichever server is sending."""
        self.connection.execute(
            update(cards).where(cards.c.loop_id == loop_id), {"deleted": message}
        )
        loop, revision = self.versioned(loop_id)
        self.connection.execute(_SAVE, {"loop": loop_id, "seen": revision, **self._row(loop)})
        self.news[loop_id] = loop

    def set_hold(self, name: str, hold: Hold | None) -> None:
        self.connection.execute(delete(holds).where(holds.c.name == name))
        if hold:
            row = {"name": name, "document": hold.model_dump_json()}
            self.connection.execute(insert(holds), row)

    def _append(self, before: Loop, event: Event) -> None:
        row = {
            "loop_id": before.id,
            "at": self.now.timestamp(),
            "ticks": before.budget.ticks,
            "kind": event.kind,
            "document": event.model_dump_json(),
        }
        self.connection.execute(_APPEND, row)

    def _row(self, loop: Loop) -> dict[str, object]:
        alarm = loop.wakes_at or loop.reminds_at
        live = loop.state.progress.spent if isinstance(loop.state, Running) else None
        return {
            "revision": self.revision() + 1,
            "state": loop.phase,
            "reason": loop.state.evidence if isinstance(loop.state, Done) else loop.reason,
            "job": loop.state.job.kind if isinstance(loop.state, Queued | Running) else None,
            "project": loop.spec.project.name if loop.spec.project else None,
            "parent": loop.parent,
            "kind": "attempt" if loop.lane else "race" if loop.race else "loop",
            "routine": loop.spec.duty.routine if loop.spec.duty else None,
            "subject": loop.matter.subject if loop.matter else None,
            "mail": f"{loop.messages_ever}/{len(loop.messages)}/{len(loop.unread)}",
            "expected_usd": float(loop.likely_cost),
            "jobs": loop.jobs,
            "live_usd": float(live or 0),
            "since": loop.since.timestamp(),
            "wakes_at": alarm.timestamp() if alarm else None,
            "document": loop.model_dump_json(),
        }
