"""GitHub's implementation of `Forge` and `PullWatcher`."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, TypeVar

from treadle_core.config.schema import ProjectConfig
from treadle_core.config.settings import Settings
from treadle_core.errors import Refused
from treadle_core.forges.addresses import Address
from treadle_core.forges.model import (
    Feedback,
    ForgeError,
    PullRequest,
    Shipment,
    ShippedBranch,
    TransientError,
)
from treadle_core.forges.protocol import Forge, MayMerge, PullWatcher
from .access import Access
from .api import Api, Cache
from .ci_checks import Checks
from .models import Pull, Repository
from .pulls import Pulls

Result = TypeVar("Result")


class GitHub(Access, Forge):
    kind: Literal["github"] = "github"
    slow_import = "githubkit"

    def ask(
        self, question: Callable[[Api], Awaitable[Result]], cache: Cache | None = None
    ) -> Result:
        """Blocks, and may be called from a thread that has an event loop of its own."""

        async def connected() -> Result:
            async with Api(self, {} if cache is None else cache) as api:
                return await question(api)

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, connected()).result()

    def repository_at(self, remote: Address) -> str | None:
        if not remote.host or remote.host not in ("github.com", "ssh.github.com", self.site.host):
            return None
        if remote.repository is None:
            raise Refused(
                f"The remote is on {remote.host}, but its address does not end in owner/name. "
                'Set github = "owner/name" for the project.'
            )
        return remote.repository

    def has_login_for(self, remote: Address) -> bool:
        return remote.origin == self.site.origin

    def require_access(self, repository: str | None = None) -> None:
        async def check(api: Api) -> None:
            await api.check_account()
            path = f"/repos/{repository}"
            if repository and not (await api.get(Repository, path)).permissions.push:
                raise ForgeError(
                    f"{self.account} may not push to {repository}. Give it write access."
                )

        try:
            self.ask(check)
        except TransientError as error:
            raise Refused(f"{error} Try again later, or check GITHUB_API_URL.") from None
        except ForgeError as error:
            raise Refused(str(error)) from None

    async def ship(
        self, branch: ShippedBranch, push: Callable[[], str], title: str, body: Callable[[str], str]
    ) -> Shipment:
        async with Api(self, {}) as api:
            await api.check_account()
            pulls = Pulls(api, branch)
            if (found := await pulls.find()) and not found.is_open:
                # A push would only bring back a branch that nobody is looking at.
                commit = branch.shipment.commit if branch.shipment else found.head.sha
                return Shipment(commit=commit, pull_request=found.summary)
            commit, text = push(), body(found.body or "" if found else "")
            pull = await (pulls.update(found, text) if found else pulls.open(title, text))
        # GitHub takes a moment to notice a push.
        summary = pull.summary.but(head=commit) if pull.is_open else pull.summary
        return Shipment(commit=commit, pull_request=summary)

    def watcher(self) -> PullWatcher:
        return PullRequestWatcher()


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
