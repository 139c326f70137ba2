"""GitHub's implementation of `Forge`."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Literal, TypeVar

from treadle_core.errors import Refused
from treadle_core.forges.addresses import Address
from treadle_core.forges.model import (
    Description,
    Feedback,
    ForgeError,
    PullIsClosed,
    Shipment,
    ShippedBranch,
    ShipTarget,
    TransientError,
)
from treadle_core.forges.protocol import Forge, PullWatcher
from treadle_core.masking import Masker
from .access import Access
from .api import Api, Cache
from .ci_checks import Checks
from .comments import Comments
from .merging import rules_of
from .models import Pull, Repository
from .pulls import Pulls, pulls_from
from .sign_in import account_of_the_app, sign_in
from .transport import unless_rejected
from .watch_and_merge import PullRequestWatcher

Result = TypeVar("Result")


class GitHub(Access, Forge):
    kind: Literal["github"] = "github"
    slow_import = "httpx"

    def ask(
        self,
        repository: str | None,
        question: Callable[[Api], Awaitable[Result]],
        cache: Cache | None = None,
    ) -> Result:
        """Blocks, and may be called from a thread that has an event loop of its own."""

        async def connected() -> Result:
            async with Api(self, repository, {} if cache is None else cache) as api:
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

    def lent_to_git(self, env: Mapping[str, str], repository: str) -> dict[str, str]:
        return (
            self.for_git(env, sign_in(self, repository).token) if self.has_credentials else {**env}
        )

    def require_access(self, repository: str | None = None) -> None:
        async def check(api: Api) -> None:
            await api.check_account()
            # An App's permissions come with its token.
            if repository and not self.app_id:
                await _require_a_push(api, repository)

        with _as_refusals():
            if self.app_id and not repository:
                account_of_the_app(self)
            else:
                self.ask(repository, check)

    def wants_signatures(self, repository: str, branch: str) -> bool:
        with _as_refusals():
            rules = self.ask(repository, lambda api: rules_of(api, repository, branch))
        return any(rule.type == "required_signatures" for rule in rules)

    def continuing(self, target: ShipTarget, pull: int | str) -> ShipTarget:
        repository = target.repository or ""

        async def find(api: Api) -> list[Pull]:
            if isinstance(pull, str):
                return await pulls_from(api, repository, pull, "open")
            with unless_rejected(404):
                return [await api.get(Pull, f"/repos/{repository}/pulls/{pull}")]
            raise Refused(f"{repository} has no pull request #{pull}.")

        with _as_refusals():
            if (found := next(iter(self.ask(repository, find)), None)) is None:
                return target.but(branch=str(pull))
        if not found.is_open:
            raise PullIsClosed(f"Pull request #{found.number} is {found.summary.state}.")
        if not found.is_from(repository):
            raise Refused(
                f"Pull request #{found.number} comes from a fork, and Treadle neither runs a "
                "fork's code nor pushes to one."
            )
        return target.but(branch=found.head.ref, pull=found.number, base_branch=found.base.ref)

    def failed_checks(self, branch: ShippedBranch, commit: str, mask: Masker) -> list[Feedback]:
        async def read(api: Api) -> list[Feedback]:
            pulls = Pulls(api, branch)
            return await (await Checks.of(pulls, commit)).failures(pulls, mask)

        return self.ask(branch.target.repository, read)

    async def ship(
        self, branch: ShippedBranch, push: Callable[[], str], description: Description
    ) -> Shipment:
        async with Api(self, branch.target.repository, {}) as api:
            await api.check_account()
            pulls = Pulls(api, branch)
            if (found := await pulls.find()) and not found.is_open:
                # A push would only bring back a branch that nobody is looking at.
                shipment = branch.shipment or Shipment(commit=found.head.sha, was_pushed=False)
                return shipment.but(pull_request=found.summary)
            commit = push()
            if description.status:
                await pulls.show_proof(commit, description.status)
            if found is None:
                pull = await pulls.open(description.title, description.body(None))
            elif branch.target.pull:
                # The description is its author's.
                pull, text = found, description.body("")
                await Comments(pulls, pull.number).say_once(f"pushed {commit}", text)
            else:
                pull = await pulls.update(found, description.body(found.body or ""))
            await Comments(pulls, pull.number).reply(description.replies, commit)
        # GitHub takes a moment to notice a push.
        summary = pull.summary.but(head=commit) if pull.is_open else pull.summary
        return Shipment(commit=commit, pull_request=summary)

    def watcher(self) -> PullWatcher:
        return PullRequestWatcher()


async def _require_a_push(api: Api, repository: str) -> None:
    if not (await api.get(Repository, f"/repos/{repository}")).permissions.push:
        raise ForgeError(
            f"{api.access.account} may not push to {repository}. Give it write access."
        )


@contextmanager
def _as_refusals() -> Iterator[None]:
    try:
        yield
    except TransientError as error:
        raise Refused(f"{error} Try again later, or check GITHUB_API_URL.") from None
    except ForgeError as error:
        raise Refused(str(error)) from None
