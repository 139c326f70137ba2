"""Where in a commit a finding points."""

import posixpath
import re
from functools import cached_property
from typing import Literal

from treadle_core.workspace.vault import ABSENT, Change, Vault

Place = Literal["nowhere", "old code", "the change"]

_HUNK = re.compile(r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_MAX_DIFF_BYTES = 20_000_000


class Anchors:
    def __init__(self, vault: Vault, base: str, commit: str) -> None:
        self._vault = vault
        self._base = base
        self._commit = commit

    def place(self, path: str, line: int) -> Place:
        """The change takes in the three lines on each side of it, as a diff shows them."""
        if "\n" in path or path != posixpath.normpath(path) or path.startswith(("/", "../")):
            return "nowhere"
        change = self._changes.get(path)
        is_deleted = change is not None and change.after.mode == ABSENT
        text = self._vault.read(self._base if is_deleted else self._commit, path)
        if text is None or not 1 <= line <= text.removesuffix("\n").count("\n") + 1:
            return "nowhere"
        if change is None:
            return "old code"
        hunks = self._hunks(path)
        is_whole = is_deleted or not hunks
        return "the change" if is_whole or any(line in hunk for hunk in hunks) else "old code"

    @cached_property
    def _changes(self) -> dict[str, Change]:
        return {change.path: change for change in self._vault.changes(self._base, self._commit)}

    def _hunks(self, path: str) -> list[range]:
        diff = self._vault.git.text(
            "diff-tree", "-p", self._base, self._commit, "--", path, limit=_MAX_DIFF_BYTES
        )
        spans = (
            (max(1, int(start)), max(1, int(lines or 1))) for start, lines in _HUNK.findall(diff)
        )
        return [range(start, start + lines) for start, lines in spans]
