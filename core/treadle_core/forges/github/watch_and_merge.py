"""Reads a pull request's CI, comments and conflicts, and merges it when it is due."""

import time

from treadle_core.config.schema import ProjectConfig
from treadle_core.config.settings import Settings
from treadle_core.forges.model import Feedback, PullRequest, ShippedBranch
from treadle_core.forges.protocol import MayMerge
from .access import Access
from .api import Api, Cache
from .ci_checks import Checks
from .models import Pull
from .pulls import Pulls


class PullRequestWatcher:
    """Polls one loop's pull request."""

    def __init__(self) -> None:
        self._pages: Cache = {}
        self._checks: tuple[Checks, float] | None = None

    async def look(
        self,
        branch: ShippedBranch,
        project: ProjectConfig | None,
        settings: Settings,
        ask: MayMerge,
    ) -> tuple[PullRequest, list[Feedback]]:
        assert branch.shipment
        async with Api(Access.find(settings), self._pages) as api:
            pulls = Pulls(api, branch)
            pull = await pulls.find()
            assert pull
            if not pull.is_open:
                return pull.summary, []
            checks = await Checks.of(pulls, branch.shipment.commit)
            feedback = [*_conflict(branch, pull), *await checks.failures(pulls, settings.mask)]
            if project and project.follow_comments:
                feedback += await pulls.new_comments(pull, settings.mask)
            is_green = self._are_stable(checks, settings) and checks.have_passed
            is_due = project and project.auto_merge and is_green and not feedback
            if is_due and await _merge(pulls, pull, ask):
                return pull.summary.but(state="merged"), []
            return pull.summary, feedback

    def _are_stable(self, checks: Checks, settings: Settings) -> bool:
        """A quick check can pass before a slow one has been announced."""
        if self._checks is None or self._checks[0] != checks:
            self._checks = checks, time.monotonic()
        interval = settings.config.github.poll_interval
        return time.monotonic() - self._checks[1] >= interval.total_seconds()


async def _merge(pulls: Pulls, pull: Pull, ask: MayMerge) -> bool:
    if not _is_as_shipped(pulls.branch, pull) or await pulls.has_changes_requested(pull):
        return False
    await pulls.api.check_account()
    method = await pulls.merge_method()
    return await ask() and await pulls.merge(pull, pull.head.sha, method)


def _conflict(branch: ShippedBranch, pull: Pull) -> list[Feedback]:
    key = f"conflict:{pull.head.sha}:{pull.base.sha}"
    if pull.mergeable is not False or key in branch.heard:
        return []
    return [Feedback(id=key, kind="conflict", title=f"It conflicts with {pull.base.ref}.")]


def _is_as_shipped(branch: ShippedBranch, pull: Pull) -> bool:
    """The commit that passed, aimed at the same base, with nothing in GitHub's rules against it."""
    assert branch.shipment
    return (
        (pull.head.sha, pull.base.ref) == (branch.shipment.commit, branch.target.base_branch)
        and pull.mergeable_state in ("clean", "has_hooks")
        and not pull.draft
    )
