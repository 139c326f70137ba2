"""Programs that some tests need and that a user may not have."""

import os
import shutil

import pytest


def need(program):
    """Its full path. Without it the test is skipped, except in CI, where it fails."""
    if path := shutil.which(program):
        return path
    reason = f"This test needs `{program}` on PATH."
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)
