"""Follows the pull requests that loops wait on. Requests go one at a time, as GitHub asks."""

import asyncio
import importlib
import logging
import math
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from sqlalchemy import select, update

from treadle_core.config.settings import Settings
from treadle_core.engine.engine import Engine
from treadle_core.engine.plan import project_config
from treadle_core.errors import StoreUnavailable
from treadle_core.forges.model import ForgeError, ForgeRateLimited, NotMerged, TransientError
from treadle_core.forges.protocol import PullWatcher
from treadle_core.forges.target import forge_of
from treadle_core.logs import current_loop
from treadle_core.loop.model import Loop
from treadle_core.loop.transitions import LONGEST_BACKOFF
from treadle_core.origin import act_for
from treadle_core.store.reader import LIVE, Reader
from treadle_core.store.tables import loops
from .state import (
    AwaitingMerge,
    PollingFailed,
    PullRequestPolled,
    ShippingState,
    Unresolved,
    shipped_branch,
)

log = logging.getLogger(__name__)

# The pause doubles after each, so at the usual interval this is the better part of an hour.
FAILURES_BEFORE_TELLING = 7
_WAKE_EVERY_S = 1
_IDLE_WAKE_EVERY_S = 4
_LONGEST_LOOK_S = 120
_FOLLOWING = (AwaitingMerge().kind, Unresolved().kind)


def prompt_a_look(engine: Engine, repository: str) -> None:
    """Have the pull requests in this repository polled now, by whichever process follows them."""
    with engine.store.write() as store:
        for loop in map(store.loop, _waiting(store)):
            if (shipped_branch(loop).target.repository or "").lower() == repository.lower():
                prompted = update(loops).where(loops.c.id == loop.id)
                store.connection.execute(prompted, {"prompted_at": store.now.timestamp()})


def _waiting(store: Reader) -> dict[str, float | None]:
    """The loops that wait on a pull request, and when the forge last said that it had news."""
    found = select(loops.c.id, loops.c.prompted_at).order_by(loops.c.since)
    waiting = found.where(loops.c.state == "waiting", loops.c.reason.in_(_FOLLOWING))
    return dict(store.connection.execute(waiting).all())


def _left_open(store: Reader) -> list[str]:
    """The loops whose pull request may yet be merged. This reads each one's record."""
    not_done = loops.c.state.in_(("stopped", "exhausted", "failed", *LIVE))
    is_open = loops.c.document.like('%"pull_request":{%"state":"open"%')
    return list(store.connection.scalars(select(loops.c.id).where(not_done, is_open)))


@dataclass
class _PollState:
    watcher: PullWatcher
    looked_at: float = -math.inf
    prompted_at: float | None = None
    failures: int = 0

    def is_due(self, interval_s: float) -> bool:
        backoff = min(interval_s * 2 ** min(self.failures, 20), LONGEST_BACKOFF.total_seconds())
        return time.monotonic() >= self.looked_at + max(interval_s, backoff)


