"""A repository's issues, with labels for their state and a comment as the lock on one."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from treadle_core.forges.markdown import marked
from .api import Api
from .models import Comment, GitHubIssue, IssueEvent, LastEdit, User
from .transport import unless_rejected

READY, WORKING, IN_REVIEW, DONE = "agent-ready", "agent-working", "agent-review", "agent-done"
STUCK, NEEDS_HUMAN = "stuck", "needs-human"

ClaimState = Literal["held", "failed", "over"]

_MARK = re.compile(r"\A<!-- treadle:claim (held|failed|over) (\d{1,11}) -->")
_LAST_EDIT = """
    query($owner: String!, $name: String!, $number: Int!) {
      repository(owner: $owner, name: $name) {
        issue(number: $number) { at: lastEditedAt  by: editor { login  type: __typename } }
      }
    }
"""


class Claim(NamedTuple):
    comment: int
    state: str
    until: datetime
    made_at: datetime


class Issues:
    def __init__(self, api: Api, repository: str) -> None:
        self._api = api
        self._repository = repository
        self._path = f"/repos/{repository}/issues"

    async def open(self, **filters: str) -> list[GitHubIssue]:
        """The oldest first."""
        order = {"state": "open", "sort": "created", "direction": "asc"}
        listed = await self._api.every(GitHubIssue, self._path, under=None, **order, **filters)
        return [issue for issue in listed if issue.pull_request is None]

    async def get(self, number: int) -> GitHubIssue:
        return await self._api.get(GitHubIssue, f"{self._path}/{number}")

    async def cleared_at(self, number: int) -> datetime | None:
        """When a writer last cleared it for work. None if anyone else had the last word."""
        last = {(e.event, e.label.name.lower()): e for e in await self._events(number) if e.label}
        clearing = [("labeled", READY), ("unlabeled", STUCK), ("unlabeled", NEEDS_HUMAN)]
        found = [last[key] for key in clearing if key in last]
        if clearing[0] not in last or not await self._are_writers(e.actor for e in found):
            return None
        return max(event.created_at for event in found)

    async def was_rewritten(self, issue: GitHubIssue, since: datetime) -> bool:
        """By someone without write access, as its author may whatever labels it has."""
        if await self._are_writers([issue.user]):
            return False
        edit = await self._api.query(LastEdit, _LAST_EDIT, number=issue.number)
        renamings = [e for e in await self._events(issue.number) if e.event == "renamed"]
        changes = [(edit.at, edit.by), *((e.created_at, e.actor) for e in renamings[-1:])]
        return not await self._are_writers(by for at, by in changes if at and at >= since)

    async def refer_to_a_person(self, issue: GitHubIssue, why: str) -> None:
        await self.relabel(issue, add={NEEDS_HUMAN}, remove=set())
        await self._api.tell(
            "POST", f"{self._path}/{issue.number}/comments", body=marked("note", why)
        )

    async def claims(self, number: int) -> list[Claim]:
        """The oldest first. Anyone can write the mark, so only Treadle's own comments count."""
        comments = await self._api.every(Comment, f"{self._path}/{number}/comments")
        return [
            Claim(one.id, mark[1], datetime.fromtimestamp(int(mark[2]), UTC), one.created_at)
            for one in comments
            if self._api.is_own(one.user)
            and one.created_at
            and (mark := _MARK.match(one.body or ""))
        ]

    async def holder(self, number: int, now: datetime) -> int | None:
        """The comment that has the lock: the first that has not expired."""
        held = (c.comment for c in await self.claims(number) if c.state == "held" and c.until > now)
        return next(held, None)

    async def claim(self, number: int, now: datetime, until: datetime) -> int | None:
        """None if another got there first."""
        body = _marked("held", until, "Treadle is taking this up.")
        own = await self._api.send(Comment, "POST", f"{self._path}/{number}/comments", body=body)
        if await self.holder(number, now) == own.id:
            return own.id
        await self._api.tell("DELETE", f"{self._path}/comments/{own.id}")
        return None

    async def amend(self, comment: int, state: ClaimState, until: datetime, text: str) -> None:
        body = _marked(state, until, text)
        with unless_rejected(404):
            await self._api.tell("PATCH", f"{self._path}/comments/{comment}", body=body)

    async def relabel(self, issue: GitHubIssue, *, add: set[str], remove: set[str]) -> None:
        if missing := sorted(add - issue.label_names):
            await self._api.tell("POST", f"{self._path}/{issue.number}/labels", labels=[*missing])
        for name in sorted((remove - add) & issue.label_names):
            with unless_rejected(404):
                await self._api.tell("DELETE", f"{self._path}/{issue.number}/labels/{name}")

    async def _events(self, number: int) -> list[IssueEvent]:
        return await self._api.every(IssueEvent, f"{self._path}/{number}/events")

    async def _are_writers(self, users: Iterable[User | None]) -> bool:
        return all([await self._api.is_writer(self._repository, user) for user in users])


def _marked(state: ClaimState, until: datetime, text: str) -> str:
    return marked(f"claim {state} {int(until.timestamp())}", text)
