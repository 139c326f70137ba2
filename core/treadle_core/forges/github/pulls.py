"""The one pull request of a loop's branch."""

from dataclasses import dataclass

from treadle_core.forges.errors import ForgeError, ForgeRateLimited
from treadle_core.forges.github.api import Api
from treadle_core.forges.github.models import Merge, Pull, Repository
from treadle_core.forges.model import ShippedBranch


@dataclass(frozen=True)
class Pulls:
    api: Api
    branch: ShippedBranch

    @property
    def repository(self) -> str:
        return f"/repos/{self.branch.target.repository}"

    async def find(self) -> Pull | None:
        if known := self.branch.shipment and self.branch.shipment.pull_request:
            return await self.api.get(Pull, f"{self.repository}/pulls/{known.number}")
        branch, owner = self.branch.name, self.repository.split("/")[2]
        path = f"{self.repository}/pulls"
        listed = await self.api.every(Pull, path, head=f"{owner}:{branch}", state="all")
        # GitHub ignores a filter that it cannot make sense of.
        own = (pull for pull in listed if pull.head.ref == branch)
        return max(own, key=lambda pull: (pull.is_open, pull.number), default=None)

    async def open(self, title: str, body: str) -> Pull:
        try:
            return await self.api.send(
                Pull,
                "POST",
                f"{self.repository}/pulls",
                title=title,
                body=body,
                head=self.branch.name,
                base=self.branch.target.base_branch,
            )
        except ForgeRateLimited:
            raise
        except ForgeError:
            # The reply was lost, or an earlier request has only now taken effect.
            if pull := await self.find():
                return pull
            raise

    async def update(self, pull: Pull, body: str) -> Pull:
        if body == pull.body:
            return pull
        return await self.api.send(
            Pull, "PATCH", f"{self.repository}/pulls/{pull.number}", body=body
        )

    async def merge_method(self) -> str:
        return (await self.api.get(Repository, self.repository)).merge_method

    async def merge(self, pull: Pull, commit: str, method: str) -> bool:
        """GitHub declines if the branch is no longer at `commit`."""
        path = f"{self.repository}/pulls/{pull.number}/merge"
        return (await self.api.send(Merge, "PUT", path, sha=commit, merge_method=method)).merged