class PullRequestPoller:
    def __init__(self, engine: Engine, only: Collection[str] | None) -> None:
        self._engine = engine
        self._only = only
        self._prompts: dict[str, float | None] = {}
        self._watches: dict[str, _PollState] = {}
        self._left_open: tuple[list[str], float] = [], -math.inf
        # The rate limit is the token's, and so holds for all loops.
        self._quiet_until = -math.inf

    async def run(self) -> None:
        while True:
            settings = self._engine.settings.last_good()
            interval_s = settings.config.github.poll_interval.total_seconds()
            with suppress(StoreUnavailable):
                for loop_id in await asyncio.to_thread(self._due, interval_s):
                    if time.monotonic() >= self._quiet_until:
                        # A task of its own, so that the loop's origin does not outlast the look.
                        await asyncio.create_task(self._follow(loop_id, settings))
            rest_s = _WAKE_EVERY_S if self._watches else _IDLE_WAKE_EVERY_S
            await asyncio.sleep(min(interval_s, rest_s))

    async def poll_now(self, loop: Loop) -> None:
        """For where nothing runs that would. It does nothing without an open pull request."""
        settings, request = self._engine.settings.last_good(), loop[ShippingState].pull_request
        if request and request.state == "open":
            self._watches[loop.id] = _PollState(forge_of(settings).watcher())
            self._prompts[loop.id] = None
            await self._follow(loop.id, settings)

    def _due(self, interval_s: float) -> list[str]:
        with self._engine.store.read() as store:
            if time.monotonic() >= self._left_open[1] + interval_s:
                self._left_open = _left_open(store), time.monotonic()
            self._prompts = waiting = dict.fromkeys(self._left_open[0]) | _waiting(store)
        forge = forge_of(self._engine.settings.last_good())
        self._watches = {
            loop_id: self._watches.get(loop_id) or _PollState(forge.watcher())
            for loop_id in waiting
            if self._only is None or loop_id in self._only
        }
        return [
            loop_id
            for loop_id, watch in self._watches.items()
            if watch.is_due(interval_s) or watch.prompted_at != waiting[loop_id]
        ]

    async def _follow(self, loop_id: str, settings: Settings) -> None:
        current_loop.set(loop_id)
        watch = self._watches[loop_id]
        watch.prompted_at = self._prompts[loop_id]
        try:
            async with asyncio.timeout(_LONGEST_LOOK_S):
                await self._look(loop_id, watch.watcher, settings)
            watch.failures = 0
        except ForgeRateLimited as throttled:
            self._quiet_until = time.monotonic() + throttled.wait.total_seconds()
            log.warning("%s Polling rests for %s.", throttled, throttled.wait)
            # It stays due, and so goes first when the limit is lifted.
            return
        except NotMerged as refusal:
            detail = settings.mask(f"The pull request was not merged. {refusal}")
            await asyncio.to_thread(self._record, loop_id, PollingFailed(detail=detail))
        except Exception as error:
            watch.failures += 1
            is_expected = isinstance(error, ForgeError | StoreUnavailable | OSError)
            reason = settings.mask(str(error) or type(error).__name__)
            log.error("Cannot follow the pull request: %s", reason, exc_info=not is_expected)
            will_pass = isinstance(error, TransientError | TimeoutError | StoreUnavailable)
            if watch.failures >= FAILURES_BEFORE_TELLING and not will_pass:
                detail = f"Treadle can no longer follow the pull request. {reason}"
                await asyncio.to_thread(self._record, loop_id, PollingFailed(detail=detail))
        watch.looked_at = time.monotonic()

    async def _look(self, loop_id: str, watcher: PullWatcher, settings: Settings) -> None:
        await asyncio.to_thread(importlib.import_module, forge_of(settings).slow_import)
        loop = await asyncio.to_thread(self._engine.find, loop_id)
        state = loop[ShippingState]
        if not ((shipment := state.shipment) and state.pull_request):
            return
        act_for(loop.origin)
        branch, project = shipped_branch(loop), project_config(settings.config, loop.spec)
        if loop.waits_for(AwaitingMerge, Unresolved):
            may_merge = partial(self._may_merge, loop)
            request, feedback = await watcher.look(branch, project, settings, may_merge)
        else:
            request, feedback = await watcher.glance(branch, settings), []
        if feedback or request != state.pull_request or state.ended_meanwhile:
            news = PullRequestPolled(
                commit=shipment.commit, pull_request=request, feedback=tuple(feedback)
            )
            await asyncio.to_thread(self._record, loop_id, news)
        if request.may_be_queued and not state.has_asked_the_queue:
            await self._look(loop_id, watcher, settings)

    def _record(self, loop_id: str, news: PullRequestPolled | PollingFailed) -> None:
        with self._engine.writing() as store:
            store.apply(loop_id, news)

    async def _may_merge(self, seen: Loop) -> bool:
        """An operator may have stepped in while GitHub was being asked."""
        now = await asyncio.to_thread(self._engine.find, seen.id)
        is_halted = await asyncio.to_thread(lambda: self._engine.is_halted)
        return now == seen and now.waits_for(AwaitingMerge) and not (now.will_pause or is_halted)
