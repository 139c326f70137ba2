"""Tells an issue, a pull request or the tripwires what has become of the loop about them."""

import logging
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from treadle_core.engine.engine import Engine
from treadle_core.errors import Refused
from treadle_core.features.review.state import present_round
from treadle_core.forges.github.api import Cache
from treadle_core.forges.github.forge import GitHub
from treadle_core.forges.github.reviews import Reviews
from treadle_core.forges.model import ForgeError, ForgeRateLimited, TransientError
from treadle_core.loop.events import Stop
from treadle_core.loop.model import Loop
from treadle_core.store.writer import Writer
from .alarms import raise_alarm
from .records import Alarm, Tripped
from .state import Audit, Issue, PullReview, link_of, subject_of
from .store import RoutineReport, RoutineStore
from .tasks import audits, issues

log = logging.getLogger(__name__)

_TRY_AGAIN_AFTER = timedelta(minutes=1)


class Reporter:
    def __init__(self, engine: Engine, pages: Cache) -> None:
        self._engine = engine
        self._pages = pages
        self._quiet_until: datetime | None = None

    def report_all(self) -> bool:
        """False while GitHub is still owed something."""
        now = self._engine.store.clock()
        with self._engine.store.read() as store:
            reports = RoutineStore(store).reports_due(now)
            due = [(report, *store.versioned(report.loop_id)) for report in reports]
        return all([self._report(*one, now) for one in due])  # noqa: C419 - each must be tried

    def _report(self, last: RoutineReport, loop: Loop, revision: int, now: datetime) -> bool:
        subject = subject_of(loop)
        assert subject
        status = issues.issue_status(loop) if isinstance(subject, Issue) else _ending_of(loop)
        is_news = status != last.status
        if not is_news and not last.is_overdue(now):
            with self._engine.store.write() as store:
                RoutineStore(store).reported(last, revision)
            return True
        if not isinstance(subject, Audit) and not self._tell_github(loop, now, is_news=is_news):
            return False
        renews = isinstance(subject, Issue) and not loop.has_ended
        with self._engine.store.write() as store:
            due_at = (now + issues.RENEW_EVERY).timestamp() if renews else None
            RoutineStore(store).reported(RoutineReport(loop.id, status, due_at), revision)
            if isinstance(subject, Audit):
                _after_audit(store, loop, store.loop(subject.of))
        return True

    def _tell_github(self, loop: Loop, now: datetime, *, is_news: bool) -> bool:
        """False if it is to be tried again."""
        if self._quiet_until and now < self._quiet_until:
            return False
        settings = self._engine.settings.last_good()
        try:
            self._send(GitHub.find(settings), settings.mask.model(loop), now, is_news=is_news)
        except TransientError as error:
            log.warning("GitHub is still owed news of loop %s: %s", loop.id, error)
            wait = error.wait if isinstance(error, ForgeRateLimited) else _TRY_AGAIN_AFTER
            self._quiet_until = now + wait
            return False
        except ForgeError as error:
            link = link_of(loop)
            assert link
            text = f"GitHub could not be told of loop {loop.id}. {settings.mask(str(error))}"
            alarm = Alarm(wire="github", text=text)
            with self._engine.store.write() as store:
                if not RoutineStore(store).record(link.routine, now).paused_by:
                    raise_alarm(store, link.routine, alarm, loop.origin.channel)
        return True

    def _send(self, github: GitHub, loop: Loop, now: datetime, *, is_news: bool) -> None:
        match subject := subject_of(loop):
            case Issue():
                update = partial(issues.update_issue, loop, subject, now, is_news=is_news)
                is_wanted = github.ask(subject.target.repository, update, self._pages)
                if not is_wanted:
                    stop = Stop(by=f"a change to issue #{subject.number}")
                    with suppress(Refused):
                        self._engine.control(loop.id, stop)
            case PullReview() if loop.phase == "done" and (review := present_round(loop)):
                repository, about = subject.target.repository or "", (subject.number, subject.head)
                if found := [(one.path, one.line, one.text) for one in review.findings]:
                    github.ask(
                        repository,
                        lambda api: Reviews(api, repository).post(*about, found),
                        self._pages,
                    )


def _ending_of(loop: Loop) -> str | None:
    return loop.phase if loop.has_ended else None


def _after_audit(store: Writer, audit: Loop, result: Loop) -> None:
    """The routine to pause is the one that made the result, and never the one that found it out."""
    link = link_of(audit)
    assert link
    if (found := audits.alarm_for(audit, result)) is None:
        return
    (alarm, revert), auditor, channel = found, link.routine, audit.origin.channel
    routines = RoutineStore(store)
    if revert:
        routines.keep_offers(auditor, [revert], store.now)
    if revert and (maker := link_of(result)):
        raise_alarm(store, maker.routine, alarm, channel, revert)
    else:
        news = Tripped(routine=None, alarm=alarm, has_paused=False, remedy=revert)
        routines.post(channel, news)
