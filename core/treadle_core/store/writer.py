"""Changes to the store, within one transaction."""

import logging
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from datetime import datetime
from decimal import Decimal

from sqlalchemy import Connection, bindparam, delete, insert, update
from sqlalchemy.exc import DBAPIError

from treadle_core.errors import Refused
from treadle_core.loop.events import Event, Finished, Progressed, RuleFailed, Say
from treadle_core.loop.hooks import Notice
from treadle_core.loop.hosts import hosts_settled
from treadle_core.loop.model import Loop
from treadle_core.loop.state_machine import advance, give_up, notices
from treadle_core.loop.states import Done, Hold, Queued, Running
from treadle_core.masking import Masker
from .job_stats import PEOPLE, stats_of
from .messages import without_earlier_messages
from .outbox import open_card, queue_post
from .reader import Reader
from .tables import cards, events, heard, holds, loops

log = logging.getLogger(__name__)

_SAVE = update(loops).where(loops.c.id == bindparam("loop"), loops.c.revision == bindparam("seen"))
_APPEND = insert(events)


class StoreHooks:
    """What else happens in the transaction that changes a loop."""

    def columns(self, loop: Loop) -> dict[str, object]:
        """Those of its row that the feature's queries filter by."""
        return {}

    def on_create(self, store: "Writer", loop: Loop) -> Loop:
        return loop

    def redirect(self, store: "Writer", loop: Loop, event: Event) -> str | None:
        """The id of another loop, if the event is meant for that one."""
        return None

    def before_save(self, store: "Writer", before: Loop, event: Event, after: Loop) -> Loop:
        return after

    def after_save(self, store: "Writer", before: Loop, event: Event, after: Loop) -> None:
        """For every change to any loop."""

    def after_event(self, store: "Writer", loop: Loop, event: Event) -> None:
        """Once for each event from outside, when all that it has led to is saved."""


class Writer(Reader):
    def __init__(
        self, connection: Connection, now: datetime, mask: Masker, hooks: Sequence[StoreHooks]
    ) -> None:
        super().__init__(connection)
        self.now = now
        self.mask = mask
        self.hooks = hooks
        # The loops that changed in ways that others should hear of at once.
        self.news: dict[str, Loop] = {}
        self.once_committed: list[Callable[[], object]] = []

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
        with self.failing_on_error(loop_id, event) if event.is_news else nullcontext():
            after = self.step(loop_id, event)
            for hooks in self.hooks:
                hooks.after_event(self, after, event)
        return self.news.get(loop_id) or self.loop(loop_id) if event.is_news else after

    def step(self, loop_id: str, event: Event) -> Loop:
        """For an event that another has led to."""
        before, revision = self.versioned(loop_id, is_whole=not isinstance(event, Say | Progressed))
        for hooks in self.hooks:
            if other := hooks.redirect(self, before, event):
                self.step(other, event)
                return self.loop(loop_id)
        after = advance(before, event, self.now)
        if after == before:
            return after
        for hooks in self.hooks:
            after = hooks.before_save(self, before, event, after)
        self._save(before, revision, event, after, notices(before, after))
        for hooks in self.hooks:
            hooks.after_save(self, before, event, after)
        return self.news[loop_id] if event.is_news else after

    def pass_on(self, calls: Iterable[tuple[str, Event]]) -> None:
        for loop_id, event in calls:
            # The other loop may have ended in this very transaction.
            with suppress(Refused):
                self.step(loop_id, event)

    @contextmanager
    def failing_on_error(self, loop_id: str, event: Event | None = None) -> Iterator[None]:
        """An error in the rules would come again on every try, so it ends the loop as failed."""
        self.connection.exec_driver_sql("SAVEPOINT rules")
        news = dict(self.news)
        try:
            yield
        except (Refused, DBAPIError):
            raise
        except Exception:
            log.exception("The rules raised an error", extra={"loop": loop_id})
            self.connection.exec_driver_sql("ROLLBACK TO rules")
            self.news = news
            if not self._give_up(loop_id, event or RuleFailed(), self.mask(traceback.format_exc())):
                raise
        self.connection.exec_driver_sql("RELEASE rules")

    def _give_up(self, loop_id: str, event: Event, trace: str) -> bool:
        """False for a loop whose job is still to report, or that has nothing left to fail."""
        before, revision = self.versioned(loop_id)
        if before.has_ended or (
            isinstance(before.state, Running) and not isinstance(event, Finished)
        ):
            return False
        after = give_up(before, event, trace, self.now)
        self._save(before, revision, event, after, ["rest"])
        for hooks in self.hooks:
            with suppress(Exception), self.failing_on_error(after.parent or loop_id):
                hooks.after_save(self, before, event, after)
                hooks.after_event(self, after, event)
        return True

    def _save(
        self, before: Loop, revision: int, event: Event, after: Loop, posts: Iterable[Notice]
    ) -> None:
        guard = {"loop": after.id, "seen": revision}
        if self.connection.execute(_SAVE, {**guard, **self._row(after)}).rowcount != 1:
            raise RuntimeError(f"Loop {after.id} changed inside another's transaction.")
        if event.is_news:
            self._append(before, event)
            self.news[after.id] = after
        for kind, usd in stats_of(before, event, after):
            self.count(after, kind, usd)
        self.hosts.add(after.scope, hosts_settled(before, event))
        if before.traits.is_quiet:
            open_card(self.connection, after)
        for notice in posts:
            queue_post(self.connection, after, notice)

    def count(self, loop: Loop, kind: str, usd: Decimal = Decimal(0)) -> None:
        self.stats.add(str(self._columns(loop).get("routine") or PEOPLE), kind, usd, self.now)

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
        loop = without_earlier_messages(self.connection, loop)
        held = len(loop.messages) + loop.left_out.messages
        unread = len(loop.unread) + loop.left_out.unread
        alarm = loop.wakes_at or loop.reminds_at
        live = loop.state.progress.spent if isinstance(loop.state, Running) else None
        return {
            "revision": self.revision() + 1,
            "state": loop.phase,
            "reason": loop.state.evidence if isinstance(loop.state, Done) else loop.reason,
            "job": loop.state.job.kind if isinstance(loop.state, Queued | Running) else None,
            "project": loop.spec.project.name if loop.spec.project else None,
            "parent": loop.parent,
            "kind": "question" if loop.traits.is_proposed else "loop",
            "mail": f"{loop.messages_ever}/{held}/{unread}",
            "expected_usd": float(loop.likely_cost),
            "jobs": loop.jobs,
            "live_usd": float(live or 0),
            "since": loop.since.timestamp(),
            "wakes_at": alarm.timestamp() if alarm else None,
            "document": loop.model_dump_json(),
            **self._columns(loop),
        }

    def _columns(self, loop: Loop) -> dict[str, object]:
        return {name: value for hooks in self.hooks for name, value in hooks.columns(loop).items()}
