"""GitHub's implementation of `Forge`."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, TypeVar

from treadle_core.errors import Refused
from treadle_core.forges.addresses import Address
from treadle_core.forges.model import ForgeError, Shipment, ShippedBranch, TransientError
from treadle_core.forges.protocol import Forge, PullWatcher
from .access import Access
from .api import Api, Cache
from .models import Repository
from .pulls import Pulls
from .watch_and_merge import PullRequestWatcher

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
