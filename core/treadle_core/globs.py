"""Matches paths by patterns in the syntax of `.gitignore`."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


def matching(patterns: Iterable[str]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns)


class PathKind:
    """Patterns between spaces. They are compiled on first use, since most commands need none."""

    def __init__(self, patterns: str) -> None:
        self._patterns = patterns.split()

    def match_file(self, path: str) -> bool:
        return self._compiled.match_file(path)

    @cached_property
    def _compiled(self) -> "GitIgnoreSpec":
        return matching(self._patterns)
