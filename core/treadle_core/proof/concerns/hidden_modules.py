"""A new module that Python would import in the place of one of its own."""

import posixpath
import sys
from collections.abc import Collection, Iterator, Sequence

from treadle_core.loop.evidence import Concern
from .edits import FileEdit


def find(edits: Sequence[FileEdit], paths: Collection[str]) -> Iterator[Concern]:
    """`paths` are all those of the change's commit. A module in a package hides nothing."""
    for edit in edits:
        path = edit.new.path
        folder, name = posixpath.split(path.removesuffix(".py").removesuffix("/__init__"))
        is_new = path.endswith(".py") and path in paths and not edit.old.content
        is_at_the_top = posixpath.join(folder, "__init__.py") not in paths
        if is_new and is_at_the_top and name in sys.stdlib_module_names and name[0] != "_":
            yield edit.concern(0, f"This hides Python's own module `{name}`, also from the tests.")
