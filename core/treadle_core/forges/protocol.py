"""What shipping needs of a forge. Its methods raise `ForgeError`."""

from abc import abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from typing import ClassVar, Protocol

from treadle_core.config.schema import ProjectConfig
from treadle_core.config.settings import Settings
from treadle_core.frozen import Tagged
from treadle_core.masking import Masker
from .addresses import Address
from .model import Description, Feedback, PullRequest, Shipment, ShippedBranch, ShipTarget

# Has the last word, just before a merge.
MayMerge = Callable[[], Awaitable[bool]]


class PullWatcher(Protocol):
    async def look(
        self,
        branch: ShippedBranch,
        project: ProjectConfig | None,
        settings: Settings,
        ask: MayMerge,
    ) -> tuple[PullRequest, list[Feedback]]:
        """The state of its pull request, and what is new. Merges it if the project wants that."""

    async def glance(self, branch: ShippedBranch, settings: Settings) -> PullRequest:
        """Only whether it is open, merged or closed. If it was queued, it is taken out again."""


class Forge(Tagged):
    """An account on a site that hosts repositories."""

    slow_import: ClassVar[str]

    @abstractmethod
    def repository_at(self, remote: Address) -> str | None:
        """As owner/name. None if the remote is not on this forge."""

    @abstractmethod
    def has_login_for(self, remote: Address) -> bool: ...

    @abstractmethod
    def lent_to_git(self, env: Mapping[str, str], repository: str) -> dict[str, str]:
        """These variables, and those with which git logs in here."""

    @abstractmethod
    def require_access(self, repository: str | None = None) -> None:
        """Raises `Refused` unless the account works, and may push there."""

    @property
    @abstractmethod
    def has_credentials(self) -> bool: ...

    @abstractmethod
    def wants_signatures(self, repository: str, branch: str) -> bool: ...

    @abstractmethod
    def continuing(self, target: ShipTarget, pull: int | str) -> ShipTarget:
        """With the open pull request of this number, or of this branch if it has one.

        Raises `Refused` for one that cannot be added to.
        """

    @abstractmethod
    def failed_checks(self, branch: ShippedBranch, commit: str, mask: Masker) -> list[Feedback]: ...

    @abstractmethod
    async def ship(
        self, branch: ShippedBranch, push: Callable[[], str], description: Description
    ) -> Shipment:
        """Has the commit pushed, and its pull request opened or brought up to date."""

    @abstractmethod
    def watcher(self) -> PullWatcher: ...
