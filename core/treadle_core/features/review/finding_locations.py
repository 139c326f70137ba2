"""Where in a commit a finding points."""

import posixpath
import re
from functools import cached_property
from typing import Literal

from treadle_core.workspace.checkpoint_repo import ABSENT, Change, CheckpointRepo

Location = Literal["nowhere", "old code", "the change"]

_HUNK = re.compile(r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_MAX_DIFF_BYTES = 20_000_000


class FindingLocator:
    def __init__(self, checkpoints: CheckpointRepo, base: str, commit: str) -> None:
        self._checkpoints = checkpoints
        self._base = base
        self._commit = commit

    def place(self, path: str, line: int) -> Location:
        """The change takes in the three lines on each side of it, as a diff shows them."""
        if "\n" in path or path != posixpath.normpath(path) or path.startswith(("/", "../")):
            return "nowhere"
        change = self._changes.get(path)
        is_deleted = change is not None and change.after.mode == ABSENT
        text = self._checkpoints.read(self._base if is_deleted else self._commit, path)
        if text is None or not 1 <= line <= text.removesuffix("\n").count("\n") + 1:
            return "nowhere"
        if change is None:
            return "old code"
        hunks = self._hunks(path)
        is_whole = is_deleted or not hunks
        return "the change" if is_whole or any(line in hunk for hunk in hunks) else "old code"

    @cached_property
    def _changes(self) -> dict[str, Change]:
        return {
            change.path: change for change in self._checkpoints.changes(self._base, self._commit)
        }

    def _hunks(self, path: str) -> list[range]:
        diff = self._checkpoints.git.text(
            "diff-tree", "-p", self._base, self._commit, "--", path, limit=_MAX_DIFF_BYTES
        )
        spans = (
            (max(1, int(start)), max(1, int(lines or 1))) for start, lines in _HUNK.findall(diff)
        )
        return [range(start, start + lines) for start, lines in spans]
