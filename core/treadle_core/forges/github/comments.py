"""What people say on a loop's pull request, and Treadle's replies."""

from collections.abc import Sequence
from dataclasses import dataclass

from treadle_core.forges.markdown import is_marked, marked
from treadle_core.forges.model import Feedback
from treadle_core.masking import Masker
from treadle_core.text import head, one_line
from .models import Comment, User
from .pulls import Pulls
from .transport import unless_rejected

MAX_COMMENTS = 30
MAX_COMMENT_CHARACTERS = 4_000
_DECISIONS = ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")
_ASKS_FOR_WORK = ("CHANGES_REQUESTED", "COMMENTED")


@dataclass(frozen=True)
class Comments:
    pulls: Pulls
    number: int

    async def new(self, mask: Masker) -> list[Feedback]:
        """From people with write access. Any beyond the limit are still new at the next look."""
        branch = self.pulls.branch
        said = {
            "review": [r for r in await self._reviews() if r.state in _ASKS_FOR_WORK],
            "line": await self._on_lines(),
            "comment": await self._on_the_whole(),
        }
        found = [
            _feedback(key, comment, mask)
            for kind, comments in said.items()
            for comment in comments
            if (key := f"{kind}:{comment.id}") not in branch.heard
            and (comment.body or "").strip()
            and not is_marked(comment.body)
            and not (branch.target.pull and (comment.created_at or branch.since) < branch.since)
            and await self._is_writer(comment.user)
        ]
        return found[:MAX_COMMENTS]

    async def has_changes_requested(self) -> bool:
        """Whether a writer's last decision is to ask for changes."""
        last = {r.user: r.state for r in await self._reviews() if r.state in _DECISIONS}
        objectors = [user for user, state in last.items() if state == "CHANGES_REQUESTED"]
        return any([await self._is_writer(user) for user in objectors])

    async def reply(self, replies: Sequence[tuple[Feedback, str]], commit: str) -> None:
        for item, text in replies:
            await self.say_once(f"reply {item.id} {commit}", text, item.thread)

    async def say_once(self, label: str, text: str, thread: int | None = None) -> None:
        api, repository = self.pulls.api, self.pulls.repository
        earlier = await (self._on_lines() if thread else self._on_the_whole())
        if any(api.is_own(one.user) and is_marked(one.body, label) for one in earlier):
            return
        path = f"issues/{self.number}/comments"
        path = f"pulls/{self.number}/comments/{thread}/replies" if thread else path
        # The comment may have been deleted, or the conversation locked.
        with unless_rejected(403, 404, 422):
            await api.tell("POST", f"{repository}/{path}", body=marked(label, text))

    async def _reviews(self) -> list[Comment]:
        return await self._listed(f"pulls/{self.number}/reviews")

    async def _on_lines(self) -> list[Comment]:
        return await self._listed(f"pulls/{self.number}/comments")

    async def _on_the_whole(self) -> list[Comment]:
        return await self._listed(f"issues/{self.number}/comments")

    async def _listed(self, path: str) -> list[Comment]:
        return await self.pulls.api.every(Comment, f"{self.pulls.repository}/{path}")

    async def _is_writer(self, user: User | None) -> bool:
        return await self.pulls.api.is_writer(self.pulls.branch.target.repository or "", user)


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
        thread=(comment.in_reply_to_id or comment.id) if comment.path else None,
    )
