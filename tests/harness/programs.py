"""Programs that some tests need and that a user may not have."""

import os
import shutil

import pytest


def need(program, also_in=(), *, called=None):
    """Its full path. Without it the test is skipped, except in CI, where it fails."""
    if path := shutil.which(program, path=os.pathsep.join([os.environ["PATH"], *also_in])):
        return path
    reason = f"This test needs {called or program}, and `{program}` is not on PATH."
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)
