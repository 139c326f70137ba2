"""Changes to the store, within one transaction."""

from datetime import datetime

from sqlalchemy import Connection, bindparam, delete, insert, update

from treadle_core.loop.events import Event, Progressed
from treadle_core.loop.model import Loop
from treadle_core.loop.rules import advance, notices
from treadle_core.loop.states import Hold, Queued, Running
from treadle_core.store.outbox import open_card, queue_post
from treadle_core.store.reader import Reader
from treadle_core.store.tables import events, holds, loops

_SAVE = update(loops).where(loops.c.id == bindparam("loop"), loops.c.revision == bindparam("seen"))
_APPEND = insert(events)


class Writer(Reader):
    def __init__(self, connection: Connection, now: datetime) -> None:
        super().__init__(connection)
        self.now = now
        # Whether anything changed that others should hear of at once.
        self.is_news = False

    def add(self, loop: Loop, request_key: str | None) -> None:
        first = {"id": loop.id, "request_key": request_key, "created_at": self.now.timestamp()}
        self._connection.execute(insert(loops), {**first, **self._row(loop)})
        open_card(self._connection, loop)
        self.is_news = True

    def apply(self, loop_id: str, event: Event) -> Loop:
        """Run the rules, and store the new loop, the event, and the posts that it calls for."""
        before, revision = self.versioned(loop_id)
        after = advance(before, event, self.now)
        if after == before:
            return after
        guard = {"loop": loop_id, "seen": revision}
        if self._connection.execute(_SAVE, {**guard, **self._row(after)}).rowcount != 1:
            raise RuntimeError(f"Loop {loop_id} changed inside another's transaction.")
        if not isinstance(event, Progressed):
            self._append(before, event)
            self.is_news = True
        for notice in notices(before, after):
            queue_post(self._connection, after, notice, self.now)
        return after

    def set_hold(self, name: str, hold: Hold | None) -> None:
        self._connection.execute(delete(holds).where(holds.c.name == name))
        if hold:
            row = {"name": name, "document": hold.model_dump_json()}
            self._connection.execute(insert(holds), row)

    def _append(self, before: Loop, event: Event) -> None:
        row = {
            "loop_id": before.id,
            "at": self.now.timestamp(),
            "ticks": before.budget.ticks,
            "kind": event.kind,
            "document": event.model_dump_json(),
        }
        self._connection.execute(_APPEND, row)

    def _row(self, loop: Loop) -> dict[str, object]:
        return {
            "revision": self.revision() + 1,
            "state": loop.state.kind,
            "reason": loop.reason,
            "job": loop.state.job.kind if isinstance(loop.state, Queued | Running) else None,
            "project": loop.spec.project.name if loop.spec.project else None,
            "expected_usd": float(loop.budget.expected),
            "since": loop.since.timestamp(),
            "wakes_at": loop.wakes_at.timestamp() if loop.wakes_at else None,
            "document": loop.model_dump_json(),
        }
