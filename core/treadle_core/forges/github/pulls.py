"""The pull request of a loop's branch: opening, updating and merging it, and its comments."""

from dataclasses import dataclass

from treadle_core.forges.model import Feedback, ForgeError, ForgeRateLimited, ShippedBranch
from treadle_core.masking import Masker
from treadle_core.text import head, one_line
from .api import Api
from .models import Comment, Merge, Pull, Repository, User

MAX_COMMENTS = 30
MAX_COMMENT_CHARACTERS = 4_000
_DECISIONS = ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")
_ASKS_FOR_WORK = ("CHANGES_REQUESTED", "COMMENTED")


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
        path = f"{self.repository}/pulls/{pull.number}"
        return await self.api.send(Pull, "PATCH", path, body=body)

    async def merge_method(self) -> str:
        return (await self.api.get(Repository, self.repository)).merge_method

    async def merge(self, pull: Pull, commit: str, method: str) -> bool:
        """GitHub declines if the branch is no longer at `commit`."""
        path = f"{self.repository}/pulls/{pull.number}/merge"
        return (await self.api.send(Merge, "PUT", path, sha=commit, merge_method=method)).merged

    async def new_comments(self, pull: Pull, mask: Masker) -> list[Feedback]:
        """From people with write access. Any beyond the limit are still new at the next look."""
        said = {
            "review": [r for r in await self._reviews(pull) if r.state in _ASKS_FOR_WORK],
            "line": await self._comments(f"pulls/{pull.number}/comments"),
            "comment": await self._comments(f"issues/{pull.number}/comments"),
        }
        found = [
            _feedback(key, comment, mask)
            for kind, comments in said.items()
            for comment in comments
            if (key := f"{kind}:{comment.id}") not in self.branch.heard
            and (comment.body or "").strip()
            and await self._is_writer(comment.user)
        ]
        return found[:MAX_COMMENTS]

    async def has_changes_requested(self, pull: Pull) -> bool:
        """Whether a writer's last decision is to ask for changes."""
        last = {r.user: r.state for r in await self._reviews(pull) if r.state in _DECISIONS}
        objectors = [user for user, state in last.items() if state == "CHANGES_REQUESTED"]
        return any([await self._is_writer(user) for user in objectors])

    async def _reviews(self, pull: Pull) -> list[Comment]:
        return await self._comments(f"pulls/{pull.number}/reviews")

    async def _comments(self, path: str) -> list[Comment]:
        return await self.api.every(Comment, f"{self.repository}/{path}")

    async def _is_writer(self, user: User | None) -> bool:
        return await self.api.is_writer(self.branch.target.repository or "", user)


def _feedback(key: str, comment: Comment, mask: Masker) -> Feedback:
    assert comment.user
    line = comment.line or comment.original_line
    place = f" on {comment.path}{f':{line}' if line else ''}" if comment.path else ""
    verb = "asked for changes" if comment.state == "CHANGES_REQUESTED" else "commented"
    return Feedback(
        id=key,
        kind="comment",
        title=one_line(mask(f"{comment.user.login} {verb}{place}"), 300),
        text=head(mask(comment.body or ""), MAX_COMMENT_CHARACTERS),
    )
