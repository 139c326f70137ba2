import shutil
import subprocess
import sys

import pytest

from treadle_core.test_results.summaries import read_summary

UNIT = """
import unittest
class Test(unittest.TestCase):
    def test_good(self): pass
    def test_bad(self): self.fail("3 failed")
    def test_worse(self): raise OSError
    @unittest.skip("later")
    def test_skipped(self): pass
    @unittest.expectedFailure
    def test_known(self): self.fail()
"""
NO_DATABASE = """
import pytest
@pytest.fixture
def database(): raise OSError
def test_one(database): pass
def test_two(database): pass
"""
NODE = """
const { test } = require("node:test");
test("good", () => {}); test("bad", () => { throw new Error() }); test.skip("later", () => {});
"""


def output_of(folder, *argv):
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(argv, cwd=folder, env=env, encoding="utf-8", **pipes).stdout


@pytest.mark.parametrize(
    ("command", "tests", "expected"),
    [
        ("pytest", UNIT, (3, 2)),
        ("pytest -q", UNIT, (3, 2)),
        ("pytest -q -k skipped", UNIT, (0, 0)),
        ("pytest -q", NO_DATABASE, (0, 2)),
        ("pytest", "import no_such_driver", (0, 1)),
        ("pytest -q", "", (0, 0)),
        ("unittest", UNIT, (3, 2)),
        ("unittest -k good", UNIT, (1, 0)),
        ("unittest", "import no_such_driver", (0, 1)),
        ("unittest", "", (0, 0)),
    ],
    ids=lambda value: None if isinstance(value, str) and "\n" not in value else "",
)
def test_python_runners_are_read(tmp_path, command, tests, expected):
    (tmp_path / "test_it.py").write_text(tests)

    assert read_summary(output_of(tmp_path, sys.executable, "-m", *command.split())) == expected


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
@pytest.mark.parametrize("reporter", ["tap", "spec"])
def test_nodes_own_runner_is_read(tmp_path, reporter):
    run = (shutil.which("node"), "--test", f"--test-reporter={reporter}")
    assert read_summary(output_of(tmp_path, *run)) == (0, 0)

    (tmp_path / "it.test.js").write_text(NODE)
    assert read_summary(output_of(tmp_path, *run)) == (2, 1)


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (
            "Test Suites: 1 failed, 1 total\nTests:       2 failed, 1 skipped, 7 passed, 10 total",
            (9, 2),
        ),
        ("Tests:       1 todo, 3 passed, 4 total", (3, 0)),
        ("Test Suites: 1 failed, 1 total\nTests:       0 total", (0, 0)),
        ("ok  \tm\t0.01s [no tests to run]\n?   \tm/cmd\t[no test files]\n", (0, 0)),
        ("ok  \tm\t0.01s [no tests to run]\nok  \tm/b\t0.01s\n", None),
        ("No tests found, exiting with code 1", (0, 0)),
        (" Test Files  1 failed | 2 passed (3)\n      Tests  3 failed | 9 passed (12)", (12, 3)),
        (" Test Files  1 failed (1)\n      Tests  no tests", (0, 0)),
        ("\n  8 passing (31ms)\n  1 pending\n  2 failing\n\n  1) cart", (10, 2)),
        (
            "test result: FAILED. 5 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out\n\n"
            "test result: ok. 0 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out",
            (6, 1),
        ),
        ("=== 1 failed, 2 passed, 3 warnings in 65.12s (0:01:05) ===\n  4 passing (1s)", (7, 1)),
        ("17 packages installed in 2.1s", None),
        ("3 files checked in 0.2s\nFound 2 errors", None),
        ("", None),
    ],
)
def test_other_runners_are_read_and_other_tools_are_not(output, expected):
    assert read_summary(output) == expected
