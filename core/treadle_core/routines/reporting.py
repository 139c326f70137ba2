"""Tells an issue, a pull request or the tripwires what has become of the loop about them."""

import logging
from contextlib import suppress
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from treadle_core.engine.engine import Engine
from treadle_core.fleet.bulletins import Bulletin, Tripped
from treadle_core.fleet.records import Alarm
from treadle_core.loop.duties import Audit, Issue, PullReview
from treadle_core.loop.events import Stop
from treadle_core.loop.model import Loop
from treadle_core.refusal import Refused
from treadle_core.routines.offers import keep_offers
from treadle_core.routines.tasks import audits, issues
from treadle_core.routines.watch import sound
from treadle_core.shipping.access import Access
from treadle_core.shipping.reviews import Reviews
from treadle_core.shipping.trouble import PassingTrouble, Throttled, Trouble
from treadle_core.store.logbook import Report
from treadle_core.store.writer import Writer

if TYPE_CHECKING:
    from treadle_core.shipping.api import Cache

log = logging.getLogger(__name__)

_TRY_AGAIN_AFTER = timedelta(minutes=1)


class Reporter:
    def __init__(self, engine: Engine, pages: "Cache") -> None:
        self._engine = engine
        self._pages = pages
        self._quiet_until: datetime | None = None

    def report_all(self) -> bool:
        """False while GitHub is still owed something."""
        now = self._engine.store.clock()
        with self._engine.store.read() as store:
            due = [(one, *store.versioned(one.loop_id)) for one in store.logbook.reports_due(now)]
        return all([self._report(*one, now) for one in due])  # noqa: C419 - each must be tried

    def _report(self, last: Report, loop: Loop, revision: int, now: datetime) -> bool:
        matter = loop.matter
        assert matter
        standing = issues.standing_of(loop) if isinstance(matter, Issue) else _ending_of(loop)
        is_news = standing != last.standing
        if not is_news and not last.is_overdue(now):
            with self._engine.store.write() as store:
                store.logbook.reported(last, revision)
            return True
        if not isinstance(matter, Audit) and not self._tell_github(loop, now, is_news=is_news):
            return False
        renews = isinstance(matter, Issue) and not loop.has_ended
        with self._engine.store.write() as store:
            due_at = (now + issues.RENEW_EVERY).timestamp() if renews else None
            store.logbook.reported(Report(loop.id, standing, due_at), revision)
            if isinstance(matter, Audit):
                _after_audit(store, loop, store.loop(matter.of))
        return True

    def _tell_github(self, loop: Loop, now: datetime, *, is_news: bool) -> bool:
        """False if it is to be tried again."""
        if self._quiet_until and now < self._quiet_until:
            return False
        settings = self._engine.settings.last_good()
        try:
            self._send(Access.find(settings), settings.mask.model(loop), now, is_news=is_news)
        except PassingTrouble as trouble:
            log.warning("GitHub is still owed news of loop %s: %s", loop.id, trouble)
            wait = trouble.wait if isinstance(trouble, Throttled) else _TRY_AGAIN_AFTER
            self._quiet_until = now + wait
            return False
        except Trouble as trouble:
            assert loop.spec.duty
            text = f"GitHub could not be told of loop {loop.id}. {settings.mask(str(trouble))}"
            with self._engine.store.write() as store:
                routine = loop.spec.duty.routine
                if not store.logbook.record(routine, now).paused_by:
                    sound(store, routine, Alarm(wire="github", text=text), loop.origin.channel)
        return True

    def _send(self, access: Access, loop: Loop, now: datetime, *, is_news: bool) -> None:
        match matter := loop.matter:
            case Issue():
                is_wanted = access.ask(
                    lambda api: issues.mirror(api, loop, matter, now, is_news=is_news), self._pages
                )
                if not is_wanted:
                    with suppress(Refused):
                        self._engine.control(
                            loop.id, Stop(by=f"a change to issue #{matter.number}")
                        )
            case PullReview() if loop.phase == "done" and loop.round and loop.round.findings:
                findings, github = loop.round.findings, matter.target.github or ""
                access.ask(lambda api: Reviews(api, github).post(matter, findings), self._pages)


def _ending_of(loop: Loop) -> str | None:
    return loop.phase if loop.has_ended else None


def _after_audit(store: Writer, audit: Loop, result: Loop) -> None:
    """The routine to pause is the one that made the result, and never the one that found it out."""
    assert audit.spec.duty
    if (found := audits.alarm_for(audit, result)) is None:
        return
    (alarm, revert), auditor, channel = found, audit.spec.duty.routine, audit.origin.channel
    if revert:
        keep_offers(store, auditor, [revert])
    if revert and result.spec.duty:
        sound(store, result.spec.duty.routine, alarm, channel, revert)
    else:
        news = Tripped(routine=None, alarm=alarm, has_paused=False, remedy=revert)
        store.logbook.post(Bulletin(channel=channel, news=news))
