"""The pull request of a loop's branch: finding, opening and updating it."""

from dataclasses import dataclass

from treadle_core.forges.model import ForgeError, ForgeRateLimited, ShippedBranch
from .api import Api
from .models import Pull
from .transport import unless_rejected

PROOF_CONTEXT = "treadle/proof"


async def pulls_from(api: Api, repository: str, branch: str, state: str) -> list[Pull]:
    head = f"{repository.partition('/')[0]}:{branch}"
    listed = await api.every(Pull, f"/repos/{repository}/pulls", head=head, state=state)
    # GitHub ignores a filter that it cannot make sense of.
    return [pull for pull in listed if pull.head.ref == branch and pull.is_from(repository)]


@dataclass(frozen=True)
class Pulls:
    api: Api
    branch: ShippedBranch

    @property
    def repository(self) -> str:
        return f"/repos/{self.branch.target.repository}"

    async def find(self) -> Pull | None:
        target, known = (
            self.branch.target,
            self.branch.shipment and self.branch.shipment.pull_request,
        )
        if number := known.number if known else target.pull:
            return await self.api.get(Pull, f"{self.repository}/pulls/{number}")
        # A person's branch may have had others before.
        state = "open" if target.branch else "all"
        own = await pulls_from(self.api, target.repository or "", self.branch.name, state)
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
                draft=self.branch.target.is_draft,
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
        path = f"{self.repository}/pulls/{pull.number}"
        return await self.api.send(Pull, "PATCH", path, body=body)

    async def show_proof(self, commit: str, line: str) -> None:
        """The description has it too, so a token that may not write statuses will do."""
        with unless_rejected(403, 404):
            path = f"{self.repository}/statuses/{commit}"
            await self.api.tell(
                "POST", path, state="success", context=PROOF_CONTEXT, description=line
            )
