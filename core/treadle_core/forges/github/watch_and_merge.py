"""Reads a pull request's CI, comments and conflicts, and merges it when it is due."""

import time
from typing import Literal

from treadle_core.config.schema import ProjectConfig
from treadle_core.config.settings import Settings
from treadle_core.forges.model import Feedback, PullRequest, ShippedBranch
from treadle_core.forges.protocol import MayMerge
from .access import Access
from .api import Api, Cache
from .ci_checks import Checks
from .comments import Comments
from .merging import Merging, allowed_methods, rules_of
from .models import Pull, Repository
from .pulls import Pulls


class PullRequestWatcher:
    """Polls one loop's pull request."""

    def __init__(self) -> None:
        self._pages: Cache = {}
        self._checks: tuple[Checks, float] | None = None
        self._run_again: set[int] = set()

    async def glance(self, branch: ShippedBranch, settings: Settings) -> PullRequest:
        async with Api(Access.find(settings), branch.target.repository, self._pages) as api:
            pulls, before = Pulls(api, branch), _as_last_seen(branch)
            pull = await pulls.find()
            assert pull
            if before.has_asked_the_queue and pull.is_open:
                await Merging(pulls, pull).leave_the_queue()
        return before.out_of_the_queue().but(state=pull.summary.state, head=pull.head.sha)

    async def look(
        self,
        branch: ShippedBranch,
        project: ProjectConfig | None,
        settings: Settings,
        ask: MayMerge,
    ) -> tuple[PullRequest, list[Feedback]]:
        assert branch.shipment
        async with Api(Access.find(settings), branch.target.repository, self._pages) as api:
            pulls, before = Pulls(api, branch), _as_last_seen(branch)
            pull = await pulls.find()
            assert pull
            if not pull.is_open:
                return pull.summary.but(ci=before.ci), []
            checks = await Checks.of(pulls, branch.shipment.commit)
            checks = await checks.after_a_second_try(pulls, self._run_again)
            merging = Merging(pulls, pull)
            is_queued = before.is_queued or (before.may_be_queued and await merging.is_queued())
            request = pull.summary.but(ci=checks.result, is_queued=is_queued)
            feedback = await checks.failures(pulls, settings.mask)
            if pull.base.ref != branch.target.base_branch:
                request = request.but(other_base=pull.base.ref)
            elif pull.mergeable is False:
                feedback += _newer_base(branch, pull, "conflict", "It conflicts with")
            if project and project.follow_comments:
                feedback += await Comments(pulls, pull.number).new(settings.mask)
            # A person's pull request is theirs to merge.
            is_wanted = project and project.auto_merge and not branch.target.branch
            is_treadles = bool(is_wanted and _is_as_shipped(branch, pull))
            request = request.but(is_for_a_person=not is_treadles)
            is_off = feedback or request.other_base or not is_wanted
            if request.is_queued and (is_off or await _is_held(merging, ask)):
                await merging.leave_the_queue()
                return request.out_of_the_queue(), feedback
            is_green = self._are_stable(checks, settings) and checks.result == "passed"
            if feedback or not (is_treadles and is_green):
                return request, feedback
            return await _merge(merging, request, ask)

    def _are_stable(self, checks: Checks, settings: Settings) -> bool:
        """A quick check can pass before a slow one has been announced."""
        if self._checks is None or self._checks[0] != checks:
            self._checks = checks, time.monotonic()
        interval = settings.config.github.poll_interval
        return time.monotonic() - self._checks[1] >= interval.total_seconds()


async def _is_held(merging: Merging, ask: MayMerge) -> bool:
    comments = Comments(merging.pulls, merging.pull.number)
    return not await ask() or await comments.has_changes_requested()


async def _merge(
    merging: Merging, request: PullRequest, ask: MayMerge
) -> tuple[PullRequest, list[Feedback]]:
    pulls, pull = merging.pulls, merging.pull
    if request.is_queued:
        await merging.require_a_place_in_the_queue()
        return request, []
    if await Comments(pulls, pull.number).has_changes_requested():
        return request.but(has_changes_requested=True), []
    if pull.mergeable_state == "behind":
        return request, _newer_base(pulls.branch, pull, "behind", "It is behind")
    if pull.mergeable_state not in ("clean", "has_hooks"):
        return request, []
    await pulls.api.check_account()
    rules = await rules_of(pulls.api, pulls.branch.target.repository or "", pull.base.ref)
    if any(rule.type == "merge_queue" for rule in rules):
        is_due, is_announced = await ask(), _as_last_seen(pulls.branch).may_be_queued
        if is_due and is_announced and await merging.join_the_queue():
            return request.but(is_queued=True), []
        return request.but(may_be_queued=is_due), []
    methods = allowed_methods(await pulls.api.get(Repository, pulls.repository), rules)
    is_merged = await ask() and await merging.directly(methods)
    return request.but(state="merged") if is_merged else request, []


def _as_last_seen(branch: ShippedBranch) -> PullRequest:
    assert branch.shipment
    assert branch.shipment.pull_request
    return branch.shipment.pull_request


def _newer_base(
    branch: ShippedBranch, pull: Pull, kind: Literal["conflict", "behind"], words: str
) -> list[Feedback]:
    key = f"{kind}:{pull.head.sha}:{pull.base.sha}"
    found = Feedback(id=key, kind=kind, title=f"{words} {pull.base.ref}.")
    return [] if key in branch.heard else [found]


def _is_as_shipped(branch: ShippedBranch, pull: Pull) -> bool:
    """The commit that passed, aimed at the same base."""
    assert branch.shipment
    wanted = (branch.shipment.commit, branch.target.base_branch)
    return (pull.head.sha, pull.base.ref) == wanted and not pull.draft
