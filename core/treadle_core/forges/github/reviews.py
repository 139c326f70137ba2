"""Other people's pull requests: which may be reviewed, and posting what a reviewer found."""

import re
from collections.abc import Iterable

from pydantic import JsonValue

from treadle_core.forges.markdown import harmless, is_marked, marked
from treadle_core.units import count
from .api import Api
from .models import ChangedFile, Comment, Pull

_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


class Reviews:
    def __init__(self, api: Api, repository: str) -> None:
        self._api = api
        self._repository = repository
        self._path = f"/repos/{repository}/pulls"

    async def open_pulls(self) -> list[Pull]:
        """The oldest first."""
        return await self._api.every(Pull, self._path, state="open", direction="asc")

    async def is_trusted(self, pull: Pull) -> bool:
        """A fork's code, or an outsider's, is never run and never read by an agent."""
        is_a_loops = self._api.is_own(pull.user) and pull.head.ref.startswith("treadle/")
        is_a_persons = pull.is_from(self._repository) and not is_a_loops
        return is_a_persons and await self._api.is_writer(self._repository, pull.user)

    async def has_reviewed(self, number: int, commit: str) -> bool:
        reviews = await self._api.every(Comment, f"{self._path}/{number}/reviews")
        return any(
            self._api.is_own(r.user) and is_marked(r.body) and r.commit_id == commit
            for r in reviews
        )

    async def post(
        self, number: int, commit: str, findings: Iterable[tuple[str, int, str]]
    ) -> None:
        """Only on the commit that was read, and only where GitHub's own diff has the line."""
        path = f"{self._path}/{number}"
        pull = await self._api.get(Pull, path)
        if not pull.is_open or pull.head.sha != commit:
            return
        changed = await self._api.every(ChangedFile, f"{path}/files")
        files = {file.filename: file for file in changed}
        comments: list[JsonValue] = [
            {"path": file, "line": line, "side": side, "body": marked("finding", harmless(text))}
            for file, line, text in dict.fromkeys(findings)
            if file in files and (side := _side_with(files[file], line))
        ]
        if comments and not await self.has_reviewed(number, commit):
            await self._api.tell(
                "POST",
                f"{path}/reviews",
                commit_id=commit,
                event="COMMENT",
                body=marked(
                    "review", f"An agent read {commit[:10]}: {count(len(comments), 'finding')}."
                ),
                comments=comments,
            )


def _side_with(file: ChangedFile, line: int) -> str | None:
    is_removed = file.status == "removed"
    spans = (hunk[:2] if is_removed else hunk[2:] for hunk in _HUNK.findall(file.patch or ""))
    if any(int(start) <= line < int(start) + int(lines or 1) for start, lines in spans):
        return "LEFT" if is_removed else "RIGHT"
    return None
