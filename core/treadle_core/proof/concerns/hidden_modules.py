"""A new module that Python would import in the place of one of its own."""

import posixpath
from collections.abc import Collection, Iterator, Sequence

from treadle_core.loop.evidence import Concern
from treadle_core.workspace.path_patterns import as_a_standard_module
from .edits import FileEdit


def find(edits: Sequence[FileEdit], paths: Collection[str]) -> Iterator[Concern]:
    """`paths` are all those of the change's commit. A module in a package hides nothing."""
    for edit in edits:
        is_new = edit.new.path in paths and not edit.old.content
        if is_new and (found := as_a_standard_module(edit.new.path)):
            folder, name = found
            if posixpath.join(folder, "__init__.py") not in paths and name[0] != "_":
                told = f"This hides Python's own module `{name}`, also from the tests."
                yield edit.concern(0, told)
