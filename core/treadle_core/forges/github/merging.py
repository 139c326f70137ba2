"""Merges a pull request in a way that its base branch allows, or has its merge queue do so."""

import asyncio
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import quote

from treadle_core.forges.model import ForgeRejected, NotMerged
from .api import Api
from .models import GitHubModel, Merge, Pull, QueuePlace, QueueRequest, Repository, Rule
from .pulls import Pulls
from .transport import unless_rejected

_ASK_AGAIN_S = 1
# A rebase on GitHub makes new commits, which nobody has signed.
_RULED_OUT_BY = {"merge": "required_linear_history", "rebase": "required_signatures"}
_IN_THE_QUEUE = """
    query($owner: String!, $name: String!, $number: Int!) {
      repository(owner: $owner, name: $name) {
        pullRequest(number: $number) { id  isInMergeQueue  state }
      }
    }
"""
_LEAVE_THE_QUEUE = "mutation($id: ID!) { dequeuePullRequest(input: {id: $id}) { __typename } }"


async def rules_of(api: Api, repository: str, branch: str) -> list[Rule]:
    """Not every plan has rulesets."""
    with unless_rejected(403, 404):
        return await api.every(Rule, f"/repos/{repository}/rules/branches/{quote(branch, safe='')}")
    return []


def allowed_methods(repository: Repository, rules: list[Rule]) -> list[str]:
    """In order of preference."""
    offered = {
        "merge": repository.allow_merge_commit,
        "squash": repository.allow_squash_merge,
        "rebase": repository.allow_rebase_merge,
    }
    return [
        method
        for method, is_offered in offered.items()
        if is_offered
        and all(rule.type != _RULED_OUT_BY.get(method) for rule in rules)
        and all(method in (rule.parameters.allowed_merge_methods or offered) for rule in rules)
    ]


@dataclass(frozen=True)
class Merging:
    """GitHub declines if the branch is no longer where `pull` says."""

    pulls: Pulls
    pull: Pull

    async def directly(self, methods: list[str]) -> bool:
        """A branch's classic protection cannot be read, and may rule a method out too."""
        why = "The repository's rules allow no way of merging that Treadle can use."
        for method in methods:
            try:
                asked = {"sha": self.pull.head.sha, "merge_method": method}
                merge = await self.pulls.api.send(Merge, "PUT", f"{self._path}/merge", **asked)
            except ForgeRejected as rejected:
                if rejected.status != HTTPStatus.METHOD_NOT_ALLOWED or "modified" in str(rejected):
                    raise
                why = str(rejected)
            else:
                return merge.merged
        raise NotMerged(why)

    async def join_the_queue(self) -> bool:
        """False while an earlier request is pending."""
        api, path, sha = self.pulls.api, f"{self._path}/merge-async", self.pull.head.sha
        with unless_rejected(409):
            asked = await api.send(QueueRequest, "PUT", path, sha=sha, merge_action="merge_queue")
            while asked.status == "pending":
                if (asked := await api.get(QueueRequest, f"{path}/{asked.uuid}")).uuid:
                    await asyncio.sleep(_ASK_AGAIN_S)
            if asked.status == "failed":
                raise NotMerged(f"The merge queue did not take it: {asked.message}")
            return True
        return False

    async def is_queued(self) -> bool:
        return (await self._place()).is_in

    async def require_a_place_in_the_queue(self) -> None:
        place = await self._place()
        if place.state == "OPEN" and not place.is_in:
            raise NotMerged("It was taken out of the merge queue, by a failed check or a person.")

    async def leave_the_queue(self) -> None:
        place = await self._place()
        if place.is_in:
            await self.pulls.api.query(GitHubModel, _LEAVE_THE_QUEUE, id=place.id)

    async def _place(self) -> QueuePlace:
        return await self.pulls.api.query(QueuePlace, _IN_THE_QUEUE, number=self.pull.number)

    @property
    def _path(self) -> str:
        return f"{self.pulls.repository}/pulls/{self.pull.number}"
