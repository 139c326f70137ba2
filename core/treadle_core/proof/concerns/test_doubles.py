"""A mend that is made in a fake, or another helper of the tests, outside their folder."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from treadle_core.loop.evidence import Concern
from treadle_core.workspace.checkpoint_repo import CheckpointRepo
from treadle_core.workspace.path_patterns import PROSE, TESTS
from .edits import FileEdit

_HELPS_TESTS = re.compile(
    r"(?i)(^|[/_.-])(fakes?|mocks?|stubs?|doubles?|fixtures?|factor(y|ies)|support|harness|golden"
    r"|asserts?|assertions?|matchers?|test\w*|\w+test)[/_.-]"
)


def find(checkpoints: CheckpointRepo, base: str, edits: Sequence[FileEdit]) -> Iterator[Concern]:
    for edit in (edit for edit in edits if edit.old.code and _HELPS_TESTS.search(edit.old.path)):
        path = PurePosixPath(edit.old.path)
        is_by_folder = path.suffix == ".go" or path.stem in ("__init__", "index", "mod")
        naming = checkpoints.naming(base, [path.parent.name if is_by_folder else path.stem])
        users = [one for one in naming if one != edit.old.path and not PROSE.match_file(one)]
        if users and all(map(TESTS.match_file, users)):
            yield edit.concern(edit.first_changed_row, "Only tests use this file.")
