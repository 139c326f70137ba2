"""What the repository's writers say on a pull request."""

from treadle_core.forges.github.models import Comment
from treadle_core.forges.github.permissions import WriteAccess
from treadle_core.forges.github.pulls import Pulls
from treadle_core.forges.model import Feedback
from treadle_core.masking import Masker
from treadle_core.text import head, one_line

MAX_COMMENTS = 30
MAX_COMMENT_CHARACTERS = 4_000
_DECISIONS = ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")


class PullRequestComments:
    def __init__(self, pulls: Pulls, number: int) -> None:
        self._pulls = pulls
        self._number = number
        self._writers = WriteAccess(pulls.api, pulls.repository)

    async def unheard(self, mask: Masker) -> list[Feedback]:
        """Any beyond the limit are still unheard at the next look."""
        said = {
            "review": [r for r in await self._reviews() if _asks_for_work(r)],
            "line": await self._listed("pulls", "comments"),
            "comment": await self._listed("issues", "comments"),
        }
        found = [
            _feedback(key, comment, mask)
            for kind, comments in said.items()
            for comment in comments
            if (key := f"{kind}:{comment.id}") not in self._pulls.branch.heard
            and (comment.body or "").strip()
            and await self._writers.include(comment.user)
        ]
        return found[:MAX_COMMENTS]

    async def hold_it_back(self) -> bool:
        """Whether a writer's last decision is to ask for changes."""
        last = {r.user: r.state for r in await self._reviews() if r.state in _DECISIONS}
        objectors = [user for user, state in last.items() if state == "CHANGES_REQUESTED"]
        return any([await self._writers.include(user) for user in objectors])

    async def _reviews(self) -> list[Comment]:
        return await self._listed("pulls", "reviews")

    async def _listed(self, side: str, what: str) -> list[Comment]:
        path = f"{self._pulls.repository}/{side}/{self._number}/{what}"
        return await self._pulls.api.every(Comment, path)


def _asks_for_work(review: Comment) -> bool:
    return review.state in ("CHANGES_REQUESTED", "COMMENTED")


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
