"""The one pull request of a loop's branch."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from treadle_core.loop.model import Loop
from treadle_core.masking import Masker
from treadle_core.shipping.description import body_of, title_of
from treadle_core.shipping.shapes import Merge, Pull, Repository
from treadle_core.shipping.trouble import Throttled, Trouble

if TYPE_CHECKING:
    from treadle_core.shipping.api import Api


def shipped_branch(loop: Loop) -> str:
    """Not `loop.branch`, which changes when the operator's own copy is in use."""
    return f"treadle/{loop.id}"


def loop_of_branch(branch: str) -> str | None:
    return branch.removeprefix("treadle/") if branch.startswith("treadle/") else None


@dataclass(frozen=True)
class Pulls:
    api: "Api"
    loop: Loop

    @property
    def repository(self) -> str:
        assert self.loop.spec.ship
        return f"/repos/{self.loop.spec.ship.github}"

    async def find(self) -> Pull | None:
        if known := self.loop.shipment and self.loop.shipment.pull_request:
            return await self.api.get(Pull, f"{self.repository}/pulls/{known.number}")
        branch, owner = shipped_branch(self.loop), self.repository.split("/")[2]
        path = f"{self.repository}/pulls"
        listed = await self.api.every(Pull, path, head=f"{owner}:{branch}", state="all")
        # GitHub ignores a filter that it cannot make sense of.
        own = (pull for pull in listed if pull.head.ref == branch)
        return max(own, key=lambda pull: (pull.is_open, pull.number), default=None)

    async def open(self, mask: Masker) -> Pull:
        assert self.loop.spec.ship
        try:
            return await self.api.send(
                Pull,
                "POST",
                f"{self.repository}/pulls",
                title=title_of(self.loop, mask),
                body=body_of(self.loop, mask),
                head=shipped_branch(self.loop),
                base=self.loop.spec.ship.base_branch,
            )
        except Throttled:
            raise
        except Trouble:
            # The reply was lost, or an earlier request has only now taken effect.
            if pull := await self.find():
                return pull
            raise

    async def update(self, pull: Pull, mask: Masker) -> Pull:
        body = body_of(self.loop, mask, pull.body)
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
