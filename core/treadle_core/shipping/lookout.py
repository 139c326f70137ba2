"""Looks at one loop's pull request, time after time."""

import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from treadle_core.config.schema import ProjectConfig
from treadle_core.config.settings import Settings
from treadle_core.loop.events import Followed
from treadle_core.loop.model import Loop
from treadle_core.loop.shipments import Feedback
from treadle_core.shipping.access import Access
from treadle_core.shipping.account import check_account
from treadle_core.shipping.checks import Checks
from treadle_core.shipping.pulls import Pulls
from treadle_core.shipping.remarks import Remarks
from treadle_core.shipping.shapes import Pull

if TYPE_CHECKING:
    from treadle_core.shipping.api import Cache


class Lookout:
    def __init__(self, may_merge: Callable[[Loop], Awaitable[bool]]) -> None:
        """`may_merge` has the last word, just before a merge."""
        self._may_merge = may_merge
        self._pages: Cache = {}
        self._checks: tuple[Checks, float] | None = None

    async def look(self, loop: Loop, project: ProjectConfig | None, settings: Settings) -> Followed:
        assert loop.shipment
        async with Access.find(settings).connect(self._pages) as api:
            pulls, commit = Pulls(api, loop), loop.shipment.commit
            pull = await pulls.find()
            assert pull
            news = Followed(commit=commit, pull_request=pull.standing)
            if not pull.is_open:
                return news
            checks, remarks = await Checks.of(pulls, commit), Remarks(pulls, pull.number)
            feedback = [*_conflict(loop, pull), *await checks.failures(pulls, settings.mask)]
            if project and project.follow_comments:
                feedback += await remarks.unheard(settings.mask)
            is_green = self._has_settled(checks, settings) and checks.have_passed
            is_due = project and project.auto_merge and is_green and not feedback
            if is_due and await self._merge(pulls, pull, remarks):
                return news.but(pull_request=pull.standing.but(state="merged"))
            return news.but(feedback=tuple(feedback))

    def _has_settled(self, checks: Checks, settings: Settings) -> bool:
        """A quick check can pass before a slow one has been announced."""
        if self._checks is None or self._checks[0] != checks:
            self._checks = checks, time.monotonic()
        interval = settings.config.github.poll_interval
        return time.monotonic() - self._checks[1] >= interval.total_seconds()

    async def _merge(self, pulls: Pulls, pull: Pull, remarks: Remarks) -> bool:
        if not _is_as_shipped(pulls.loop, pull) or await remarks.hold_it_back():
            return False
        await check_account(pulls.api)
        method = await pulls.merge_method()
        return await self._may_merge(pulls.loop) and await pulls.merge(pull, pull.head.sha, method)


def _conflict(loop: Loop, pull: Pull) -> list[Feedback]:
    key = f"conflict:{pull.head.sha}:{pull.base.sha}"
    if pull.mergeable is not False or key in loop.feedback_heard:
        return []
    return [Feedback(id=key, kind="conflict", title=f"It conflicts with {pull.base.ref}.")]


def _is_as_shipped(loop: Loop, pull: Pull) -> bool:
    """The commit that passed, aimed at the same base, with nothing in GitHub's rules against it."""
    assert loop.shipment
    assert loop.spec.ship
    return (
        (pull.head.sha, pull.base.ref) == (loop.shipment.commit, loop.spec.ship.base_branch)
        and pull.mergeable_state in ("clean", "has_hooks")
        and not pull.draft
    )
